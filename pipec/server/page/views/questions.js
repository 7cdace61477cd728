// Open questions and awaited signals: the inbox, and the cards that a run's page shows too.
import { form } from "../forms/form.js";
import { Shape } from "../forms/shape.js";
import { amend, here } from "../model/address.js";
import { draftOf } from "../model/drafts.js";
import { Refusal } from "../model/http.js";
import { membersOf } from "../model/json.js";
import { questions, runPath } from "../model/resources.js";
import { change } from "../model/server.js";
import { announce, progressOf } from "../ui/actions.js";
import { actionButton, empty, heading, notice, pager } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { ago, at, loaded, runLink } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Question } from "../model/replies.js" */

const PAGE_SIZE = 20;

/** What was last drawn, to notice a question that someone else closes. */
let onShow = { list: "", asks: /** @type {Question[]} */ ([]) };

export function inboxView() {
  const advice = "A run that asks a question or waits for a signal shows here.";
  const nothing = h("div", { class: "card" }, empty("inbox", "Nothing waits", advice));
  const list = loaded(openQuestions(null), ({ total }) => [questionList(null), !total && nothing]);
  return [heading("Inbox"), h("div", { class: "stack narrow" }, list)];
}

/** @param {string | null} run */
export const openQuestions = (run) => questions({ run, ...page() });

/** @param {string | null} run With null, those of all runs. */
export function questionList(run) {
  const { data } = openQuestions(run);
  if (!data) return null;
  tellOfClosed(`${run} ${page().offset}`, data.asks);
  const pages = pager("questions", { ...page(), total: data.total }, (next) => amend({ skip: next || null }));
  return [data.asks.map(questionCard), pages];
}

const page = () => ({ offset: Math.max(parseInt(here().query.skip ?? "") || 0, 0), limit: PAGE_SIZE });

/** @param {Question} ask */
const keyOf = ({ run_id, step, since }) => `reply ${run_id} ${step} ${since}`;

/** @type {(list: string, asks: Question[]) => void} */
function tellOfClosed(list, asks) {
  const open = new Set(asks.map(keyOf));
  for (const ask of list === onShow.list ? onShow.asks : []) {
    const key = keyOf(ask);
    if (!open.has(key) && !progressOf(key) && !draftOf(key).isEmpty) announce(tooLate(ask), true);
  }
  onShow = { list, asks };
}

/** @param {Question} ask */
function tooLate({ run_id, step }) {
  const cause = "It was answered elsewhere, stopped, or past its deadline";
  return `Your reply was not taken: ${step} of the run ${run_id} no longer waits. ${cause}.`;
}

/** @param {Question} ask */
function questionCard(ask) {
  const { kind, text, key, step, run_id, since, deadline, problem } = ask, isSignal = kind === "signal";
  const title = isSignal ? `Waiting for the signal ${text}${key === null ? "" : `, with the key ${key}`}` : text;
  return h("section", { "key": keyOf(ask), "class": "card question", "aria-label": `${step} of the run ${run_id}` },
    h("span", { "class": "status", "data-status": "waiting" }, icon(isSignal ? "trigger" : "inbox")),
    h("div", { class: "stack" },
      h("div", {},
        h("h2", {}, title),
        h("p", { class: "hint" }, `${step} of ${ask.pipeline} · `, runLink(run_id, step), " · ", ago(since),
          deadline && [" · open until ", at(deadline)])),
      problem && notice("waiting", h("pre", {}, problem), "The run goes on with the version that it began with."),
      replyForm(ask)));
}

/** @param {Question} ask */
function replyForm(ask) {
  const { kind, type, choices, run_id, step } = ask, isSignal = kind === "signal";
  const key = keyOf(ask), shape = new Shape(draftOf(key), ask.types);
  /** @type {(body: object, done: string) => Promise<() => Child>} */
  async function reply(body, done) {
    const sending = isSignal
      ? change("POST", "/signals", { name: ask.text, run: run_id, step, ...body })
      : change("POST", `${runPath(run_id)}/answer`, { step, ...body });
    const { problem } = await sending.catch((error) => {
      throw error instanceof Refusal && error.code === "ask_closed" ? new Error(tooLate(ask)) : error;
    });
    shape.draft.reset();
    if (problem) throw new Error(`${done} ${step}, but ${problem}`);
    return () => [`${done} ${step} of the run `, runLink(run_id, step), "."];
  }
  /** @param {unknown} value */
  const send = (value) => isSignal ? reply({ data: value }, "The signal woke") : reply({ value }, "Answered");
  const refuse = () => reply({ decline: true }, "Declined");
  const decline = !isSignal && actionButton(key, "Decline", refuse, { class: "quiet" });
  if (type === "Bool" && !choices) {
    const answers = [true, false].map((each) => actionButton(key, each ? "Yes" : "No", () => send(each)));
    return h("div", { class: "row" }, answers, decline);
  }
  const slot = { path: "/value", label: isSignal ? "Data" : "Answer", type };
  const root = () => choices ? shape.choice(slot, [...new Set(membersOf(choices).values())]) : shape.field(slot);
  const verb = isSignal ? "Send signal" : "Answer";
  return form({ label: `Reply to ${step}`, shape, root, verb, send, others: decline });
}
