// All that is known of one step, beside the run's timeline, picture or log.
import { amend } from "../model/address.js";
import { step as stepResource } from "../model/resources.js";
import { badge, button, facts, faint, notice, prose } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { at, loaded, took, values } from "../views/parts.js";
import { fileList } from "./files.js";
import { stepLog } from "./log.js";
import { placeOf } from "./places.js";
import { remarks } from "./remarks.js";
import { stepActions } from "./steering.js";
import { isQueued, usageFacts } from "./usage.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Graph, Run, Step, Try } from "../model/replies.js" */
/** @import { Place } from "./places.js" */

export const STEP_TITLE_ID = "step-title";

/** @type {(run: Run, graph: Graph, id: string) => Child} */
export function stepPanel(run, graph, id) {
  const close = () => amend({ step: null });
  const onkeydown = (/** @type {KeyboardEvent} */ event) => void (event.key === "Escape" && close());
  const content = loaded(stepResource(run.run_id, id), (step) => details(run, step, placeOf(graph, id)));
  return h("section", { "class": "card step", "aria-label": "Step", onkeydown },
    h("header", {},
      h("h2", { id: STEP_TITLE_ID, tabindex: -1 }, id),
      button(null, close, { "icon": "close", "class": "quiet tools", "aria-label": "Close the step" })),
    h("div", { key: id, class: "body" }, content));
}

/** @type {(run: Run, step: Step, place: Place | null) => Child} */
function details(run, step, place) {
  const { id, status, started_at, error } = step;
  return [
    h("p", {}, isQueued(step) ? badge("waiting", "queued") : badge(status), " ", faint(remarks(step))),
    prose(place?.node.doc),
    error && notice("failed", h("pre", {}, error.message)),
    facts([["Started", started_at && at(started_at)], ["Took", took(step)], ...usageFacts(step)], "figures"),
    h("div", { class: "row" }, stepActions(run, step)),
    part("Arguments", values(step.arguments)),
    part("Also read", values(step.read)),
    part("Result", values(step.result)),
    part("Tries", step.tries.length > 1 && facts(step.tries.map(tryFact))),
    part("Log", status !== "pending" && stepLog(run, id, status === "running")),
    part("Files", status !== "pending" && fileList(run.run_id, { step: id })),
    place && connections(place),
  ];
}

/** @type {(each: Try) => [string, Child]} */
function tryFact({ attempt, started_at, ended_at, error }) {
  const length = took({ status: "completed", started_at, ended_at });
  const when = started_at && [at(started_at), length && `, ${length}`];
  return [`Try ${attempt}`, [when, error && h("p", { class: "hint" }, error.message.split("\n")[0])]];
}

/** @type {(title: string, content: Child) => Child} */
function part(title, content) {
  return content && h("section", { "aria-label": title }, h("h3", {}, title), content);
}

/**
 * What the picture's arrows say of this node.
 * @param {Place} place
 */
function connections({ flow, node }) {
  const edges = (flow.edges ?? []).filter((edge) => edge.from === node.id || edge.to === node.id);
  const lines = edges.map((edge) => `${edge.from}.${edge.port ?? "ok"} → ${edge.to}.${edge.input ?? "after"}`);
  return lines.length > 0 && h("details", {}, h("summary", {}, "Connections"), h("pre", {}, lines.join("\n")));
}
