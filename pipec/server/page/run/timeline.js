// A run's steps as a tree along its time. A loop opens into its passes, and a pass or a call into its steps.
import { amended, here } from "../model/address.js";
import { passes, steps } from "../model/resources.js";
import { now } from "../model/server.js";
import { button, faint, menu, pager, searchBox, statusIcon, tag } from "../ui/components.js";
import { focusOn, h, redraw } from "../ui/dom.js";
import { duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { isLive, statusOptions, took } from "../views/parts.js";
import { around, isLoop, passAround, placeOf } from "./places.js";
import { remarks } from "./remarks.js";
import { STEP_TITLE_ID } from "./step.js";
import { isQueued } from "./usage.js";

/** @import { Child, Children } from "../ui/dom.js" */
/** @import { Graph, Pass, Run, Step, Timed } from "../model/replies.js" */
/** @typedef {{ isOpen?: boolean, offset?: number, status?: string, search?: string, total?: number }} Branch */

const STEPS_A_PAGE = 100;
const PASSES_A_PAGE = 10;
// Each open branch is asked for at each change of the run.
const MOST_OPEN_AT_FIRST = 4;
const PASS_STATUSES = ["running", "waiting", "completed", "failed", "cancelled"];

/** @type {Map<string, Branch>} What the user has opened, narrowed and paged, by run and step. */
const branches = new Map();
/** The run and the step that the tree has already been opened for. */
let revealed = "";

/** @type {(run: Run, graph: Graph) => Child} */
export function timeline(run, graph) {
  const tree = new Tree(run, graph);
  const ticks = [0, 0.5, 1].map((part) => h("span", {}, part ? duration(part * tree.length / 1000) : "0"));
  return h("table", { "class": "timeline", "aria-label": "Steps" },
    h("thead", {}, h("tr", {},
      h("th", { scope: "col" }, "Step"),
      h("th", { "scope": "col", "aria-label": "Timeline" }, h("div", { class: "axis" }, ticks)),
      h("th", { scope: "col" }, "Took"))),
    h("tbody", {}, tree.stepRows("", 0)));
}

class Tree {
  /**
   * @param {Run} run
   * @param {Graph} graph
   */
  constructor(run, graph) {
    this.run = run;
    this.graph = graph;
    this.selected = here().query.step ?? "";
    const [start, end] = periodOf(run);
    this.start = start;
    this.length = Math.max(end - start, 1);
    this.openAtFirst = MOST_OPEN_AT_FIRST;
    if (revealed === this.#keyOf(this.selected)) return;
    revealed = this.#keyOf(this.selected);
    for (const outer of around(this.selected)) branches.set(this.#keyOf(outer), { isOpen: true });
  }

  /** @type {(scope: string, depth: number) => Children} */
  stepRows(scope, depth) {
    const branch = this.#branch(scope), page = { offset: branch.offset ?? 0, limit: STEPS_A_PAGE };
    const { data, error } = steps(this.run.run_id, { scope, ...page });
    if (!data) return [wide(`${scope} loading`, depth, faint(error?.message ?? "Loading…"))];
    const pages = pager("steps", { ...page, total: data.total }, (offset) => update(branch, { offset }));
    return [data.steps.map((step) => this.#stepRow(step, depth)), pages && wide(`${scope} pages`, depth, pages)];
  }

  /** @type {(step: Step, depth: number) => Children} */
  #stepRow(step, depth) {
    const { id } = step, node = placeOf(this.graph, id)?.node;
    const onclick = () => {
      revealed = this.#keyOf(id);
      focusOn(STEP_TITLE_ID);
    };
    const link = { "href": amended({ step: id }), "aria-current": id === this.selected, onclick };
    const name = h("a", link, id.slice(id.lastIndexOf("/") + 1));
    const label = [name, isQueued(step) && tag("queued"), faint(remarks(step))];
    const hasInside = node && (isLoop(node) || node.type === "call") && !["pending", "skipped"].includes(step.status);
    if (!hasInside) return [this.#row(id, isQueued(step) ? { ...step, status: "waiting" } : step, depth, label)];
    const isOpen = this.#branch(id).isOpen ?? (depth === 0 && this.openAtFirst-- > 0);
    const inside = isOpen && (isLoop(node) ? this.#passRows(id, depth + 1) : this.stepRows(id, depth + 1));
    return [this.#row(id, step, depth, label, isOpen), inside];
  }

  /** @type {(loop: string, depth: number) => Children} */
  #passRows(loop, depth) {
    const branch = this.#branch(loop), { status = "", search = "", offset } = branch;
    const near = offset === undefined ? passAround(this.selected, loop) : null;
    const { data } = passes(this.run.run_id, { loop, status, search, near, offset, limit: PASSES_A_PAGE });
    if (data && !status && !search) branch.total = data.total;
    if (data && near) branch.offset = data.offset;
    const statuses = statusOptions(PASS_STATUSES);
    const turn = (/** @type {number} */ next) => update(branch, { offset: next });
    const pages = data && pager("passes", { ...data, limit: PASSES_A_PAGE }, turn);
    const tools = (branch.total ?? 0) > PASSES_A_PAGE && wide(`${loop} tools`, depth,
      searchBox(`Find a pass of ${loop}`, search, (text) => update(branch, { search: text, offset: 0 }), "Find a pass"),
      menu(`Status of the passes of ${loop}`, status, statuses, (text) => update(branch, { status: text, offset: 0 })),
      pages ?? (data && faint(`${data.total} found`)));
    return [tools, data?.passes.map((pass) => this.#passRow(pass, depth, data.total === 1))];
  }

  /** @type {(pass: Pass, depth: number, isAlone: boolean) => Children} */
  #passRow(pass, depth, isAlone) {
    const isOpen = this.#branch(pass.id).isOpen ?? isAlone;
    const label = [h("span", {}, pass.key ?? `Pass ${pass.number}`), pass.handled && faint("a failure was handled")];
    return [this.#row(pass.id, pass, depth, label, isOpen), isOpen && this.stepRows(pass.id, depth + 1)];
  }

  /** @type {(id: string, timed: Timed, depth: number, label: Child, isOpen?: boolean) => Child} */
  #row(id, timed, depth, label, isOpen) {
    const props = { "class": "quiet twisty", "aria-expanded": isOpen, "aria-label": `Inside ${id}` };
    const flip = () => update(this.#branch(id), { isOpen: !isOpen });
    const twisty = isOpen === undefined ? h("span", { class: "twisty" }) : button(icon("next"), flip, props);
    const looks = id === this.selected && "selected";
    return h("tr", { "key": id, "data-id": id, "data-status": timed.status, "class": looks },
      h("th", { scope: "row", style: { "--depth": depth } }, h("div", {}, twisty, statusIcon(timed.status), label)),
      h("td", {}, h("div", { class: "track" }, this.#bar(timed))),
      h("td", {}, took(timed)));
  }

  /** @param {Timed} timed */
  #bar({ status, started_at, ended_at }) {
    if (!started_at || status === "skipped" || status === "pending") return null;
    /** @param {string} moment */
    const part = (moment) => 100 * Math.min(Math.max((Date.parse(moment) - this.start) / this.length, 0), 1);
    const from = part(started_at), to = ended_at ? part(ended_at) : isLive(status) ? 100 : from;
    return h("i", { style: { "--start": `${from}%`, "width": `${to - from}%` } });
  }

  /** @param {string} id */
  #keyOf(id) {
    return `${this.run.run_id} ${id}`;
  }

  /** @param {string} id */
  #branch(id) {
    const branch = branches.get(this.#keyOf(id)) ?? {};
    branches.set(this.#keyOf(id), branch);
    return branch;
  }
}

/**
 * From the first step's start, since starting its process would take up most of a short run's timeline. A run that
 * has lost its process has no end, so its timeline ends with the last thing that it recorded.
 * @param {Run} run
 */
function periodOf({ run_id, status, started_at, ended_at }) {
  const recorded = steps(run_id, { offset: 0, limit: STEPS_A_PAGE }).data?.steps ?? [];
  const moments = recorded.flatMap((each) => [each.started_at, each.ended_at]).filter((each) => each !== null);
  const times = (moments.length ? moments : [started_at]).map(Date.parse);
  return [Math.min(...times), ended_at ? Date.parse(ended_at) : isLive(status) ? now() : Math.max(...times)];
}

/** @type {(branch: Branch, changes: Branch) => void} */
function update(branch, changes) {
  Object.assign(branch, changes);
  redraw();
}

/** @type {(key: string, depth: number, ...content: Children) => Child} */
function wide(key, depth, ...content) {
  const cell = h("td", { colspan: 3, style: { "--depth": depth } }, h("div", { class: "row" }, content));
  return h("tr", { key, class: "wide" }, cell);
}
