// Asking the server, and saying so when the page has fallen behind.

const REFRESH_MS = 2000;
const HIDDEN_REFRESH_MS = 10000;
// An answer is late after the first of these, and given up after the second.
const LATE_MS = 5000;
const GIVE_UP_MS = 40000;

const base = location.pathname.replace(/\/?$/, "/");
const address = (path, query = {}) => `${base}${path}?${new URLSearchParams(query)}`.replace(/\?$/, "");

// NoAnswer is any failure that the server did not put into words.
class NoAnswer extends Error {
  message = "yarnctl ui does not answer.";
}

async function ask(path, query, signal = AbortSignal.timeout(GIVE_UP_MS)) {
  let refusal;
  try {
    // Once the application has ended, YARN's proxy redirects to the ResourceManager's own page.
    const response = await fetch(address(path, query), { redirect: "manual", signal });
    const type = response.headers.get("Content-Type") ?? "";
    if (response.ok && type.startsWith("application/json")) return await response.json();
    if (type.startsWith("text/plain")) refusal = await response.text();
  } catch {
    // It is told below.
  }
  throw refusal ? new Error(refusal.trim()) : new NoAnswer();
}

// rest waits for that long, or until the tab is shown or hidden.
function rest(ms) {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", done);
      resolve();
    };
    const timer = setTimeout(done, ms);
    document.addEventListener("visibilitychange", done);
  });
}

// keepFresh passes each new state to use, until that returns false. whySilent explains a server that does not answer.
async function keepFresh(use, whySilent) {
  let freshAt;
  const complain = (why) => {
    show("trouble", `This page is not up to date${freshAt ? `: it is from ${freshAt.toLocaleTimeString()}` : ""}. ${why}`);
    $("trouble").hidden = false;
  };
  for (let wanted = true; wanted; await rest(document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS)) {
    const late = setTimeout(() => $("trouble").hidden && complain("The answer is slow in coming."), LATE_MS);
    const state = await ask("state.json").catch((error) => complain(error instanceof NoAnswer ? whySilent() : error.message));
    clearTimeout(late);
    if (!state) continue;
    freshAt = new Date();
    $("trouble").hidden = true;
    wanted = use(state);
  }
}
