// The lines of some logs in a scrolling pane. A line's offsets say where it belongs and what is missing before it, so
// lines may be added in any order, and more than once.

// The pane keeps about the first of these while it follows the end, and takes no more than the second while it is read.
const KEPT_LINES = 5000;
const MOST_LINES = 20000;

function lineNode(line, parser, prefix, wanted) {
  if (line.note) return html("div", { class: "gap" }, `The log of ${line.instance} is incomplete: ${line.text}`);
  return html("div", {}, prefix, styled(parser, line.text, wanted));
}

class LogPane {
  // logs has, for each instance, its lines in the order of their offsets.
  logs = new Map();
  #lineOf = new WeakMap();
  #drafts = "";

  // unnamed is the instance whose lines need no prefix. fillGap is called for the line after a gap.
  constructor(unnamed, fillGap) {
    this.unnamed = unnamed;
    this.fillGap = fillGap;
    $("written").replaceChildren();
    $("drafts").replaceChildren();
  }

  get size() {
    return $("written").childElementCount;
  }

  get empty() {
    return this.size + $("drafts").childElementCount === 0;
  }

  // following is false while someone reads: the pane is scrolled up, or text in it is selected.
  get following() {
    const pane = $("lines"), selection = getSelection();
    const selected = !selection.isCollapsed && selection.containsNode(pane, true);
    return !pane.hidden && !selected && pane.scrollHeight - pane.scrollTop - pane.clientHeight < 8;
  }

  // firstLines are those that have lines before them which the pane lacks.
  get firstLines() {
    return [...this.logs.values()].map((log) => log.lines[0]).filter((line) => line.offset > 0);
  }

  // follow adds what is new. Only a pane that nobody reads scrolls, and forgets old lines.
  follow(lines, drafts) {
    const following = this.following;
    this.#keepingPlace(() => {
      this.#add(lines);
      this.#showDrafts(drafts);
      if (following && lines.length > 0) this.#trim();
    });
    if (following) this.scrollToEnd();
  }

  // insert adds older lines.
  insert(lines) {
    this.#keepingPlace(() => this.#add(lines));
  }

  scrollToEnd() {
    $("lines").scrollTop = $("lines").scrollHeight;
  }

  // reveal scrolls to the line at an offset, and returns its node.
  reveal({ instance, offset }) {
    const node = this.logs.get(instance)?.lines.find((line) => line.end > offset)?.node;
    if (node) $("lines").scrollTop = node.offsetTop - $("lines").clientHeight / 2;
    return node;
  }

  #prefix(line) {
    return line.instance !== this.unnamed && html("b", {}, `[${line.instance}] `);
  }

  #add(lines) {
    const older = [], parsers = new Map();
    for (const line of lines) {
      if (!this.logs.has(line.instance)) this.logs.set(line.instance, { lines: [], parser: new Anser() });
      const log = this.logs.get(line.instance), last = log.lines.at(-1);
      if (!last || (line.offset >= last.end && line.end > last.offset) || (line.note && !last.note && line.offset >= last.end)) {
        this.#draw(line, log.parser);
        log.lines.push(line);
        $("written").append(line.node);
      } else {
        if (!parsers.has(line.instance)) parsers.set(line.instance, new Anser());
        this.#draw(line, parsers.get(line.instance));
        older.push(line);
      }
    }
    for (const line of older.reverse()) this.#insertOlder(line);
    for (const instance of new Set(lines.map((line) => line.instance))) this.#markGaps(this.logs.get(instance));
  }

  #draw(line, parser) {
    line.node = lineNode(line, parser, this.#prefix(line));
    this.#lineOf.set(line.node, line);
  }

  // #insertOlder puts a line before the next of its own log, and among those of other logs by its time.
  #insertOlder(line) {
    const own = this.logs.get(line.instance).lines;
    const at = firstWhere(own, (other) => other.offset >= line.offset), next = own[at];
    if (!next || next.offset === line.offset || own[at - 1]?.end > line.offset) return;
    let before = next.node;
    for (let other; (other = this.#lineOf.get(before.previousSibling)) && other.instance !== line.instance && other.time > line.time;) {
      before = other.node;
    }
    before.before(line.node);
    own.splice(at, 0, line);
  }

  #markGaps({ lines }) {
    lines.forEach((line, n) => {
      const missing = n > 0 ? Math.max(line.offset - lines[n - 1].end, 0) : 0;
      if (missing === (line.missing ?? 0)) return;
      line.missing = missing;
      line.node.querySelector(":scope > .gap")?.remove();
      if (missing === 0) return;
      const button = html("button", {}, "Load");
      button.addEventListener("click", () => this.fillGap(line));
      line.node.prepend(html("div", { class: "gap" }, `${bytes(missing)} of ${line.instance} left out here `, button));
    });
  }

  // #trim leaves each log an equal share, so that a loud one cannot push out the others.
  #trim() {
    if (this.size <= KEPT_LINES) return;
    const share = Math.max(Math.floor(KEPT_LINES / this.logs.size), 5);
    for (const log of this.logs.values()) {
      for (const line of log.lines.splice(0, Math.max(log.lines.length - share, 0))) line.node.remove();
      this.#markGaps(log);
    }
  }

  #showDrafts(drafts) {
    const text = JSON.stringify(drafts);
    if (text === this.#drafts) return;
    this.#drafts = text;
    $("drafts").replaceChildren(...drafts.map((line) => lineNode(line, new Anser(), this.#prefix(line))));
  }

  // #keepingPlace holds the first line in view where it is, whatever is added above it.
  #keepingPlace(change) {
    const pane = $("lines"), nodes = $("written").children;
    const anchor = nodes[firstWhere(nodes, (node) => node.offsetTop >= pane.scrollTop)];
    const bottom = () => anchor.offsetTop + anchor.offsetHeight, was = anchor && bottom();
    change();
    if (anchor?.isConnected && bottom() !== was) pane.scrollTop += bottom() - was;
  }
}

// firstWhere returns the first index from which a test holds for the rest of a list.
function firstWhere(list, holds) {
  let low = 0, high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
