// Everything that changes something goes through `perform`. Its control shows the progress, and its outcome appears in
// one place, apart from the view, so that it outlasts a card or a page that the action takes away.
import { h, redraw } from "./dom.js";
import { withCode } from "./format.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{ text: string, fraction?: number, cancel?: () => void }} Progress */
/** @typedef {(tell: (progress: Progress) => void) => Promise<(() => Child) | string | void>} Work */

const SUCCESS_MILLISECONDS = 8000;
// A second press that comes this soon is part of the first, even if the server has answered by then.
const LEAST_MILLISECONDS = 300;

/** @type {Map<string, Progress>} */
const underWay = new Map();
/** @type {{ message: () => Child, isFailure: boolean }[]} */
let outcomes = [];

/**
 * Does `work`, unless the action `key` is under way. What `work` gives or throws is shown as the outcome.
 * @param {string} key
 * @param {Work} work
 */
export async function perform(key, work) {
  if (underWay.has(key)) return;
  /** @param {Progress} progress */
  const tell = (progress) => {
    underWay.set(key, progress);
    redraw();
  };
  const pause = new Promise((resolve) => setTimeout(resolve, LEAST_MILLISECONDS));
  forgetOutcomes();
  tell({ text: "" });
  try {
    const message = await work(tell);
    if (message) announce(message);
    await pause;
  } catch (error) {
    const { name, message } = /** @type {Error} */ (error);
    if (name !== "AbortError") announce(message, true);
  }
  underWay.delete(key);
  redraw();
}

/** @param {string} key */
export const progressOf = (key) => underWay.get(key);

/**
 * A failure stays until it is dismissed, or the next action begins.
 * @param {(() => Child) | string} message
 */
export function announce(message, isFailure = false) {
  const outcome = { message: typeof message === "string" ? () => withCode(message) : message, isFailure };
  outcomes = [...outcomes, outcome];
  if (!isFailure) setTimeout(() => dismiss(outcome), SUCCESS_MILLISECONDS);
  redraw();
}

export function forgetOutcomes() {
  if (outcomes.length) redraw();
  outcomes = [];
}

/** The place where outcomes appear. Draw it once, outside the views. */
export function outcomeList() {
  return h("div", { "class": "outcomes", "role": "status", "aria-label": "Outcome" }, outcomes.map((outcome) =>
    h("div", { "class": "outcome", "data-status": outcome.isFailure ? "failed" : "completed" },
      icon(outcome.isFailure ? "failed" : "completed"),
      h("p", {}, outcome.message()),
      h("button", { "class": "quiet", "aria-label": "Dismiss", "onclick": () => dismiss(outcome) }, icon("close")))));
}

/** @type {{ title: string, text: string, verb: string, answer: (isYes: boolean) => void } | null} */
let question = null;

/**
 * Asks before something that cannot be undone. A no ends the action that asked, with no outcome.
 * @type {(title: string, text: string, verb: string) => Promise<void>}
 */
export function confirm(title, text, verb) {
  return new Promise((resolve, reject) => {
    question = { title, text, verb, answer: (isYes) => isYes ? resolve() : reject(AbortSignal.abort().reason) };
    redraw();
  });
}

/** The place where `confirm` asks. Draw it once, outside the views. */
export function confirmation() {
  if (!question) return null;
  const { title, text, verb, answer } = question;
  /** @param {{ target: HTMLDialogElement }} event */
  const onclose = ({ target }) => {
    question = null;
    answer(target.returnValue === "yes");
    redraw();
  };
  /** @param {HTMLDialogElement} dialog */
  const drawn = (dialog) => {
    if (!dialog.dataset.wasOpened) dialog.showModal();
    dialog.dataset.wasOpened = "yes";
  };
  return h("dialog", { "aria-label": title, onclose, drawn },
    h("h2", {}, title),
    h("p", {}, withCode(text)),
    h("form", { method: "dialog", class: "row end" },
      h("button", {}, "Cancel"),
      h("button", { class: "danger", value: "yes" }, verb)));
}

/** @param {object} outcome */
function dismiss(outcome) {
  outcomes = outcomes.filter((each) => each !== outcome);
  redraw();
}
