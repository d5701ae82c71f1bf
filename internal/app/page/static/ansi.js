// Terminal colours. The server has already removed every other code.

// NO_CHANGE selects the font that is in use. The parser applies a style only to text that follows a code.
const NO_CHANGE = "\x1b[10m";

// styled turns a line into nodes, and marks where it holds the wanted text. The parser keeps a style from line to line.
function styled(parser, text, wanted) {
  // One code at a time, since the parser's results share its list of decorations.
  return (NO_CHANGE + text).split(/(?=\x1b\[)/).map((part) => {
    const { content, fg, bg, fg_truecolor, bg_truecolor, decorations, isInverted } = parser.ansiToJson(part, { use_classes: true })[1];
    if (!content || !(fg || bg || decorations.length > 0)) return marked(content, wanted);
    const node = html("span", { class: [...new Set(decorations)].map((name) => `ansi-${name}`).join(" ") }, marked(content, wanted));
    node.style.color = isInverted && fg === "ansi-black" ? "var(--terminal)" : colour(parser, fg, fg_truecolor);
    node.style.backgroundColor = colour(parser, bg, bg_truecolor);
    return node;
  });
}

function colour(parser, name, exact) {
  if (!name) return "";
  if (name === "ansi-truecolor") return `rgb(${exact})`;
  if (!name.startsWith("ansi-palette-")) return `var(--${name})`;
  if (!parser.PALETTE_COLORS) parser.setupPalette();
  return `rgb(${parser.PALETTE_COLORS[name.split("-")[2]]})`;
}

function marked(text, wanted) {
  if (!wanted) return text;
  const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, n) => (n % 2 ? html("mark", {}, part) : part));
}
