// The grid of a service's tasks, and their table.

// GRID_AREA is the height that the grid aims at. Its cells shrink, down to a point, to stay within it.
const GRID_AREA = 220;

const taskListing = new Listing("tasks", { has: (service) => service.tasks, draw: drawTasks, query: () => ({ filter: $("tasks-filter").value }) });
// grid is what is drawn, to tell which cell a pointer is on.
let grid;
// failedTasks has the first few of each service that has been listed.
const failedTasks = new Map();

const taskLink = (target, task, text, tabindex) => (app.logs ? html("a", { href: logHash({ target, task }), title: "Show its log", tabindex }, text) : text);

function failedTasksNotice({ name, tasks }) {
  const named = ({ index, params, message }) => html("li", { "data-key": `${name} task ${index}` }, taskLink(name, index, `Task ${index}`),
    Object.entries(params ?? {}).map(([column, value]) => [" ", html("code", { class: "value" }, `${column}=${value}`)]), message && `: ${message}`);
  return tasks?.failed > 0 && html("div", { "data-key": `tasks of ${name}`, class: "notice failed failed-tasks" },
    html("b", {}, `${number(tasks.failed)} of the ${count(tasks.total, "task")} of ${name} failed`),
    html("ul", {}, (failedTasks.get(name) ?? []).map(named)));
}

function drawTasks(answer, service) {
  const { total, succeeded, failed, running } = service.tasks;
  const rest = total - succeeded - failed - running;
  const counts = [["failed", failed], ["running", running], ["succeeded", succeeded], [app.ended || service.state === "SKIPPED" ? "skipped" : "waiting", rest]];
  show("tasks-counts", counts.map(([state, n]) => html("span", { class: `key ${state}` }, `${number(n)} ${state}`)));
  drawGrid(answer, total);
  failedTasks.set(service.name, answer.failed);
  showSummary();
  show("tasks-rows",
    answer.rows.length > 0 && table(["Task", "State", ...answer.columns, "Tries", "Node", "Ran", "Detail"], answer.rows.map((task) => [
      `task ${task.index}`, task.tries > 0 ? taskLink(service.name, task.index, task.index, -1) : task.index, pill(task.state),
      ...answer.columns.map((column) => html("code", { class: "value" }, task.params[column])),
      task.tries, task.node, task.started && span(Math.max((task.ended || app.to) - task.started, 0)), task.message,
    ])),
    answer.rows.length === 0 && remark(answer.grid ? "No task matches the filter." : ["There are too many to list here. For that, run ", html("code", {}, `yarnctl ui ${app.id}`)]));
}

// drawGrid makes one path of all the cells in a state, so that ten thousand cost no more nodes than ten.
function drawGrid({ grid: cells, states, per_cell: perCell }, total) {
  const width = $("tasks-grid").clientWidth;
  const pitch = Math.min(Math.max(Math.floor(Math.sqrt((width * GRID_AREA) / Math.max(cells.length, 1))), 3), 22);
  const columns = Math.floor(width / pitch), side = pitch - (pitch > 10 ? 2 : 1), paths = states.map(() => "");
  for (let n = 0; n < cells.length; n++) {
    paths[cells[n]] += `M${(n % columns) * pitch} ${Math.floor(n / columns) * pitch}h${side}v${side}h-${side}z`;
  }
  grid = { cells, states, perCell, total, pitch, columns };
  show("tasks-grid",
    svg("svg", { width, height: Math.ceil(cells.length / columns) * pitch, role: "img", "aria-label": "The state of each task, in order. The table below has the same." },
      states.map((state, n) => svg("path", { class: state.toLowerCase(), d: paths[n] }))),
    perCell > 1 && remark(`Each square is ${number(perCell)} tasks, and is red if any of them failed.`));
}

// cellAt returns the filter that selects the tasks under a pointer, and their state.
function cellAt({ clientX, clientY }) {
  const { x, y } = $("tasks-grid").getBoundingClientRect();
  const column = Math.floor((clientX - x) / grid?.pitch), n = Math.floor((clientY - y) / grid?.pitch) * grid?.columns + column;
  if (!(column < grid?.columns && n < grid.cells.length)) return undefined;
  const first = n * grid.perCell, last = Math.min(first + grid.perCell, grid.total) - 1;
  return { filter: last > first ? `#${first}-${last}` : `#${first}`, state: grid.states[grid.cells[n]] };
}

$("tasks-grid").addEventListener("pointermove", (event) => {
  const cell = cellAt(event);
  $("tasks-grid").title = cell ? `${cell.filter} ${cell.state}` : "";
});
$("tasks-grid").addEventListener("click", (event) => {
  const filter = cellAt(event)?.filter ?? "";
  $("tasks-filter").value = $("tasks-filter").value === filter ? "" : filter;
  taskListing.turnTo(0);
});
$("tasks-filter").addEventListener("input", () => taskListing.turnTo(0));
