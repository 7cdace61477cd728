// A file's triggers: the switch for them all, and a form that fires each by hand.
import { post, put } from "./api.js";
import { actions, form } from "./controls.js";
import { h, show, showEach } from "./dom.js";
import { field } from "./fields.js";
import { counted, doc, faint, runLink, time } from "./words.js";

export function triggerList(parent, { file, triggers_on: on, triggers }, refresh) {
  show(parent, triggers.length ? file : null, () =>
    h("section", { class: "card", "aria-label": "Triggers" }, h("div"), h("div")));
  if (!triggers.length) return;
  const [heading, list] = parent.firstChild.children;
  show(heading, on, () => h("div", {},
    h("h3", {}, `Triggers are ${on ? "on" : "off"}`),
    actions([on ? "Switch off" : "Switch on", () => put("/triggers", { file, on: !on }).then(refresh)])));
  // The queue and the next tick change by themselves, so the form is not made from them.
  showEach(list, triggers.map(({ queued, next_tick, ...fixed }) => fixed), ({ name }) => name, (trigger) => entry(file, trigger));
  triggers.forEach(({ queued, next_tick }, index) => show(list.children[index].querySelector(".due"), { queued, next_tick }, () =>
    faint([next_tick && ["Next at ", time(next_tick), ". "], queued > 0 && `${counted(queued, "event")} queued.`])));
}

function entry(file, { kind, subject, pipeline, overlap, line, doc: text }) {
  const data = kind === "schedule" ? null : field("Event data", "Json", {}), outcome = h("p", { role: "status" });
  async function fire() {
    outcome.replaceChildren();
    const { firings: [firing] } = await post("/fire", { file, pipeline, line, data: await data?.read() });
    outcome.append(h("span", {}, firing.status.replace("_", " "), firing.run_id && [" ", runLink(firing.run_id)], firing.reason && `: ${firing.reason}`));
  }
  return h("div", {},
    h("p", {}, `On ${kind} `, h("code", {}, subject), `, run ${pipeline} `, faint(`overlap ${overlap}`)),
    doc(text), h("div", { class: "due" }), form(`Fire ${pipeline}`, data?.element, `Fire ${pipeline}`, fire), outcome);
}
