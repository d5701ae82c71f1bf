// The latest update or restart.

function updateNotice() {
  const { update } = app;
  if (!update) return undefined;
  const what = update.restart ? "restart" : `update to version ${update.version}`;
  const [tone, headline] = {
    ROLLING: ["running", `The ${what} has been under way for ${span(app.to - update.started)}`],
    ROLLING_BACK: ["failed", `The ${what} is being rolled back`],
    DONE: ["succeeded", `The ${what} was done in ${span(update.ended - update.started)}, on ${moment(update.ended)}`],
    ROLLED_BACK: ["failed", `The ${what} was rolled back on ${moment(update.ended)}`],
  }[update.phase] ?? ["killed", `The ${what} had not finished when the application ended`];
  const progress = ({ name, done, wanted, removed }) => html("li", {}, removed ? `${name} is being taken away`
    : [meter(done / Math.max(wanted, 1), tone), `${name}: ${done} of ${wanted} ready on the ${update.phase === "ROLLING" ? "new" : "old"} version`]);
  return html("div", { id: "update", "data-key": "update", class: `notice ${tone}` },
    html("b", {}, headline),
    html("ul", {}, (update.services ?? []).map(progress), update.verdict && html("li", {}, update.verdict, " ", update.culprit && logLink(update.culprit))));
}
