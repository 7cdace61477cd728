// The list of served pipelines.
import { addressOf, amend, here } from "../model/address.js";
import { servedFiles } from "../model/resources.js";
import { badge, empty, faint, heading, searchBox, table, tag } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { counted, dateAndTime, withCode } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { ago, loaded, pipelineAddress } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Pipeline, RunSummary, ServedFile, Trigger } from "../model/replies.js" */
/** @typedef {{ served: ServedFile, pipeline: Pipeline | null }} Entry */

export function pipelinesView() {
  const { search = "" } = here().query, words = search.toLowerCase().split(/\s+/);
  /** @param {Entry} entry */
  const matches = ({ served, pipeline }) =>
    words.every((word) => [served.file, pipeline?.name, pipeline?.doc].join(" ").toLowerCase().includes(word));
  return [
    heading("Pipelines", { actions: searchBox("Search pipelines", search, (text) => amend({ search: text })) }),
    h("div", { class: "card" }, loaded(servedFiles(), ({ files }) => {
      const all = files.flatMap(entriesOf), found = all.filter(matches);
      if (found.length) return table("Pipelines", ["Pipeline", "Last runs", "Triggers", "Problems"], found.map(row));
      return all.length
        ? empty("search", "No pipeline matches", "The search covers names, files and descriptions.")
        : empty("pipelines", "No pipeline is served", "Save a .pipe file in a served folder, and it shows here.");
    })),
  ];
}

/**
 * With no pipeline, those that run what the file imports.
 * @type {(served: ServedFile, pipeline: Pipeline | null) => Trigger[]}
 */
export function triggersOf({ triggers, pipelines }, pipeline) {
  return triggers.filter((each) => (pipelines.find(({ name }) => name === each.pipeline) ?? null) === pipeline);
}

/**
 * A file stands for itself if it has errors and no good version, or triggers for pipelines that it imports.
 * @type {(served: ServedFile) => Entry[]}
 */
function entriesOf(served) {
  const standsAlone = (served.problem && !served.pipelines.length) || triggersOf(served, null).length > 0;
  return [...served.pipelines, ...standsAlone ? [null] : []].map((pipeline) => ({ served, pipeline }));
}

/** @param {Entry} entry */
function row({ served, pipeline }) {
  const { file } = served, href = pipeline ? pipelineAddress(file, pipeline.name) : addressOf("files", file);
  const name = h("div", { class: "named" },
    h("a", { href, "aria-label": pipeline && `${pipeline.name} in ${file}` }, pipeline?.name ?? file),
    pipeline && [" ", h("code", { class: "faint" }, file)],
    pipeline?.doc && h("p", { class: "faint" }, withCode(pipeline.doc.split("\n")[0])));
  const runs = pipeline && lastRuns(pipeline.last_runs), triggers = triggersOf(served, pipeline);
  return { key: href, cells: [name, runs, due(triggers), problems(served, pipeline)] };
}

/** @param {RunSummary[]} runs The newest first. */
function lastRuns(runs) {
  if (!runs.length) return faint("Never run");
  const bars = runs.map(({ run_id, status, started_at }, index) => {
    const title = `${status}, ${dateAndTime(started_at)}`, href = addressOf("runs", run_id);
    return h("a", { "key": run_id, href, "data-status": status, "aria-label": title, title, "tabindex": index && -1 });
  });
  const [{ status, started_at }] = runs;
  return h("div", {}, h("span", { class: "bars" }, bars.reverse()), faint(status, ", ", ago(started_at)));
}

/** @param {Trigger[]} triggers */
function due(triggers) {
  if (!triggers.length) return null;
  const ticks = triggers.flatMap((each) => each.problem ? [] : each.next_tick ?? []);
  const [next] = ticks.sort((one, other) => Date.parse(one) - Date.parse(other));
  const kinds = [...new Set(triggers.map((each) => each.kind))];
  const state = triggers.some((each) => each.on) ? next && faint("next ", ago(next)) : faint("switched off");
  const what = kinds.length > 1 ? `${triggers.length} triggers` : kinds[0];
  return h("div", { class: "row", title: kinds.join(", ") }, tag(icon("trigger"), what), state);
}

/** @type {(served: ServedFile, pipeline: Pipeline | null) => Child} */
function problems(served, pipeline) {
  const errors = served.diagnostics.filter((each) => each.severity === "error").length;
  const warnings = served.diagnostics.length - errors;
  const areRefused = triggersOf(served, pipeline).some((each) => each.problem);
  const found = [
    served.problem && badge("failed", errors ? counted(errors, "error") : "cannot be read"),
    pipeline?.problem ? badge("failed", "cannot start") : areRefused && badge("failed", "events refused"),
    warnings > 0 && badge("warning", counted(warnings, "warning")),
  ];
  return found.some(Boolean) && h("div", { class: "row" }, found);
}
