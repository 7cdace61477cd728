// What is selected: its problems, its ports, and the commands that apply to it.
import { button, faint, prose } from "../../../server/page/ui/components.js";
import { h } from "../../../server/page/ui/dom.js";
import { icon } from "../../../server/page/ui/icons.js";
import { COMMANDS, setArgument } from "../commands.js";
import { attempt, isEditable, nodeNamed, rewire, wireKey } from "../model/file.js";
import { selection } from "../model/selection.js";
import { statusOf } from "../model/trial.js";
import { commandButton, problemRow, problemsOf } from "../ui/parts.js";
import { tile } from "../ui/symbols.js";

/** @import { Child } from "../../../server/page/ui/dom.js" */
/** @import { Node, Pipeline, Port, Wire } from "../model/view.d.ts" */

/** @param {Pipeline} pipeline */
export function details(pipeline) {
  const { nodes, wire, block } = selection, node = nodes.length === 1 ? nodeNamed(nodes[0]) : undefined;
  const commands = COMMANDS.filter((each) => each.applies());
  return h("section", { "class": "details", "aria-label": "Selection" },
    node ? ofNode(node, pipeline.wires)
      : wire ? title("connect", "Wire", wireKey(wire))
        : nodes.length ? title("duplicate", `${nodes.length} nodes`, nodes.join(", "))
          : block !== null ? title("parallel", pipeline.blocks[block], "Its nodes run side by side.")
            : ofPipeline(pipeline),
    commands.length > 0 && h("div", { "class": "commands", "role": "group", "aria-label": "Commands" },
      commands.map((each) => commandButton(each, "key", "quiet"))));
}

/** @type {(kind: string, name: string, below: Child) => Child} */
function title(kind, name, below) {
  return h("header", {}, tile(kind), h("div", {}, h("h2", {}, name), faint(below)));
}

/** @param {Pipeline} pipeline */
function ofPipeline({ name, nodes }) {
  return [
    title("call", name, `a pipeline of ${nodes.length - 2} ${nodes.length === 3 ? "node" : "nodes"}`),
    prose(nodes[0].note),
    h("p", { class: "hint" }, "Select a node to change it. Hold Shift to select several."),
  ];
}

/** @type {(node: Node, wires: Wire[]) => Child} */
function ofNode(node, wires) {
  const problems = problemsOf(node.name), tried = statusOf(node.name);
  const inputs = node.inputs.map((port) =>
    input(node, port, wires.filter((x) => x.target === node.name && x.input === port.name)));
  const outputs = node.outputs.map((port) =>
    output(port, wires.filter((x) => x.source === node.name && x.port === port.name)));
  return [
    title(node.kind, node.title, node.summary),
    prose(node.note),
    tried && h("p", { "class": "tried", "data-status": tried.status },
      icon(tried.status), tried.text, tried.error && `: ${tried.error}`),
    problems.length > 0 && h("ul", {}, problems.map((each) => problemRow(each))),
    [["Inputs", inputs], ["Outputs", outputs]].map(([name, rows]) => [rows].flat().some(Boolean)
      && h("dl", { "class": "ports", "aria-label": name }, h("h3", {}, name), rows)),
  ];
}

/** @type {(node: Node, port: Port, wires: Wire[]) => Child} */
function input(node, port, wires) {
  if (!port.takes_expression && port.is_minor && !wires.length) return null;
  const unset = wires.length ? "=" : port.default ? `${port.default} (default)` : "Set a value…";
  // An argument that only names a node is shown as its wire.
  const value = port.is_computed || !wires.length ? port.value : "";
  const props = {
    "class": value ? "value" : "value unset",
    "aria-label": `Set ${port.name}`,
    "title": "Write an expression",
    "aria-disabled": !isEditable(),
  };
  return portRow(port,
    !port.is_computed && wires.map((wire) => chip(wire, `${wire.source}.${wire.port}`)),
    port.takes_expression && button(value || unset, () => isEditable() && setArgument(node.name, port.name), props),
    !port.takes_expression && !wires.length && faint("not connected"));
}

/** @type {(port: Port, wires: Wire[]) => Child} */
function output(port, wires) {
  if (port.is_minor && !wires.length) return null;
  const chips = wires.map((wire) => chip(wire, `${wire.target}.${wire.input}`));
  return portRow(port, chips.length ? chips : faint("not connected"));
}

/** @type {(port: Port, ...content: Child[]) => Child} */
function portRow({ name, type }, ...content) {
  return h("div", { key: name }, h("dt", {}, h("b", {}, name), " ", h("code", {}, type)), h("dd", {}, content));
}

/** @type {(wire: Wire, text: string) => Child} */
function chip(wire, text) {
  const cut = () => attempt(() => rewire("Disconnect", wire));
  return h("span", { class: "chip" }, h("code", {}, text),
    isEditable() && button(icon("close"), cut, { "class": "quiet", "aria-label": `Disconnect ${wireKey(wire)}` }));
}
