// Building and updating the document. Whatever comes from the application enters it as a text node or an attribute,
// never as markup.

const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show gives an element these children by changing only what differs. A child with a data-key keeps its node when its
// place changes.
function show(id, ...children) {
  const restore = rememberFocusAndSelection();
  morphdom($(id), fill($(id).cloneNode(), {}, children), {
    childrenOnly: true,
    getNodeKey: (node) => node.dataset?.key,
    onBeforeElUpdated: (from, to) => !from.isEqualNode(to),
  });
  restore();
}

// A browser drops the focus and the selection from a node that moves, as a row does when another passes it.
function rememberFocusAndSelection() {
  const focused = document.activeElement, selection = getSelection();
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const fits = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  return () => {
    if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    const moved = selection.anchorNode !== anchorNode || selection.focusNode !== focusNode;
    if (!isCollapsed && moved && fits(anchorNode, anchorOffset) && fits(focusNode, focusOffset)) {
      selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
    }
  };
}

const pill = (state) => html("span", { class: `pill ${state.toLowerCase()}` }, state);
const remark = (...text) => html("p", { class: "faint" }, text);
const meter = (fraction, tone) => html("progress", { class: tone, value: Math.min(fraction, 1), "aria-hidden": true });

// table takes rows of a key and cells. Each cell carries its heading, for a screen that is too narrow for columns.
function table(header, rows) {
  return html("table", {},
    html("thead", {}, html("tr", {}, header.map((title) => html("th", {}, title)))),
    html("tbody", {}, rows.map(([key, ...cells]) =>
      html("tr", { "data-key": key }, cells.map((cell, n) => html("td", { "data-label": header[n] }, cell))))));
}

// matcher returns a test of whether a text holds every word that was typed in a filter.
function matcher(id) {
  const words = $(id).value.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

// arrowsMoveAmong makes many links one stop for the Tab key. step says how far a key moves.
function arrowsMoveAmong(id, selector, step) {
  $(id).addEventListener("keydown", (event) => {
    const all = [...$(id).querySelectorAll(selector)], at = all.indexOf(document.activeElement);
    const by = { Home: -Infinity, End: Infinity }[event.key] ?? step(event.key, all);
    if (!by || all.length === 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    all[Math.min(Math.max(at < 0 && isFinite(by) ? 0 : at + by, 0), all.length - 1)]?.focus();
  });
}
