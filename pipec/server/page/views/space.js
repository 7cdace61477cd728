// What takes the disk's space.
import { space } from "../model/resources.js";
import { change, refresh } from "../model/server.js";
import { confirm } from "../ui/actions.js";
import { actionButton, card, faint, heading, table } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { counted, figure, size } from "../ui/format.js";
import { loaded, runBadges, runLink } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Space } from "../model/replies.js" */

const LARGEST_RUNS_SHOWN = 20;

export function spaceView() {
  const actions = actionButton("measure", "Measure again", refresh, { icon: "again" });
  return [heading("Disk space", { actions }), loaded(space(), usage)];
}

/** @param {Space} measured */
function usage(measured) {
  const runs = measured.pipelines.flatMap(({ pipeline, runs }) => runs.map((run) => ({ pipeline, ...run })));
  runs.sort((one, other) => other.files + other.records - one.files - one.records);
  const byPipeline = measured.pipelines.map(({ pipeline, file, runs, files, records }) => ({
    key: `${file} ${pipeline}`,
    cells: [pipeline, file && h("code", { class: "faint" }, file), figure(runs.length), size(files), size(records)],
  }));
  const largest = runs.slice(0, LARGEST_RUNS_SHOWN).map((run) => ({
    key: run.run_id,
    cells: [runLink(run.run_id), runBadges(run), run.pipeline, size(run.files), size(run.records)],
  }));
  /** @type {(title: string, columns: string[], rows: typeof largest) => Child} */
  const sizes = (title, columns, rows) =>
    card({ title, flush: true }, table(title, [...columns, "Files", "Records"], rows));
  return [
    card({ title: "In use", beside: h("b", { class: "total" }, size(measured.total)) }, shares(measured, runs.length)),
    runs.length > 0 && sizes("By pipeline", ["Pipeline", "File", "Runs"], byPipeline),
    runs.length > 0 && sizes("Largest runs", ["Run", "Status", "Pipeline"], largest),
  ];
}

/** @type {(measured: Space, runCount: number) => Child} */
function shares({ pipelines, cache, uploads, database, leftovers, total }, runCount) {
  async function clear() {
    await confirm("Clear unused uploads?", `This deletes the ${size(uploads.unneeded)} that nothing needs.`, "Clear");
    const { count, bytes } = await change("DELETE", "/uploads");
    return `Cleared ${counted(count, "upload")}, ${size(bytes)}.`;
  }
  const unused = actionButton("clear uploads", `Clear ${size(uploads.unneeded)} unused`, clear, { class: "link" });
  /** @type {[string, number, Child][]} */
  const parts = [
    ["Runs' files", pipelines.reduce((sum, each) => sum + each.files, 0), counted(runCount, "run")],
    ["Cache", cache.bytes, counted(cache.entries, "result")],
    ["Uploads", uploads.bytes, [counted(uploads.count, "file"), uploads.unneeded > 0 && [" · ", unused]]],
    ["Database", database, ""],
  ];
  const rest = total - leftovers - parts.reduce((sum, [, bytes]) => sum + bytes, 0);
  parts.push(["Other", Math.max(rest, 0), "environments, folders"]);
  if (leftovers) parts.push(["Left by cleared runs", leftovers, ""]);
  return [
    h("div", { "class": "shares", "aria-hidden": true }, parts.map(([, bytes]) =>
      h("i", { hidden: !bytes, style: { "flex-grow": bytes } }))),
    h("dl", { class: "figures legend" }, parts.map(([name, bytes, note]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, h("b", {}, size(bytes)), h("br"), faint(note))))),
  ];
}
