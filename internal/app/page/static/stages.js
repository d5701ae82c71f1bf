// The order in which services run, if any waits for another to end.

// depth is how many stages come before a service. A spec has no cycle.
function depth(service, known = new Map()) {
  if (!known.has(service)) {
    const before = app.services.filter((other) => service.after?.includes(other.name));
    known.set(service, Math.max(0, ...before.map((other) => depth(other, known) + 1)));
  }
  return known.get(service);
}

function showStages() {
  const stages = [...Map.groupBy(app.services, (service) => depth(service))].sort(([a], [b]) => a - b);
  $("stages").hidden = stages.length < 2;
  show("stage-list", stages.length > 1 && stages.map(([, services]) => html("li", {}, services.map((service) =>
    html("div", { "data-key": service.name, class: `stage ${service.state.toLowerCase()}` },
      html("b", {}, service.name), " ", pill(service.state),
      service.tasks && remark(`${number(service.tasks.succeeded)} of ${count(service.tasks.total, "task")} succeeded`),
      (service.reason || service.after) && remark(service.reason || `after ${service.after.join(", ")}`))))));
}
