// Below the canvas: how the last try went, and the file's problems.
import { button, faint, statusIcon } from "../../../server/page/ui/components.js";
import { h, redraw } from "../../../server/page/ui/dom.js";
import { icon } from "../../../server/page/ui/icons.js";
import { attempt } from "../model/file.js";
import { select } from "../model/selection.js";
import { stopTrial, trial } from "../model/trial.js";
import { bySeverity, problemRow } from "../ui/parts.js";

/** @import { Problem, View } from "../model/view.d.ts" */

const NOUNS = { error: "error", warning: "warning", info: "hint" };

/** @param {View} view */
export function trialPanel({ version }) {
  const { report } = trial;
  if (!report) return null;
  const dismiss = () => {
    trial.report = null;
    redraw();
  };
  return h("section", { "class": "trial", "aria-label": "Try" },
    h("div", { class: "row" },
      statusIcon(report.status),
      h("b", { role: "status" }, report.headline),
      report.version !== version && faint("The file has changed since."),
      report.status === "running"
        ? button("Stop", () => attempt(stopTrial), { class: "last", icon: "stop" })
        : button(icon("close"), dismiss, { "class": "quiet last", "aria-label": "Dismiss the try" })),
    report.details && h("pre", { tabindex: 0 }, report.details));
}

/** @param {View} view */
export function problemsPanel({ problems }) {
  const sorted = bySeverity(problems), groups = Map.groupBy(sorted, (each) => each.severity);
  const counts = [...groups].map(([kind, { length }]) => `${length} ${NOUNS[kind]}${length > 1 ? "s" : ""}`);
  const status = groups.has("error") ? "failed" : groups.has("warning") ? "warning" : "completed";
  return h("details", { class: "problems" },
    h("summary", {}, statusIcon(status), counts.join(", ") || "No problems", sorted.length > 0 && icon("next")),
    h("ul", { "aria-label": "Problems" }, sorted.map((each) => problemRow(each, place(each)))));
}

/** @param {Problem} problem */
function place({ place: text, nodes }) {
  return nodes.length ? button(text, () => select(nodes), { class: "link" }) : faint(text);
}
