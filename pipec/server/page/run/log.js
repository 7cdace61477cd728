// One log of all of a run's steps and tries. It follows the end until the reader goes back.
import { amend, amended, here } from "../model/address.js";
import { log } from "../model/resources.js";
import { button, empty, faint, searchBox, tag } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { loaded } from "../views/parts.js";
import { painted } from "./ansi.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { LogLine, Run } from "../model/replies.js" */

const LINES_A_PAGE = 500;
const LINES_OF_A_STEP = 100;
const AT_THE_END = { before: null, after: null };

/** @type {WeakSet<Element>} */
const scrolledBack = new WeakSet();

/** @param {Run} run */
export function logView({ run_id, status }) {
  const { search = "", only, before, after } = here().query;
  const found = log(run_id, { search, step: only, before, after, limit: LINES_A_PAGE }, status === "running");
  /** @type {(label: string, to: import("../model/http.js").Query, isPossible: unknown) => Child} */
  const move = (label, to, isPossible) =>
    button(label, () => isPossible && amend({ ...AT_THE_END, ...to }), { "aria-disabled": !isPossible });
  const earlier = found.data?.before, later = found.data?.after;
  const showAll = { "icon": /** @type {const} */ ("close"), "class": "link", "aria-label": "Show all steps" };
  return [
    h("div", { class: "filters", role: "search" },
      searchBox("Search the log", search, (text) => amend({ search: text, ...AT_THE_END })),
      only && tag(only, button(null, () => amend({ only: null }), showAll)),
      (earlier || later) && h("div", { "class": "segments", "role": "group", "aria-label": "Place in the log" },
        move("Start", { after: "start" }, earlier),
        move("Earlier", { before: earlier }, earlier),
        move("Later", { after: later }, later),
        move("End", {}, later))),
    loaded(found, ({ lines }) => {
      if (lines.length) return lineList(lines, { search, key: `${before} ${after} ${search}`, staysAtEnd: !after });
      if (earlier || later) return empty("search", "Nothing in this part", "A long log is searched a part at a time.");
      if (search) return empty("search", "No line matches");
      return empty("runs", "Nothing was printed", "What scripts and Python print shows here.");
    }),
  ];
}

/**
 * The end of the log of a step and of those inside it, or null if there is none.
 * @type {(run: Run, step: string, isRunning: boolean) => Child}
 */
export function stepLog({ run_id }, step, isRunning) {
  const { data } = log(run_id, { step, limit: LINES_OF_A_STEP }, isRunning);
  if (!data?.lines.length) return null;
  const whole = h("a", { href: amended({ tab: "log", only: step, search: null, ...AT_THE_END }) }, "Search this log");
  return [
    lineList(data.lines, { search: "", key: step, staysAtEnd: true }),
    h("p", { class: "hint" }, data.before && `These are the last ${LINES_OF_A_STEP} lines. `, whole),
  ];
}

/** @type {(lines: LogLine[], how: { search: string, key: string, staysAtEnd: boolean }) => Child} */
function lineList(lines, { search, key, staysAtEnd }) {
  /** @param {{ target: Element }} event */
  function onscroll({ target }) {
    scrolledBack[target.scrollHeight - target.scrollTop - target.clientHeight > 8 ? "add" : "delete"](target);
  }
  /** @param {Element} element */
  const drawn = (element) => staysAtEnd && !scrolledBack.has(element) && element.scrollTo(0, element.scrollHeight);
  const tries = [...Map.groupBy(lines, ({ step, attempt }) => `${step} ${attempt}`)];
  const role = { "role": "log", "aria-label": "Log", "aria-live": "off", "tabindex": 0 };
  return h("div", { key, class: "log", ...role, onscroll, drawn }, tries.map(([name, own]) => h("div", { key: name },
    h("h4", {}, h("a", { href: amended({ step: own[0].step }) }, own[0].step), faint(` try ${own[0].attempt}`)),
    own.map(({ position, text }) => h("pre", { key: position }, painted(text, search))))));
}
