// The timeline of instances, and the plots of what they use.

const MAX_LANES = 300;

// timeAxis draws the grid of a chart between left and right, and returns it with the scale.
function timeAxis(left, right, top, bottom) {
  const length = app.to - app.from;
  const x = (at) => left + ((right - left) * Math.min(Math.max(at - app.from, 0), length)) / length;
  const least = length / Math.max((right - left) / 70, 1) / 1000;
  const round = [0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const step = 1000 * (round.find((seconds) => seconds >= least) ?? 86400 * Math.ceil(least / 86400));
  const grid = [];
  for (let at = 0; at <= length; at += step) {
    const place = x(app.from + at);
    grid.push(svg("line", { class: "grid", x1: place, x2: place, y1: top, y2: bottom }),
      svg("text", { x: place, y: bottom + 14, "text-anchor": "middle" }, span(at)));
  }
  return [x, grid];
}

// lanes gives each rank a row, in which its restarts follow one another.
function lanes() {
  return app.services.flatMap((service) => [...Map.groupBy(service.instances, (i) => i.rank)]
    .sort(([a], [b]) => a - b).map(([rank, instances]) => ({ service: service.name, rank, instances })));
}

function life(i, x, y, height) {
  const end = i.ended || app.to;
  const phases = [["waiting", i.created, i.granted || i.started || end], ["localizing", i.granted, i.started || end]];
  if (i.started || i.ended) phases.push([i.state.toLowerCase(), i.started || end, end]);
  const bars = phases.filter(([, from]) => from).map(([phase, from, to], n, all) => {
    const thin = phase === "waiting" ? height / 3 : 0;
    return svg("rect", { class: phase, x: x(from), y: y + thin, width: Math.max(x(to) - x(from), n === all.length - 1 ? 2 : 0), height: height - 2 * thin, rx: 1.5 });
  });
  const title = svg("title", {}, [`${i.id}: ${i.state}`, i.node, i.started && `ran ${span(end - i.started)}`, i.message].filter(Boolean).join("\n"));
  return svg(app.logs ? "a" : "g", { "data-key": i.id, ...(app.logs && { href: logHash({ target: i.id }), tabindex: -1 }) }, title, bars);
}

// drawnLanes leaves out healthy ranks before any that has failed.
function drawnLanes(all) {
  const failed = (lane) => lane.instances.some(hasFailed);
  const kept = new Set(all.toSorted((a, b) => failed(b) - failed(a)).slice(0, MAX_LANES));
  return all.filter((lane) => kept.has(lane));
}

function showTimeline() {
  const all = lanes(), shown = drawnLanes(all), width = $("timeline").clientWidth;
  const roomy = shown.length <= 30, pitch = roomy ? 20 : Math.max(Math.floor(600 / shown.length), 3);
  const clip = (name) => (name.length > 18 ? `${name.slice(0, 17)}…` : name);
  const labels = shown.map((lane, n) => (roomy ? `${clip(lane.service)} ${lane.rank}` : lane.service !== shown[n - 1]?.service ? clip(lane.service) : ""));
  const top = app.masters?.length > 1 ? 16 : 0, bottom = top + pitch * shown.length;
  const [x, grid] = timeAxis(16 + 7.5 * Math.max(0, ...labels.map((label) => label.length)), width - 12, top, bottom);
  const unlisted = app.services.reduce((sum, service) => sum + service.unlisted, 0);
  show("timeline",
    svg("svg", { width, height: bottom + 18, role: "group", tabindex: app.logs && 0, "aria-label": "When each instance waited, ran and ended" },
      svg("g", {}, grid),
      svg("g", {}, labels.map((label, n) => label && svg("text", { class: "label", x: 0, y: top + n * pitch + 14 }, label))),
      svg("g", {}, shown.map((lane, n) => lane.instances.map((i) => life(i, x, top + n * pitch + (roomy ? 4 : 0), roomy ? 12 : pitch - 1)))),
      (app.masters ?? []).slice(1).map((at) => [
        svg("line", { class: "master", x1: x(at), x2: x(at), y1: 2, y2: bottom }),
        svg("text", { x: x(at) - 4, y: 10, "text-anchor": "end" }, "new master"),
      ])),
    all.length > shown.length && remark(`${all.length - shown.length} more ranks are not drawn.`),
    unlisted > 0 && remark(`${unlisted} older instances are not drawn; yarnctl events has them.`));
}

function plot(service, quantity, asked, format, width) {
  const [left, right, top, bottom] = [72, width - 12, 8, 88], steps = service.steps;
  const highest = Math.max(asked, ...steps.map((step) => step?.[`peak_${quantity}`] ?? 0)) || 1;
  const y = (value) => bottom - ((bottom - top) * value) / highest;
  const x = (n) => left + ((right - left) * n) / steps.length;
  let peak = "", mean = "";
  steps.forEach((step, n) => {
    if (!step) return;
    const first = !steps[n - 1], level = (kind) => `${x(n)},${y(step[`${kind}_${quantity}`])}H${x(n + 1)}`;
    peak += (first ? "M" : "L") + level("peak");
    mean += `${first ? `M${x(n)},${bottom}` : ""}L${level("mean")}${steps[n + 1] ? "" : `V${bottom}Z`}`;
  });
  return svg("svg", { class: quantity, width, height: bottom + 18, role: "img", "aria-label": `The ${quantity} of ${service.name} over time` },
    timeAxis(left, right, top, bottom)[1],
    [0, highest / 2, highest].map((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : "0"),
    ]),
    svg("path", { class: "mean", d: mean }), svg("path", { class: "peak", d: peak }),
    svg("line", { class: "asked", x1: left, x2: right, y1: y(asked), y2: y(asked) }));
}

function showUsage() {
  const room = $("usage").clientWidth, width = room < 700 ? room : Math.floor((room - 24) / 2);
  const measured = app.services.filter((service) => service.advice);
  show("usage", measured.length === 0 && remark("Nothing has been measured."), measured.map((service) => [
    html("h3", {}, service.name, html("span", { class: "faint" }, service.advice)),
    html("div", { class: "plots" }, plot(service, "memory", service.memory, bytes, width), plot(service, "cores", service.vcores, cores, width)),
  ]));
}

arrowsMoveAmong("timeline", "a", (key) => ({ ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 })[key]);
