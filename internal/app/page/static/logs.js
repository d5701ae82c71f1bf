// The section of logs: whose they are, following them, loading earlier lines, and searching.

const LOGS_REFRESH_MS = 500;
const LOGS_RETRY_MS = 3000;
// With more instances than this the pane opens on one, and a click loads earlier lines of no more.
const MAX_LOGS = 50;
const TAIL_LINES = 1000;
// CONTEXT_BYTES is how much is loaded after a match.
const CONTEXT_BYTES = 8192;

// viewer is that of the logs on show. touched is set once someone has used the section.
let viewer, touched;

// A choice of logs is a target, which is a service, an instance or "" for all, and perhaps one of that service's tasks.
const logHash = ({ target, ...rest }) => `#${new URLSearchParams({ logs: target, ...rest })}`;
const logName = ({ target, task }) => (task === undefined ? target : `${target} task ${task}`);
const logLink = (target) => (app.logs ? html("a", { href: logHash({ target }), title: "Show its logs" }, target) : target);

function choiceInAddress() {
  const { logs: target, task } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return target === undefined ? undefined : { target, ...(task && { task }) };
}

// defaultChoice is a failure if that ended the application or would be lost among many logs, and otherwise all logs.
function defaultChoice() {
  const all = allInstances(), many = all.length > MAX_LOGS, failed = failures()[0];
  if (viewer && (touched || !many || !failed)) return viewer.choice;
  if (app.culprit_task) return app.culprit_task;
  if (failed && (many || app.status === "FAILED")) return { target: failed.id };
  return { target: many ? all[0].id : "" };
}

class LogViewer {
  stopped = new AbortController();
  // answer is the last that the feed gave. problem is why the last thing that was asked for failed.
  answer = { loading: true };
  problem = "";
  // search is set while matches take the place of the lines.
  search;

  constructor(choice) {
    this.choice = choice;
    this.pane = new LogPane(logName(choice), (line) => this.loadBefore([line]));
    $("find").value = "";
    this.endSearch();
    this.follow();
  }

  get services() {
    return app.services.filter((service) => ["", service.name].includes(logName(this.choice)));
  }

  // tail is how many lines of each log to ask for at once.
  get tail() {
    const logs = this.services.reduce((sum, service) => sum + service.instances.length, 0);
    return Math.min(Math.max(Math.floor(KEPT_LINES / Math.max(logs, 1)), 5), TAIL_LINES);
  }

  get paused() {
    return this.pane.size >= MOST_LINES && !this.pane.following;
  }

  async follow() {
    while (!this.answer.done && !this.stopped.signal.aborted) {
      if (!this.paused && !document.hidden) await this.poll();
      await rest(this.answer.error ? LOGS_RETRY_MS : LOGS_REFRESH_MS);
    }
  }

  async poll() {
    const { cursor = "" } = this.answer;
    const answer = await ask("logs", { ...this.choice, tail: this.tail, cursor }).catch((error) => ({ cursor, error: error.message }));
    if (this.stopped.signal.aborted) return;
    this.answer = answer;
    if (answer.lines) this.pane.follow(answer.lines, answer.drafts);
    this.showStatus();
  }

  // loadBefore adds the lines that come before each of these, and reports whether it could.
  async loadBefore(lines, keep = () => true) {
    if (this.busy) return false;
    this.busy = true;
    this.problem = "";
    this.showStatus();
    try {
      for (const { instance, offset } of lines) {
        const choice = instance === logName(this.choice) ? this.choice : { target: instance };
        const earlier = await ask("logs/earlier", { ...choice, before: offset, tail: this.tail }, this.stopped.signal);
        if (this.stopped.signal.aborted) return false;
        this.pane.insert(earlier.lines.filter(keep));
      }
    } catch (error) {
      this.problem = `Those lines cannot be loaded: ${error.message}`;
    }
    this.busy = false;
    this.showStatus();
    return !this.problem;
  }

  async loadEarlier() {
    const lines = this.pane.firstLines.slice(0, MAX_LOGS), following = this.pane.following;
    if (await this.loadBefore(lines) && following) this.pane.reveal(lines[0]);
  }

  async find(text) {
    this.endSearch();
    if (!text) return;
    const search = { text, control: new AbortController(), following: this.pane.following, scrollTop: $("lines").scrollTop };
    this.search = search;
    $("matches").replaceChildren();
    this.showStatus();
    const signal = AbortSignal.any([this.stopped.signal, search.control.signal]);
    search.result = await ask("logs/search", { ...this.choice, text }, signal).catch((error) => ({ lines: [], error: error.message }));
    if (signal.aborted) return;
    $("matches").replaceChildren(...search.result.lines.map((line) => {
      const button = html("button", { title: "Show the lines around it" }, line.instance);
      button.addEventListener("click", () => this.showInContext(line));
      return lineNode(line, new Anser(), button, text);
    }));
    this.showStatus();
  }

  endSearch() {
    const search = this.search;
    search?.control.abort();
    this.search = undefined;
    this.showStatus();
    if (search) $("lines").scrollTop = search.following ? $("lines").scrollHeight : search.scrollTop;
  }

  async showInContext(match) {
    // The last line is left out if the limit may have cut it.
    const limit = match.end + CONTEXT_BYTES;
    const limits = [limit, match.end].map((offset) => ({ instance: match.instance, offset }));
    if (!await this.loadBefore(limits, (line) => line.end !== limit)) return;
    this.endSearch();
    $("written").querySelector(".found")?.classList.remove("found");
    this.pane.reveal(match)?.classList.add("found");
    $("lines").focus({ preventScroll: true });
  }

  showStatus() {
    if (this.stopped.signal.aborted) return;
    $("lines").hidden = Boolean(this.search);
    $("matches").hidden = !this.search;
    $("earlier").hidden = Boolean(this.search) || this.pane.firstLines.length === 0;
    $("to-end").hidden = Boolean(this.search) || this.pane.following;
    show("log-status", [this.problem, this.search ? this.searchStatus() : this.linesStatus()].flat().filter(Boolean).join(" "));
    show("no-lines", this.pane.empty && !this.answer.error &&
      (this.answer.loading ? "Loading…" : this.answer.done ? "Nothing was written." : "Nothing has been written yet."));
  }

  searchStatus() {
    const { text, result } = this.search;
    if (!result) return "Searching the whole log…";
    if (result.error) return `The search failed: ${result.error}`;
    const found = result.lines.filter((line) => !line.note).length;
    if (result.more) return `These are the first ${count(found, "line")} with “${text}”. The download has all.`;
    return found ? `${count(found, "line")} with “${text}” in the whole log.` : `No line has “${text}”.`;
  }

  linesStatus() {
    const cut = this.pane.firstLines, size = bytes(cut.reduce((sum, line) => sum + line.offset, 0));
    const unlisted = this.services.reduce((sum, service) => sum + service.unlisted, 0);
    return [
      this.answer.error && `These logs are not up to date: ${this.answer.error}`,
      cut.length > 0 && `Earlier lines of ${someOf(cut.map((line) => line.instance).sort(new Intl.Collator("en", { numeric: true }).compare), 8)} are left out (${size}).`,
      unlisted > 0 && `${count(unlisted, "instance")} ended too long ago to be listed.`,
      this.paused && "New lines wait while you read.",
      this.busy && "Loading…",
    ];
  }
}

function showLogs() {
  $("logs").hidden = !app.logs;
  if (!app.logs || app.services.length === 0) return;
  const choice = choiceInAddress() ?? defaultChoice(), hash = logHash(choice);
  const instances = allInstances().length > MAX_LOGS ? failures().slice(0, MAX_LOGS) : allInstances();
  const targets = ["", ...app.services.map((service) => service.name), ...instances.map((i) => i.id)];
  const choices = new Map([...targets.map((target) => ({ target })), choice].map((one) => [logHash(one), one]));
  show("target", [...choices].map(([value, one]) => html("option", { value, selected: value === hash }, logName(one) || "all instances")));
  $("target").value = hash;
  $("download").href = address("logs/download", choice);
  if (viewer && logHash(viewer.choice) === hash) return;
  viewer?.stopped.abort();
  viewer = new LogViewer(choice);
}

// goToLogs scrolls at once, since the pane has its full height before it has any line.
function goToLogs() {
  if (!app?.logs || !choiceInAddress()) return;
  showLogs();
  $("logs").scrollIntoView();
  if (document.activeElement !== $("target")) $("lines").focus({ preventScroll: true });
}

addEventListener("hashchange", goToLogs);
addEventListener("click", (event) => {
  // A link to the logs that are on show changes no address.
  if (event.target.closest("a")?.getAttribute("href") === location.hash) goToLogs();
});
for (const use of ["pointerdown", "keydown", "wheel"]) $("logs").addEventListener(use, () => { touched = true; }, { passive: true });
$("target").addEventListener("change", () => { location.hash = $("target").value; });
$("find").addEventListener("keydown", (event) => event.key === "Enter" && viewer.find($("find").value));
$("find").addEventListener("input", () => $("find").value || viewer.endSearch());
$("earlier").addEventListener("click", () => viewer.loadEarlier());
$("to-end").addEventListener("click", () => {
  getSelection().removeAllRanges();
  viewer.pane.scrollToEnd();
  $("lines").focus({ preventScroll: true });
});
$("lines").addEventListener("scroll", () => viewer.showStatus());
