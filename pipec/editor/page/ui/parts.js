// Small parts that the canvas and the panels share.
import { button } from "../../../server/page/ui/components.js";
import { h } from "../../../server/page/ui/dom.js";
import { withCode } from "../../../server/page/ui/format.js";
import { icon } from "../../../server/page/ui/icons.js";
import { attempt, file, isEditable, send, sentence } from "../model/file.js";
import { selection } from "../model/selection.js";
import { statusOf } from "../model/trial.js";
import { symbol } from "./symbols.js";

/** @import { Child } from "../../../server/page/ui/dom.js" */
/** @import { Command } from "../commands.js" */
/** @import { Problem } from "../model/view.d.ts" */

const SCROLL_MARGIN = 48;

export const STAGE_ID = "stage";
export const TONES = { error: "failed", warning: "warning", info: "info" };

/** The keys go on working after a click on a button. */
export const focusStage = () => document.getElementById(STAGE_ID)?.focus({ preventScroll: true });

/** @type {(command: Command, shows: "icon" | "label" | "key", kind?: string) => Child} */
export function commandButton({ label, icon: name, keys, applies, run }, shows, kind) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.detail) focusStage();
    if (applies()) attempt(run);
  };
  const props = { "key": label, "class": kind, "title": `${label} (${keys[0]})`, "aria-label": label };
  const key = shows === "key" && h("kbd", {}, keys[0].replace("Delete", "Del").replace("Shift ", "⇧"));
  const content = [symbol(name), shows !== "icon" && h("span", {}, label), key];
  return button(content, onclick, { ...props, "aria-disabled": !applies() });
}

/** @type {(name: string) => Problem[]} Errors come first. */
export const problemsOf = (name) => bySeverity(file.view?.problems.filter((each) => each.nodes.includes(name)) ?? []);

/** @type {(problems: Problem[]) => Problem[]} */
export const bySeverity = (problems) =>
  Object.keys(TONES).flatMap((kind) => problems.filter((x) => x.severity === kind));

/** @type {(problem: Problem, place?: Child) => Child} */
export function problemRow(problem, place) {
  const fix = () => attempt(() => send("/fixes", { problem: file.view?.problems.indexOf(problem) }));
  return h("li", { "class": "problem", "data-status": TONES[problem.severity] },
    h("span", { class: "status", role: "img", title: problem.severity },
      icon(problem.severity === "error" ? "failed" : "warning")),
    h("div", {},
      h("p", {}, withCode(sentence(problem.message)), " ", place),
      h("p", { class: "hint" }, withCode(sentence(problem.help)), " ", h("code", {}, problem.code)),
      problem.fix && isEditable() && button(withCode(problem.fix), fix, { class: "link fix" })));
}

/**
 * How a node did in the last try, or else whether it has problems.
 * @param {string} name
 */
export function mark(name) {
  const tried = statusOf(name), problems = problemsOf(name).filter((each) => each.severity !== "info");
  if (tried) {
    const props = { "class": "badge", "data-status": tried.status, "role": "img", "title": tried.text };
    return h("span", props, icon(tried.status), tried.count > 0 && tried.count);
  }
  const title = problems.map((each) => each.message.replaceAll("`", "")).join("\n");
  const props = { "class": "badge", "data-status": TONES[problems[0]?.severity], "role": "img", title };
  return problems.length > 0 && h("span", props, icon("warning"), problems.length > 1 && problems.length);
}

/** Gives a test that passes once for each change of the selection. */
export function onceForEachSelection() {
  let seen = -1;
  return () => seen !== (seen = selection.changes);
}

/**
 * Scrolls one panel, and not the page around it.
 * @type {(panel: Element, part: Element | null) => void}
 */
export function scrollTo(panel, part) {
  const outer = panel.getBoundingClientRect(), inner = part?.getBoundingClientRect();
  if (inner && (inner.top < outer.top || inner.bottom > outer.bottom - SCROLL_MARGIN)) {
    panel.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}
