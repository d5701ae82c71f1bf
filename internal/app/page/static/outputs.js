// The outputs that yarnctl keeps, to download.

// Listing them costs the NameNode a call for each folder, so it is done less often than other refreshes.
const outputListing = new Listing("outputs", { has: (service) => service.outputs, draw: drawOutputs, restMs: 10000 });

function drawOutputs({ rows }, service) {
  const noun = service.tasks ? "Task" : "Rank";
  const link = (index, { path, size }) => html("span", { class: "file" },
    html("a", { href: address("outputs/file", { service: service.name, index, path }), download: "", tabindex: -1 }, path), ` ${bytes(size)}`);
  $("outputs-all").hidden = rows.length === 0;
  $("outputs-all").href = address("outputs/all", { service: service.name });
  show("outputs-rows",
    rows.length > 0 && table([noun, "Files"], rows.map(({ index, failed, files, more }) => [
      `output ${index}`, index,
      [failed && html("span", { class: "file" }, "From a try that has not succeeded:"), files.map((file) => link(index, file)), more > 0 && `and ${number(more)} more`],
    ])),
    rows.length === 0 && remark(app.ended ? "Nothing was saved." : `Nothing has been saved yet. A ${noun.toLowerCase()}'s outputs come when it ends.`));
}
