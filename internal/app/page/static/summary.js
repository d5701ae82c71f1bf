// The head of the page: what the application is, what went wrong, and its services.

const MAX_NAMED_FAILURES = 5;

function showSummary() {
  document.title = `${app.name} · ${app.status.toLowerCase()}`;
  show("summary",
    app.listed && html("a", { id: "up", href: `${base}../` }, "← Recent runs"),
    html("h1", {}, html("span", { id: "name" }, app.name), pill(app.status)),
    html("p", { class: "facts" },
      html("code", {}, app.id),
      html("span", {}, app.user),
      html("span", {}, `submitted ${moment(app.from)}`),
      html("span", {}, `${app.ended ? "took" : "up"} ${span(app.to - app.from)}`),
      app.attempt > 1 && html("span", { "data-key": "attempt" }, `attempt ${app.attempt}`),
      app.version > 1 && html("span", { "data-key": "version" }, `version ${app.version}`),
      app.progress > 0 && html("span", { id: "progress", "data-key": "progress" }, meter(app.progress, "running"), percent(app.progress))));
  show("links", (app.links ?? []).map((link) =>
    html("a", { "data-key": link.href, href: base + link.href, target: "_blank", rel: "noopener" }, link.name)));
  const verdict = app.diagnostics || app.verdict;
  show("notices",
    verdict && html("div", { id: "verdict", "data-key": "verdict", class: `notice ${app.status.toLowerCase()}` }, html("pre", {}, verdict)),
    updateNotice(),
    app.services.map(failedTasksNotice),
    failureNotice(),
    [app.waiting, ...(app.warnings ?? [])].map((text) => text && html("div", { class: "notice" }, text)));
  show("footer",
    !app.logs && ["For logs and outputs, run ", html("code", {}, `yarnctl ui ${app.id}`), " · "],
    html("a", { href: address("metrics") }, "Prometheus metrics"));
}

function failureNotice() {
  const failed = failures(), more = failed.length - MAX_NAMED_FAILURES;
  return failed.length > 0 && html("div", { id: "failures", "data-key": "failures", class: "notice failed" },
    html("b", {}, `${count(failed.length, "instance")} failed`),
    html("ul", {}, failed.slice(0, MAX_NAMED_FAILURES).map((i) =>
      html("li", { "data-key": i.id }, logLink(i.id), i.node && ` on ${i.node}`, i.message && `: ${i.message}`))),
    more > 0 && remark(`The table of instances begins with these and the other ${number(more)}.`));
}

function budget({ failures, in_window: inWindow, max_restarts: limit, tasks }) {
  if (tasks && failures === 0) return count(tasks.failed, "task");
  if (limit <= 0) return `${failures}, ${limit < 0 ? "no limit" : "none allowed"}`;
  const spent = inWindow || failures;
  return [meter(spent / limit, spent >= limit ? "failed" : "localizing"), `${spent} of ${limit} allowed`, inWindow > 0 && ` in one window, ${failures} in all`];
}

function showServices() {
  show("services", table(["Service", "Running", "Pending", "Failures", "Each asks for"], app.services.filter((s) => !s.removed).map((s) => [
    s.name, logLink(s.name), app.ended ? s.running : `${s.running} of ${s.wanted}`, s.pending, budget(s),
    `${bytes(s.memory)}, ${count(s.vcores, "vcore")}`,
  ])));
}
