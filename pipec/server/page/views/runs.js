// Searching the runs. The filters and the page are in the address.
import { addressOf, amend, amended, go, here } from "../model/address.js";
import { runs } from "../model/resources.js";
import { button, empty, heading, menu, pager, searchBox, table, tag, withValue } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { baseName } from "../ui/format.js";
import { at, loaded, runBadges, runLink, statusOptions, took } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { RunSummary } from "../model/replies.js" */

const PAGE_SIZE = 50;
const STATUSES = ["running", "waiting", "completed", "failed", "cancelled", "interrupted"];
const NO_FILTERS = { search: "", pipeline: "", source: "", status: "", kept: "", from: "", to: "" };

export const runsView = () => [heading("Runs"), runList(null)];

/** @param {{ pipeline: string, file: string } | null} only The pipeline whose page this is on. */
export function runList(only) {
  const { query } = here(), chosen = { ...NO_FILTERS, ...query }, { search, pipeline, status, kept, from, to } = chosen;
  const page = { offset: (Math.max(parseInt(query.page ?? "") || 1, 1) - 1) * PAGE_SIZE, limit: PAGE_SIZE };
  const period = { since: midnight(from, 0), until: midnight(to, 1) };
  const found = runs({ search, pipeline, file: chosen.source, status, kept, ...period, ...only, ...page });
  const isFiltered = Object.keys(NO_FILTERS).some((name) => query[name]);
  const columns = ["Run", "Status", ...only ? [] : ["Pipeline"], "Inputs", "Started", "Took", "By"];
  const nothing = isFiltered
    ? empty("search", "No run matches", "Try fewer filters.")
    : empty("runs", "No runs yet", "Start one from a pipeline's page, or with ", h("code", {}, "pipec run"), ".");
  /** @param {number} offset */
  const turn = (offset) => go(amended({ page: offset ? offset / PAGE_SIZE + 1 : null }));
  return h("div", { class: "card" }, filters(chosen, isFiltered), loaded(found, ({ runs: shown, inputs, total }) => [
    shown.length > 0 && table("Runs", columns, shown.map((run) => row(run, inputs[run.run_id], !only))),
    total === 0 && nothing,
    pager("runs", { ...page, total }, turn),
  ]));
}

/** @type {(chosen: typeof NO_FILTERS, isFiltered: boolean) => Child} */
function filters({ search, pipeline, source, status, kept, from, to }, isFiltered) {
  /** @type {(name: string) => (text: string) => void} */
  const filter = (name) => (text) => amend({ [name]: text, page: null });
  /** @type {(name: string, label: string, value: string) => Child} */
  const day = (name, label, value) => h("label", { class: "day" }, label, h("input", {
    type: "date",
    onchange: withValue(filter(name)),
    // A date that is half typed has no value, so it is left alone.
    drawn: (/** @type {HTMLInputElement} */ input) => input === document.activeElement || (input.value = value),
  }));
  return h("div", { class: "filters", role: "search" },
    searchBox("Search runs", search, filter("search"), "Id, input or name=value"),
    menu("Status", status, statusOptions(STATUSES), filter("status")),
    menu("Kept", kept, [["", "Kept or not"], ["true", "Kept"], ["false", "Not kept"]], filter("kept")),
    day("from", "From", from),
    day("to", "To", to),
    pipeline && tag(pipeline, source && ` in ${baseName(source)}`),
    isFiltered && button("Clear filters", () => amend({ ...NO_FILTERS, page: null }), { class: "link" }));
}

/** @type {(run: RunSummary, preview: string, withPipeline: boolean) => { key: string, cells: Child[] }} */
function row(run, preview, withPipeline) {
  const { run_id, pipeline, file } = run, href = addressOf("runs", "", { pipeline, source: file });
  const link = h("a", { class: "plain", href, title: file }, pipeline, file && h("small", {}, baseName(file)));
  const inputs = preview && h("code", { class: "preview", title: preview }, preview);
  const last = [inputs, at(run.started_at), took(run), starter(run.started_by)];
  return { key: run_id, cells: [runLink(run_id), runBadges(run), ...withPipeline ? [link] : [], ...last] };
}

/**
 * A trigger names itself and its event in full, which is too long for a list.
 * @param {string} by
 */
const starter = (by) => h("span", { title: by }, by.match(/^on (\w+) /)?.[1] ?? by);

/**
 * The start of a day in the browser's zone.
 * @type {(day: string, daysLater: number) => string | null}
 */
function midnight(day, daysLater) {
  const moment = new Date(`${day}T00:00`);
  moment.setDate(moment.getDate() + daysLater);
  // While a year is being typed, it is 2, then 20.
  return day && moment.getFullYear() >= 1970 && moment.getFullYear() <= 9999 ? moment.toISOString() : null;
}
