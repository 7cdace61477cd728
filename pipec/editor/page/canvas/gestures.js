// What the pointer does on the canvas: pan, draw a wire, and carry nodes into a block. The window follows each drag,
// since capturing the pointer on the canvas would swallow the clicks on its nodes.
import { redraw } from "../../../server/page/ui/dom.js";
import { chooseWire, setSignature } from "../commands.js";
import { attempt, edit, file, isEditable, nodeNamed, rewire, wiresThatFit } from "../model/file.js";
import { select, selection } from "../model/selection.js";
import { inPicture, middleOf, pan } from "./viewport.js";

/** @import { Ends, Wire } from "../model/view.d.ts" */
/** @typedef {{ node: string, port: string, isOutput: boolean }} End */
/** @typedef {End & { fitting: Wire[] | null, asked: Promise<Wire[]>, version?: string }} Drawing */

const DRAG_PIXELS = 4;

export const gesture = {
  /** @type {Drawing | null} The start of the wire that is being drawn. */
  wire: null,
  /** @type {number | null} The block that what is carried would go into. */
  over: null,
  /** Whether the click that comes next only ends a drag. */
  hasDragged: false,
};

/** @type {(end: End) => boolean} */
export const isLit = (end) => Boolean(gesture.wire?.fitting?.some((wire) => hasEnd(wire, end)));

/** @param {PointerEvent} event */
export function startPanning(event) {
  drag(event, (now, before) => pan(now.clientX - before.clientX, now.clientY - before.clientY));
}

/**
 * A wire is dragged to its other end, or else that end is clicked next.
 * @type {(event: PointerEvent, start: End) => void}
 */
export function startWire(event, start) {
  event.stopPropagation();
  if (gesture.wire) return finishWire(event);
  if (!isEditable() || event.button) return;
  const asked = wiresThatFit(start.node).then((all) => all.filter((each) => hasEnd(each, start)), () => []);
  /** @type {Drawing} */
  const wire = gesture.wire = { ...start, asked, fitting: null, version: file.view?.version };
  asked.then((fitting) => {
    wire.fitting = fitting;
    redraw();
  });
  addEventListener("pointermove", drawWire);
  drag(event, () => {}, finishWire);
  redraw();
}

export function cancelWire() {
  gesture.wire = null;
  removeEventListener("pointermove", drawWire);
  redraw();
}

/** @type {(event: PointerEvent & { currentTarget: HTMLElement }, name: string) => void} */
export function startCarrying(event, name) {
  event.stopPropagation();
  if (gesture.wire) return finishWire(event);
  const card = event.currentTarget, from = inPicture(event), node = nodeNamed(name);
  // Positions are automatic, so with no block to go to, a drag moves the whole picture.
  const canMove = isEditable() && file.view?.pipeline?.blocks[1] && !["input", "output"].includes(name);
  if (!canMove) return startPanning(event);
  drag(event, (now) => {
    const to = inPicture(now);
    card.style.translate = `${to.x - from.x}px ${to.y - from.y}px`;
    carryOver(now);
  }, () => {
    const into = gesture.over, nodes = selection.nodes.includes(name) ? selection.nodes : [name];
    const isOwn = file.view?.pipeline?.frames.some((frame) => frame.block === into && frame.node === name);
    carryOver(null);
    select(nodes);
    if (into !== null && into !== node?.block && !isOwn) attempt(() => edit({ do: "Move", nodes, into }));
  }, () => card.style.removeProperty("translate"));
}

/**
 * Notes the innermost block under the pointer.
 * @param {MouseEvent | null} pointer
 */
export function carryOver(pointer) {
  const under = pointer ? document.elementsFromPoint(pointer.clientX, pointer.clientY) : [];
  const block = under.find((each) => each.matches("[data-block]"))?.getAttribute("data-block");
  const over = block ? Number(block) : null;
  if (over !== gesture.over) redraw();
  gesture.over = over;
}

/**
 * On a node's body, the wire goes to the one port that fits. If none does, the server says why.
 * @param {PointerEvent} event
 */
function finishWire(event) {
  const start = gesture.wire, under = document.elementFromPoint(event.clientX, event.clientY);
  const node = nodeNamed(under?.closest("[data-node]")?.getAttribute("data-node"));
  const socket = under?.closest("[data-port]");
  gesture.hasDragged = true;
  cancelWire();
  if (!start || !node || start.version !== file.view?.version) return;
  const isOutput = !start.isOutput;
  const port = socket?.matches(isOutput ? ".out" : ".in") && socket.getAttribute("data-port");
  if (node.name === start.node && !port) return;
  attempt(async () => {
    const all = (await start.asked).filter((wire) => (isOutput ? wire.source : wire.target) === node.name);
    const fitting = all.some((wire) => wire.type) ? all.filter((wire) => wire.type) : all;
    const end = { node: node.name, port: port || (isOutput ? node.outputs : node.inputs)[0]?.name || "" };
    const [from, to] = isOutput ? [end, start] : [start, end];
    const asDrawn = { source: from.node, port: from.port, target: to.node, input: to.port };
    const lacksPort = !port && !fitting.some((wire) => wire.type) && node.name === (isOutput ? "input" : "output");
    if (lacksPort) setSignature(`\`${node.name}\` has no port that fits. Declare one here, then draw the wire again.`);
    else if (port || !fitting.length) await rewire("Connect", asDrawn);
    else if (fitting.length === 1) await rewire("Connect", fitting[0]);
    else chooseWire("Which ports?", fitting, "Connect");
  });
}

/** @param {PointerEvent} event */
function drawWire(event) {
  const box = document.querySelector(".socket.start")?.getBoundingClientRect();
  if (!box) return;
  const from = inPicture(middleOf(box)), to = inPicture(event);
  const bend = gesture.wire?.isOutput ? 50 : -50;
  const path = `M${from.x},${from.y}C${from.x},${from.y + bend} ${to.x},${to.y - bend} ${to.x},${to.y}`;
  document.querySelector(".wire.drawing")?.setAttribute("d", path);
}

/** @type {(wire: Ends, end: End) => boolean} */
function hasEnd(wire, { node, port, isOutput }) {
  return isOutput ? wire.source === node && wire.port === port : wire.target === node && wire.input === port;
}

/**
 * `moved` and `dropped` are called only if the pointer goes further than a click would. `ended` is always called.
 * @param {PointerEvent} start
 * @param {(now: PointerEvent, before: PointerEvent) => void} moved
 * @param {(event: PointerEvent) => void} [dropped]
 * @param {() => void} [ended]
 */
function drag(start, moved, dropped, ended) {
  const listening = new AbortController(), options = { signal: listening.signal };
  let before = start;
  gesture.hasDragged = false;
  if (start.button > 1) return;
  addEventListener("pointermove", (now) => {
    gesture.hasDragged ||= Math.hypot(now.clientX - start.clientX, now.clientY - start.clientY) >= DRAG_PIXELS;
    if (!gesture.hasDragged || now.pointerId !== start.pointerId) return;
    moved(now, before);
    before = now;
  }, options);
  for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) {
    addEventListener(name, (event) => {
      listening.abort();
      if (gesture.hasDragged && name === "pointerup") dropped?.(event);
      ended?.();
    }, options);
  }
}
