import { h } from "../dom.js";
import { questionList } from "../questions.js";

export function inboxView({ refresh }) {
  const questions = questionList(null, refresh), empty = h("p", { hidden: "" }, "Nothing waits for an answer or a signal.");
  async function update() {
    empty.hidden = await questions.update() > 0;
  }
  return { title: "Inbox", element: h("div", {}, questions.element, empty), refresh: update };
}
