// A step's id is its path, as in `Outer/Each[2]/Charge`. Its node's key in the picture is `Callee/Charge`.

/** @import { Flow, Graph, Node } from "../model/replies.js" */
/** @typedef {{ key: string, flow: Flow, node: Node }} Place */

/** @type {WeakMap<Flow, Map<string, Node>>} */
const nodesById = new WeakMap();

/** @type {(graph: Graph, step: string) => Place | null} */
export function placeOf(graph, step) {
  let callee = "", place = null;
  for (const name of step.replace(/\[[^\]]*\]/g, "").split("/")) {
    /** @type {Flow | undefined} */
    const flow = callee ? graph.pipelines?.[callee] : graph;
    if (flow && !nodesById.has(flow)) nodesById.set(flow, new Map(flow.nodes.map((each) => [each.id, each])));
    const node = flow && nodesById.get(flow)?.get(name);
    if (!node) return null;
    place = { key: callee ? `${callee}/${name}` : name, flow, node };
    callee = node.pipeline ?? callee;
  }
  return place;
}

/** @param {Node} node */
export const isLoop = (node) => ["map", "filter", "foreach", "while", "for"].includes(node.type);

/**
 * The loops, passes and calls that a step is inside.
 * @param {string} step
 */
export const around = (step) => [...step.matchAll(/[/[]/g)].map(({ index }) => step.slice(0, index));

/**
 * The pass of `loop` that a step is in.
 * @type {(step: string, loop: string) => string | undefined}
 */
export const passAround = (step, loop) => around(step).find((each) => each.startsWith(`${loop}[`));
