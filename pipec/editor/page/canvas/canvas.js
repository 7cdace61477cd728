// The pipeline as a picture: frames at the back, then wires, then the nodes' cards with their ports.
import { button, empty } from "../../../server/page/ui/components.js";
import { h } from "../../../server/page/ui/dom.js";
import { withCode } from "../../../server/page/ui/format.js";
import { icon } from "../../../server/page/ui/icons.js";
import { setArgument } from "../commands.js";
import { currentNode, onStageKey } from "../keyboard.js";
import { attempt, isEditable, rewire, sentence, wireKey } from "../model/file.js";
import { pick, select, selection } from "../model/selection.js";
import { statusOf } from "../model/trial.js";
import { carried } from "../panels/palette.js";
import { STAGE_ID, TONES, mark, onceForEachSelection, problemsOf } from "../ui/parts.js";
import { symbol, tile } from "../ui/symbols.js";
import { cancelWire, carryOver, gesture, isLit, startCarrying, startPanning, startWire } from "./gestures.js";
import { attach, fit, onwheel, reveal, zoom } from "./viewport.js";

/** @import { Child } from "../../../server/page/ui/dom.js" */
/** @import { Card, Frame, Node, Pipeline, Socket, View, Wire } from "../model/view.d.ts" */

const isNewSelection = onceForEachSelection();

/** @type {(view: View, pipeline: Pipeline) => Child} */
export function canvas({ layout, no_layout }, pipeline) {
  if (!layout) return empty("warning", "There is no picture", sentence(no_layout ?? ""));
  const nodes = new Map(pipeline.nodes.map((node) => [node.name, node]));
  const connected = new Set(pipeline.wires.flatMap((wire) =>
    [`out ${wire.source}.${wire.port}`, `in ${wire.target}.${wire.input}`]));
  /** @param {HTMLElement} element */
  const drawn = (element) => {
    attach(element, layout, pipeline.name);
    if (isNewSelection()) reveal(element.querySelector(".card-node.current"));
  };
  const props = {
    "id": STAGE_ID,
    "class": gesture.wire?.fitting ? "canvas wiring" : "canvas",
    "role": "application",
    "aria-label": "Canvas",
    "tabindex": 0,
    "data-block": 0,
    "onpointerdown": startPanning,
    "onclick": onClick(() => select([])),
    ondragover, ondrop, onkeydown, onwheel, drawn,
  };
  return [
    h("div", props, h("div", { class: "picture" },
      pipeline.frames.map((each, number) => frame(each, layout.frames[number])),
      h("svg", { class: "wires", width: layout.width, height: layout.height },
        pipeline.wires.map((each, number) => wire(each, layout.paths[number])),
        gesture.wire && h("path", { class: "wire drawing" })),
      layout.cards.map((each) => card(each, /** @type {Node} */ (nodes.get(each.node)), connected)),
      selection.wire && isEditable() && cutter(selection.wire))),
    h("p", { class: "advice" }, advice(pipeline)),
    h("div", { class: "zoom" },
      button(symbol("less"), () => zoom(-1), { "aria-label": "Zoom out" }),
      button(symbol("add"), () => zoom(1), { "aria-label": "Zoom in" }),
      button(symbol("fit"), () => fit(), { "aria-label": "Show all" })),
  ];
}

/** @param {Pipeline} pipeline */
function advice({ nodes, wires }) {
  if (!isEditable()) return null;
  const start = gesture.wire;
  if (start?.fitting?.length === 0) return withCode(`No port fits \`${start.node}.${start.port}\`.`);
  if (start) return "Drop the wire on a port that is lit, or click one. Esc cancels.";
  if (nodes.length <= 2) return "Add a first node from the palette.";
  return wires.length === 0 && "Drag from a port below one node to a port above another.";
}

/** @param {KeyboardEvent} event */
function onkeydown(event) {
  const steps = event.ctrlKey || event.metaKey ? 0 : { "+": 1, "=": 1, "-": -1 }[event.key];
  if (event.key === "Escape" && gesture.wire) cancelWire();
  else if (steps) zoom(steps);
  else onStageKey(event);
}

/** @param {DragEvent} event */
function ondragover(event) {
  if (!carried.entry) return;
  event.preventDefault();
  carryOver(event);
}

/** @param {DragEvent} event */
function ondrop(event) {
  const { entry } = carried, into = gesture.over ?? 0;
  event.preventDefault();
  if (entry) attempt(() => entry.add(into));
}

/** @type {(act: (event: MouseEvent) => void) => (event: MouseEvent) => void} */
const onClick = (act) => (event) => {
  event.stopPropagation();
  if (gesture.hasDragged) return;
  if (gesture.wire) cancelWire();
  else act(event);
};

/** @type {(frame: Frame, place: number[]) => Child} */
function frame({ kind, title, node, block }, [left, top, width, height]) {
  const isChosen = block !== null && kind !== "if" && block === (gesture.over ?? selection.block);
  const props = {
    "class": `frame frame-${kind}${isChosen ? " chosen" : ""}`,
    "data-block": kind === "if" ? null : block,
    "style": { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` },
    "onclick": onClick(() => select(node ? [node] : [], { block })),
  };
  return h("div", props, title && h("span", { title }, title));
}

/** @type {(wire: Wire, path: string) => Child} */
function wire(each, d) {
  const key = wireKey(each), isChosen = selection.wire && wireKey(selection.wire) === key;
  const isNear = selection.nodes.includes(each.source) || selection.nodes.includes(each.target);
  const kind = `wire ${each.stroke}${isChosen ? " chosen" : isNear ? " near" : ""}`;
  const onclick = onClick(() => select([], { wire: each }));
  return [
    h("path", { key, class: kind, d }),
    h("path", { "key": `grip ${key}`, "class": "grip", "data-wire": key, d, onclick }),
  ];
}

/** @param {import("../model/view.d.ts").Ends} chosen */
function cutter(chosen) {
  /** @param {HTMLElement} element */
  const drawn = (element) => {
    const path = /** @type {SVGPathElement | null} */ (document.querySelector(".wire.chosen"));
    const middle = path?.getPointAtLength(path.getTotalLength() / 2);
    Object.assign(element.style, { left: `${middle?.x}px`, top: `${middle?.y}px` });
  };
  const cut = onClick(() => attempt(() => rewire("Disconnect", chosen)));
  return button(icon("close"), cut, { "class": "cutter", "aria-label": "Remove the wire", drawn });
}

/** @type {(card: Card, node: Node, connected: Set<string>) => Child} */
function card({ part, inputs, outputs, left, top, width }, node, connected) {
  const { name } = node, [worst] = problemsOf(name), isHead = part === "head";
  const states = [selection.nodes.includes(name) && "selected", isHead && name === currentNode() && "current"];
  const props = {
    "key": `${part} ${name}`,
    "class": ["card-node", ...states].filter(Boolean).join(" "),
    "data-node": name,
    "data-status": statusOf(name)?.status ?? (worst && worst.severity !== "info" && TONES[worst.severity]),
    "style": { left: `${left}px`, top: `${top}px`, width: `${width}px` },
    "onpointerdown": (/** @type {any} */ event) => startCarrying(event, name),
    "onclick": onClick((event) => pick(name, event)),
  };
  return h("div", props,
    h("div", { class: "face", title: node.note || null },
      tile(node.kind),
      h("span", { class: "titles" }, h("b", {}, node.title), h("span", {}, isHead ? node.summary : "end of each pass")),
      isHead && (mark(name) || (node.note && !["input", "output"].includes(name) && symbol("note")))),
    inputs.map((each) => socket(each, name, false, connected)),
    outputs.map((each) => socket(each, name, true, connected)));
}

/** @type {(socket: Socket, node: string, isOutput: boolean, connected: Set<string>) => Child} */
function socket({ port, label, left, width }, node, isOutput, connected) {
  const side = isOutput ? "out" : "in", end = { node, port: port.name, isOutput }, start = gesture.wire;
  const states = {
    minor: port.is_minor,
    missing: port.is_missing,
    connected: connected.has(`${side} ${node}.${port.name}`) || port.value,
    start: start?.node === node && start.port === port.name && start.isOutput === isOutput,
    lit: isLit(end) && start?.isOutput !== isOutput,
  };
  const props = {
    "key": `${side} ${port.name}`,
    "class": ["socket", side, ...Object.entries(states).flatMap(([name, holds]) => holds ? [name] : [])].join(" "),
    "data-port": port.name,
    "title": `${port.name}${port.type && `: ${port.type}`}${port.value ? ` = ${port.value}` : ""}`,
    "style": { left: `${left}px`, width: `${width}px` },
    "onpointerdown": (/** @type {PointerEvent} */ event) => startWire(event, end),
    "onclick": (/** @type {MouseEvent} */ event) => event.stopPropagation(),
    "ondblclick": () => port.takes_expression && isEditable() && setArgument(node, port.name),
  };
  return h("span", props, label);
}
