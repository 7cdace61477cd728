import { get } from "../api.js";
import { button, filter } from "../controls.js";
import { h, row, showEach, table } from "../dom.js";
import { badge, duration, faint, runLink, time } from "../words.js";

const PAGE_SIZE = 50;
const STATUSES = ["running", "waiting", "completed", "failed", "cancelled", "interrupted"];

export function runsView({ query, refresh }) {
  // The run that each page after the first starts below, so that new runs do not shift an older page.
  let starts = [], nextStart = null;
  const pipeline = query.get("pipeline"), body = h("tbody"), empty = h("p", { hidden: "" }, "There are no such runs.");
  const turn = (to) => {
    [starts, nextStart] = [to, null];
    refresh();
  };
  const status = filter("Status", STATUSES, () => turn([]));
  const newer = button("Newer", () => turn(starts.slice(0, -1)));
  const older = button("Older", () => nextStart && turn([...starts, nextStart]));

  async function update() {
    const { runs } = await get("/runs", { pipeline, status: status.value(), before: starts.at(-1), limit: PAGE_SIZE + 1 });
    nextStart = runs.length > PAGE_SIZE ? runs[PAGE_SIZE - 1].run_id : null;
    newer.ariaDisabled = starts.length === 0;
    older.ariaDisabled = nextStart === null;
    empty.hidden = runs.length > 0;
    showEach(body, runs.slice(0, PAGE_SIZE), (run) => run.run_id, runRow);
  }
  const element = h("div", {},
    h("div", { class: "row" }, status.element, newer, older, pipeline && h("a", { href: "#/runs" }, "All pipelines")),
    table("Runs", ["Run", "Pipeline", "Status", "Started", "Took", "Started by"], body), empty);
  return { title: pipeline ? `Runs of ${pipeline}` : "Runs", element, refresh: update };
}

function runRow(run) {
  const pipeline = h("a", { href: `#/runs?${new URLSearchParams({ pipeline: run.pipeline })}` }, run.pipeline);
  const status = [badge(run.status), run.kept && faint(" kept")];
  return row(runLink(run.run_id), pipeline, status, time(run.started_at), run.ended_at && duration(run.seconds), run.started_by);
}
