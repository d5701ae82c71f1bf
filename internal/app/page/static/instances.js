// The table of instances.

const MAX_ROWS = 300;

const allInstances = () => app.services.flatMap((service) => service.instances);
const hasFailed = (i) => i.state === "FAILED";

// failures begins with the instance that the verdict blames, and goes on from the earliest, which is the likeliest cause.
const failures = () => allInstances().filter(hasFailed).sort((a, b) => (b.id === app.culprit) - (a.id === app.culprit) || a.ended - b.ended);

function showInstances() {
  const matches = matcher("filter");
  const others = allInstances().filter((i) => !hasFailed(i)).sort((a, b) => Boolean(a.ended) - Boolean(b.ended));
  const all = [...failures(), ...others];
  const found = all.filter((i) => matches(`${i.id} ${i.state} ${i.node ?? ""} ${i.message ?? ""}`));
  const version = (cell) => (app.update ? [cell] : []);
  show("instances",
    found.length > 0 && table(["Instance", "Rank", ...version("Version"), "State", "Node", "Ran", "Peak memory", "CPU time", "Detail"], found.slice(0, MAX_ROWS).map((i) => [
      i.id, logLink(i.id), i.rank, ...version(i.version), pill(i.state), i.node, i.started && span((i.ended || app.to) - i.started),
      i.peak_memory && bytes(i.peak_memory), i.peak_memory && span(1000 * (i.cpu_seconds ?? 0)), i.message,
    ])),
    found.length === 0 && remark(all.length > 0 ? "No instance matches the filter." : "There are no instances."),
    found.length > MAX_ROWS && remark(`${number(found.length - MAX_ROWS)} more match. Narrow the filter to see them.`));
}

$("filter").addEventListener("input", showInstances);
