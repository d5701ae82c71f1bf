// Numbers and times as words.

function span(ms) {
  const s = Math.round(ms / 1000);
  if (ms < 9950) return `${+(ms / 1000).toFixed(1)}s`;
  if (s < 60) return `${s}s`;
  const [size, unit, smallSize, smallUnit] = s < 3600 ? [60, "m", 1, "s"] : s < 86400 ? [3600, "h", 60, "m"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((s % size) / smallSize);
  return Math.floor(s / size) + unit + (rest ? rest + smallUnit : "");
}

function bytes(n) {
  if (n >= 2 ** 30) return `${+(n / 2 ** 30).toFixed(1)} GiB`;
  if (n >= 2 ** 20) return `${+(n / 2 ** 20).toFixed(n < 10 * 2 ** 20 ? 1 : 0)} MiB`;
  return n >= 1024 ? `${Math.round(n / 1024)} KiB` : `${Math.round(n)} B`;
}

const number = (n) => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const cores = (n) => count(+n.toFixed(2), "core");
const moment = (ms) => new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

// percent never rounds up to 100%, which would say that the work is done.
const percent = (fraction) => `${Math.min(Math.round(100 * fraction), fraction < 1 ? 99 : 100)}%`;

const someOf = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
