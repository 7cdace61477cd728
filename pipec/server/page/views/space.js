import { get } from "../api.js";
import { actions } from "../controls.js";
import { facts, h, row, show, table } from "../dom.js";
import { badge, counted, faint, runLink, size } from "../words.js";

const LARGEST_RUNS_SHOWN = 20;

// Measuring walks every run's folder, so it is done on arrival and on request, not on each event.
export function spaceView() {
  const figures = h("div");
  const measure = async () => show(figures, await get("/space"), usage);
  const element = h("div", { class: "narrow" }, actions(["Measure again", measure]), figures);
  return { title: "Disk space", element, refresh: () => figures.firstChild ?? measure() };
}

function usage({ pipelines, cache, database, leftovers }) {
  const runs = pipelines.flatMap(({ pipeline, runs }) => runs.map((run) => ({ pipeline, ...run })));
  runs.sort((one, other) => other.files + other.records - one.files - one.records);
  return h("div", {},
    facts([
      ["Database", size(database)],
      ["Cache", `${size(cache.bytes)}, ${counted(cache.entries, "result")}`],
      ["Left by cleared runs", leftovers && size(leftovers)],
    ]),
    h("h2", {}, "Pipelines"),
    table("Pipelines", ["Pipeline", "Runs", "Files", "Records", "Source"], h("tbody", {}, pipelines.map((each) =>
      row(each.pipeline, each.runs.length.toLocaleString("en"), size(each.files), size(each.records), each.file)))),
    h("h2", {}, "Largest runs"),
    table("Largest runs", ["Run", "Pipeline", "Status", "Files", "Records"], h("tbody", {}, runs.slice(0, LARGEST_RUNS_SHOWN).map((run) =>
      row(runLink(run.run_id), run.pipeline, [badge(run.status), run.kept && faint(" kept")], size(run.files), size(run.records))))));
}
