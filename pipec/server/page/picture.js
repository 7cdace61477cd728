// A pipeline's picture. Pan, zoom and selection come from the pictures' viewer.js, which defines `attachViewer`.
import { h } from "./dom.js";
import { MARKS } from "./words.js";

/** Puts the picture in `parent`, or the reason that there is none. */
export function drawPicture(parent, { svg, why_not }) {
  if (!svg) {
    parent.replaceChildren(h("p", { class: "notice" }, `There is no picture: ${why_not}`));
    return { select() {}, mark() {} };
  }
  const root = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  const zooms = [["in", "+", "Zoom in"], ["out", "−", "Zoom out"], ["fit", "Fit", "Fit"]];
  const figure = h("figure", { class: "viewer" },
    h("div", { class: "tools" }, zooms.map(([zoom, text, label]) =>
      [h("button", { type: "button", "data-zoom": zoom, "aria-label": label }, text), " "])),
    h("div", { class: "canvas", tabindex: 0, role: "group", "aria-label": "Picture" }, root),
    h("pre", { class: "tip", "aria-live": "polite" }),
    h("figcaption", {}, "Drag or use the arrow keys to pan. + and − zoom. Click, or Tab and Enter, selects a node."));
  parent.replaceChildren(figure);
  const viewer = attachViewer(figure);
  const nodes = new Map([...root.querySelectorAll("[data-node]")].map((node) => [node.dataset.node, node]));
  // All are measured before any is changed, so that the browser lays the picture out once.
  const corners = new Map([...nodes.values()].map((node) => [node, node.getBBox()]));

  function mark(countsByNode) {
    const counted = new Map(Object.entries(countsByNode));
    for (const [key, node] of nodes) {
      if (/(^|\/)(input|output)$/.test(key)) continue;
      const counts = counted.get(withoutEnd(key)) ?? { pending: 1 };
      const statuses = Object.keys(MARKS).filter((status) => counts[status]), [first] = statuses;
      const label = `${key}: ${statuses.map((status) => `${counts[status]} ${status}`).join(", ")}`;
      if (node.getAttribute("aria-label") === label) continue;
      node.setAttribute("aria-label", label);
      node.dataset.status = first;
      const hasSeveral = statuses.length > 1 || counts[first] > 1;
      (node.querySelector(".mark") ?? addMark(node, corners.get(node))).textContent = MARKS[first] + (hasSeveral ? counts[first] : "");
    }
  }
  return { select: (key) => viewer.select(nodes.get(key) ?? null), mark };
}

/** A loop has a second box, where its passes end. */
export function withoutEnd(key) {
  return key.replace(/\[end\]$/, "");
}

function addMark(node, { x, y, width }) {
  const mark = document.createElementNS(node.namespaceURI, "text");
  for (const [name, value] of Object.entries({ class: "mark", x: x + width, y: y + 2 })) mark.setAttribute(name, value);
  return node.appendChild(mark);
}
