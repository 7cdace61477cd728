// The pipeline as a list in running order, with each wire spelt out.
import { h } from "../../../server/page/ui/dom.js";
import { withCode } from "../../../server/page/ui/format.js";
import { currentNode, onStageKey } from "../keyboard.js";
import { sentence } from "../model/file.js";
import { pick, selection } from "../model/selection.js";
import { statusOf } from "../model/trial.js";
import { STAGE_ID, TONES, mark, onceForEachSelection, problemsOf, scrollTo } from "../ui/parts.js";
import { tile } from "../ui/symbols.js";

/** @import { Child } from "../../../server/page/ui/dom.js" */
/** @import { Node, Pipeline, Wire } from "../model/view.d.ts" */

const KEYS = [["↑ ↓", "select"], ["Shift ↓", "select more"], ["A", "add"], ["C", "connect"], ["T", "try"]];
const isNewSelection = onceForEachSelection();

/** @param {Pipeline} pipeline */
export function list(pipeline) {
  const current = pipeline.nodes.findIndex((node) => node.name === currentNode());
  const entering = Map.groupBy(pipeline.wires, (wire) => wire.target);
  const leaving = Map.groupBy(pipeline.wires, (wire) => wire.source);
  const props = {
    "id": STAGE_ID,
    "class": "node-list",
    "role": "listbox",
    "aria-label": "Nodes in running order",
    "aria-multiselectable": true,
    "aria-activedescendant": current < 0 ? null : `node-${current}`,
    "tabindex": 0,
    "onkeydown": onStageKey,
    "drawn": (/** @type {Element} */ panel) => isNewSelection() && scrollTo(panel, panel.querySelector(".current")),
  };
  return [
    h("ul", props, pipeline.nodes.map((node, number) => {
      const around = blocksAround(node, pipeline);
      return h("li", {
        "key": node.name,
        "id": `node-${number}`,
        "role": "option",
        "class": number === current ? "current" : null,
        "data-node": node.name,
        "aria-selected": selection.nodes.includes(node.name),
        "style": { "--depth": around.length },
        "onclick": (/** @type {MouseEvent} */ event) => pick(node.name, event),
      }, row(node, around, entering.get(node.name) ?? [], leaving.get(node.name) ?? []));
    })),
    h("p", { class: "key-hints" }, KEYS.map(([keys, text]) => h("span", {}, h("kbd", {}, keys), " ", text))),
  ];
}

/** @type {(node: Node, around: string[], entering: Wire[], leaving: Wire[]) => Child} */
function row(node, around, entering, leaving) {
  const tried = statusOf(node.name);
  /** @type {(port: string, verb: string, other: string, kind?: string) => Child} */
  const line = (port, verb, other, kind) =>
    h("p", { class: kind }, h("code", {}, port), " ", h("span", { class: "faint" }, verb), " ", h("code", {}, other));
  return [
    h("div", { class: "row" },
      tile(node.kind), h("b", {}, node.title), h("span", { class: "faint" }, node.summary),
      around.length > 0 && h("span", { class: "tag" }, `in ${around.at(-1)}`),
      h("span", { class: "last" }, tried && h("span", { class: "faint" }, tried.text), mark(node.name))),
    h("div", { class: "wire-lines" },
      entering.map((wire) => line(wire.input, "comes from", `${wire.source}.${wire.port}`)),
      node.inputs.map((port) =>
        port.is_computed && line(port.name, "is", port.value ?? "")),
      leaving.map((wire) => line(wire.port, "goes to", `${wire.target}.${wire.input}`, "leaving")),
      problemsOf(node.name).map((each) =>
        h("p", { "class": "hint", "data-status": TONES[each.severity] }, withCode(sentence(each.message))))),
  ];
}

/**
 * The titles of the frames around a node, from the outside in.
 * @type {(node: Node, pipeline: Pipeline) => string[]}
 */
function blocksAround(node, { frames, blocks }) {
  const titles = [];
  for (let at = node.frame; at !== null; at = frames[at].outer) {
    const { kind, block, node: owner } = frames[at];
    if (kind !== "if" && owner !== node.name) titles.unshift(block === null ? owner ?? "" : blocks[block]);
  }
  return titles;
}
