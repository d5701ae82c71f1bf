// A section whose rows the server sends a page at a time, for one service.

class Listing {
  from = 0;
  #asked = 0;
  #dueAt = 0;

  // name begins the ids of the section's parts. has says whether a service belongs here, and draw gets each answer.
  // query adds to each request, and restMs is the least time between two that the reader did not ask for.
  constructor(name, { has, draw, query = () => ({}), restMs = 0 }) {
    Object.assign(this, { name, has, draw, query, restMs });
    $(`${name}-service`).addEventListener("change", () => this.turnTo(0));
    $(`${name}-pager`).addEventListener("click", ({ target }) => target.dataset.from && this.turnTo(+target.dataset.from));
    arrowsMoveAmong(`${name}-rows`, "a", (key) => ({ ArrowDown: 1, ArrowUp: -1 })[key]);
  }

  get service() {
    const services = app.services.filter(this.has);
    return services.find((service) => service.name === $(`${this.name}-service`).value) ?? services.find((service) => service.tasks?.failed) ?? services[0];
  }

  // refresh does not ask while it waits for an answer, unless this is the last state that there will be.
  refresh() {
    const services = app.services.filter(this.has), chosen = this.service;
    $(this.name).hidden = !chosen;
    $(`${this.name}-service`).hidden = services.length < 2;
    show(`${this.name}-service`, services.map((service) => html("option", { selected: service === chosen }, service.name)));
    if (chosen && (performance.now() >= this.#dueAt || app.ended)) this.turnTo(this.from);
  }

  async turnTo(from) {
    const asked = ++this.#asked, service = this.service;
    this.from = from;
    this.#dueAt = Infinity;
    const answer = await ask(`${this.name}.json`, { service: service.name, from, ...this.query() }).catch((error) => ({ error }));
    if (asked !== this.#asked) return;
    this.#dueAt = performance.now() + this.restMs;
    if (answer.error) {
      show(`${this.name}-pager`, `This list is not up to date: ${answer.error.message}`);
      if (app.ended) setTimeout(() => this.refresh(), REFRESH_MS);
      return;
    }
    this.from = answer.from;
    this.draw(answer, service);
    this.#showPager(answer);
  }

  // A button at either end stays in place and enabled, so that it keeps the focus.
  #showPager({ from, step, matched }) {
    const button = (text, to) => html("button", to >= 0 && to < matched ? { "data-from": to } : { "aria-disabled": true }, text);
    show(`${this.name}-pager`, matched > step && [
      button("Previous", from - step), button("Next", from + step),
      html("span", {}, `${number(from + 1)} to ${number(Math.min(from + step, matched))} of ${number(matched)}`),
    ]);
  }
}
