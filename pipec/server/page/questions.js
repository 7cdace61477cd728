// The forms that answer open questions and send awaited signals.
import { get, post } from "./api.js";
import { form, pager } from "./controls.js";
import { announce, h, showEach } from "./dom.js";
import { choiceField, field } from "./fields.js";
import { counted, runLink, time } from "./words.js";

const PAGE_SIZE = 20;

/** Those of one run, or with null of all. `update` gives how many there are. */
export function questionList(run, refresh) {
  const list = h("div"), rest = h("p", { class: "notice" }), pages = pager("questions", PAGE_SIZE, refresh);
  async function update() {
    const { asks, total } = await get("/asks", { run });
    rest.textContent = total > asks.length ? `${counted(total - asks.length, "more question")} will follow these.` : "";
    pages.update(asks.length);
    const page = asks.slice(pages.page.offset, pages.page.offset + PAGE_SIZE);
    showEach(list, page, (ask) => `${ask.run_id} ${ask.step}`, (ask) => card(ask, refresh));
    return total;
  }
  return { element: h("div", { class: "narrow" }, list, pages.element, rest), update };
}

function card(ask, refresh) {
  const isSignal = ask.kind === "signal";
  const title = isSignal ? `Waiting for the signal ${ask.text}${ask.key === null ? "" : `, with the key ${ask.key}`}` : ask.text;
  return h("section", { class: "card" },
    h("h2", { class: "doc" }, title),
    h("p", { class: "faint" }, `${ask.step} of ${ask.pipeline}, in the run `, runLink(ask.run_id, ask.step),
      ", since ", time(ask.since), ask.deadline && [", until ", time(ask.deadline)]),
    (isSignal ? signalForm : answerForm)(ask, refresh));
}

function answerForm({ run_id, step, type, types, choices }, refresh) {
  const answer = choices ? choiceField("Answer", choices) : field("Answer", type, types);
  async function reply(body, done) {
    await post(`/runs/${run_id}/answer`, { step, ...body });
    announce(`${done} ${step}.`);
    await refresh();
  }
  return form(`Answer ${step}`, answer.element, "Answer", async () => reply({ value: await answer.read() }, "Answered"),
    ["Decline", () => reply({ decline: true }, "Declined")]);
}

function signalForm({ step, text, key, type, types }, refresh) {
  const data = field("Data", type, types);
  return form(`Signal ${step}`, data.element, "Send signal", async () => {
    // A signal wakes whoever has waited longest for its name and key, which may be another run.
    const sent = await post("/signals", { name: text, key, data: await data.read() });
    announce(sent.run_id ? `The signal woke ${sent.step} of the run ${sent.run_id}.` : "Nobody waits for that signal any more.");
    await refresh();
  });
}
