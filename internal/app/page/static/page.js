// An application's page: its state, and when each part is drawn.

let app;

function render() {
  if (!app) return;
  $("body").hidden = app.services.length === 0;
  for (const part of [showSummary, showStages, showServices, showTimeline, showUsage, showInstances, showLogs]) part();
  for (const listing of [taskListing, outputListing]) listing.refresh();
}

function useState(state) {
  const first = !app?.services.length;
  app = { ...state, services: state.services ?? [] };
  render();
  if (first) goToLogs();
  return !app.ended;
}

addEventListener("resize", render);
keepFresh(useState, () => (app?.logs ? "yarnctl ui does not answer; start it again."
  : `The master does not answer: it is being replaced, or the application has ended. This works either way: yarnctl ui ${app?.id ?? "APP"}`));
