// The list of recent runs.

let runs = [], older = 0;

function showRuns() {
  const matches = matcher("filter");
  const found = runs.filter((run) => matches(`${run.name} ${run.id} ${run.status} ${run.queue} ${run.verdict}`));
  show("runs",
    found.length > 0 && table(["Name", "Status", "Submitted", "Time", "Id", "Outcome"], found.map((run) => [
      run.id, html("a", { href: `${base}${encodeURIComponent(run.id)}/` }, run.name), pill(run.status), moment(run.from),
      span(run.to - run.from), html("code", {}, run.id), run.verdict,
    ])),
    found.length === 0 && remark(runs.length > 0 ? "No run matches the filter."
      : ["You have no runs here yet. Start one with ", html("code", {}, "yarnctl run -- python train.py")]),
    older > 0 && remark(`${count(older, "older run")} left out; `, html("code", {}, "yarnctl ls --all"), " lists them."));
}

$("filter").addEventListener("input", showRuns);
keepFresh((state) => {
  runs = state.runs ?? [];
  older = state.older;
  showRuns();
  return true;
}, () => "yarnctl ui does not answer; start it again.");
