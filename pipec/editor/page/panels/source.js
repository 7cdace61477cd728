// The file's text, with the selection's lines marked. A click on a line selects its node.
import { faint } from "../../../server/page/ui/components.js";
import { h } from "../../../server/page/ui/dom.js";
import { pick, selection } from "../model/selection.js";
import { TONES, bySeverity, onceForEachSelection, scrollTo } from "../ui/parts.js";

/** @import { Node, View } from "../model/view.d.ts" */

const isNewSelection = onceForEachSelection();
let shownVersion = "";

/** @param {View} view */
export function source({ file, source: lines, problems, pipeline, locked, version }) {
  /** @type {Map<number, Node[]>} */
  const nodesAt = new Map();
  for (const node of locked ? [] : pipeline?.nodes ?? []) {
    for (const [first, last] of node.lines) {
      for (let line = first; line <= last; line++) nodesAt.set(line, [...nodesAt.get(line) ?? [], node]);
    }
  }
  const worst = new Map(bySeverity(problems).toReversed().map((each) => [each.line, each]));
  /** @param {Element} panel */
  const drawn = (panel) => {
    if (!isNewSelection() && version === shownVersion) return;
    shownVersion = version;
    const parts = [".marked", locked ? "[data-status=failed]" : ".used"].map((each) => panel.querySelector(each));
    scrollTo(panel, parts[0] ?? parts[1]);
  };
  return h("section", { "class": "source", "aria-label": "Source" },
    h("header", {}, h("h2", {}, "Source"), faint(file)),
    h("div", { class: "lines", tabindex: 0, drawn }, lines.map((pieces, index) => {
      const nodes = nodesAt.get(index + 1), problem = worst.get(index + 1);
      const isMarked = nodes?.some((node) => selection.nodes.includes(node.name));
      return h("div", {
        "class": nodes && (isMarked ? "used marked" : "used"),
        "data-status": problem && problem.severity !== "info" && TONES[problem.severity],
        "title": problem?.message,
        "onclick": nodes && ((/** @type {MouseEvent} */ event) =>
          getSelection()?.isCollapsed && pick(nodes[nodes.length - 1].name, event)),
      }, h("span", {}, pieces.map(([style, text]) => style ? h("span", { class: style }, text) : text), "\n"));
    })));
}
