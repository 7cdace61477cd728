// A pipeline's picture. Panning, zooming and selecting are the same as in a saved page or report.
import { attachViewer } from "../pictures/viewer.js";
import { h } from "./dom.js";

/** @typedef {Record<string, Record<string, number>>} Counts How many steps of each node have each status. */

/** A node that has several steps takes the first of these that any has. */
const MARKS = {
  failed: "✗", running: "▶", waiting: "◷", interrupted: "■", cancelled: "■", completed: "✓", pending: "○", skipped: "↷",
};
const ZOOMS = [["in", "+", "Zoom in"], ["out", "−", "Zoom out"], ["fit", "Fit", "Fit"]];

/** @type {WeakMap<Element, { select: (node: string | null) => void, selected?: string | null, counts?: Counts }>} */
const viewers = new WeakMap();

/**
 * @param {string} svg
 * @param {{ counts?: Counts, selected?: string | null, onselect?: (node: string | null) => void }} state
 */
export function picture(svg, { counts, selected, onselect } = {}) {
  /** @param {HTMLElement} figure */
  function drawn(figure) {
    let viewer = viewers.get(figure);
    if (!viewer) {
      figure.querySelector(".canvas")?.append(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
      viewers.set(figure, viewer = attachViewer(figure, onselect));
    }
    if (selected !== viewer.selected) viewer.select(selected ?? null);
    if (counts && counts !== viewer.counts) mark(figure, counts);
    Object.assign(viewer, { selected, counts });
  }
  return h("figure", { key: svg, class: "viewer", drawn },
    h("div", { class: "tools" }, ZOOMS.map(([zoom, text, label]) =>
      h("button", { "type": "button", "data-zoom": zoom, "aria-label": label }, text))),
    h("div", { "class": "canvas", "tabindex": 0, "role": "group", "aria-label": "Picture" }),
    !onselect && h("pre", { "class": "tip", "aria-live": "polite" }),
    h("figcaption", {}, "Drag or use the arrow keys to pan. + and − zoom. Click, or Tab and Enter, selects a node."));
}

/**
 * A loop has a second box, where its passes end.
 * @param {string} node
 */
export const withoutEnd = (node) => node.replace(/\[end\]$/, "");

/** @type {(figure: HTMLElement, counts: Counts) => void} */
function mark(figure, counts) {
  const nodes = /** @type {SVGGElement[]} */ ([...figure.querySelectorAll("[data-node]")])
    .filter((node) => !/(^|\/)(input|output)$/.test(node.dataset.node ?? ""));
  // All are measured before any is changed, so that the browser lays the picture out once.
  const corners = nodes.map((node) => node.querySelector(".mark") ? null : node.getBBox());
  nodes.forEach((node, index) => {
    const key = withoutEnd(node.dataset.node ?? ""), own = Object.hasOwn(counts, key) ? counts[key] : { pending: 1 };
    const had = Object.entries(MARKS).filter(([status]) => own[status]), [[first, sign]] = had;
    const corner = corners[index], text = corner ? addMark(node, corner) : node.querySelector(".mark");
    node.ariaLabel = `${key}: ${had.map(([status]) => `${own[status]} ${status}`).join(", ")}`;
    node.dataset.status = first;
    text?.replaceChildren(sign + (had.length > 1 || own[first] > 1 ? own[first] : ""));
  });
}

/** @type {(node: SVGGElement, corner: DOMRect) => Element} */
function addMark(node, { x, y, width }) {
  const text = document.createElementNS(node.namespaceURI, "text");
  for (const [name, value] of Object.entries({ class: "mark", x: x + width, y: y + 2 })) text.setAttribute(name, `${value}`);
  return node.appendChild(text);
}
