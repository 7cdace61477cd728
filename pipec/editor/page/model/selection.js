// What the user has selected: nodes, a block, or a wire. The canvas and the list share it.
import { redraw } from "../../../server/page/ui/dom.js";

/** @import { Ends, Pipeline } from "./view.d.ts" */

export const selection = {
  /** @type {string[]} The last is the one that the keyboard is on. */
  nodes: [],
  /** @type {number | null} A block whose frame was clicked. */
  block: null,
  /** @type {Ends | null} */
  wire: null,
  /** Counts the changes, so that each panel can scroll to a new selection once. */
  changes: 0,
};

/** @type {(nodes: string[], others?: { block?: number | null, wire?: Ends | null }) => void} */
export function select(nodes, { block = null, wire = null } = {}) {
  Object.assign(selection, { nodes, block, wire, changes: selection.changes + 1 });
  redraw();
}

/**
 * With Shift, Ctrl or Cmd held, a click adds a node to the selection or takes it out.
 * @type {(name: string, event: MouseEvent) => void}
 */
export function pick(name, event) {
  const others = selection.nodes.filter((each) => each !== name);
  if (!(event.shiftKey || event.ctrlKey || event.metaKey)) select([name]);
  else select(others.length < selection.nodes.length ? others : [...others, name]);
}

/**
 * If the selected nodes have gone, the one before them is selected, so the keyboard keeps its place.
 * @type {(before: Pipeline | null, after: Pipeline | null) => void}
 */
export function keepSelection(before, after) {
  const names = new Set(after?.name === before?.name ? after?.nodes.map((node) => node.name) : []);
  const old = before?.nodes.map((node) => node.name) ?? [], kept = selection.nodes.filter((name) => names.has(name));
  const previous = old.slice(0, Math.max(old.indexOf(selection.nodes[0]), 0)).findLast((name) => names.has(name));
  selection.nodes = kept.length || !previous ? kept : [previous];
  selection.wire = null;
  if (String(before?.blocks) !== String(after?.blocks)) selection.block = null;
}
