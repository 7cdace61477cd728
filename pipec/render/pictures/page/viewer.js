"use strict";

// Pan, zoom and selection for the markup of viewer.html.j2.
// The figure gets a "nodeselect" event, whose detail is the selected `data-node`, or null.
function attachViewer(figure) {
  const ZOOM_STEP = 1.3, PAN_PIXELS = 60, DRAG_PIXELS = 4, FITTED_SCALE = 1.2, LARGEST_SCALE = 6;
  const READABLE_SCALE = 0.8, TALLEST_UNSHRUNK = 1500;
  const canvas = figure.querySelector(".canvas"), svg = canvas.querySelector("svg");
  const { width, height } = svg.viewBox.baseVal;
  // The point of the picture that is in the middle of the canvas, and the pixels to one of its units.
  let x, y, scale;
  let selected = null, drag = null, isFitted = true;

  const fittingScale = () => Math.min(canvas.clientWidth / width, canvas.clientHeight / height, FITTED_SCALE);

  function draw() {
    if (!canvas.isConnected) return;
    const across = canvas.clientWidth / scale, down = canvas.clientHeight / scale;
    svg.setAttribute("viewBox", `${x - across / 2} ${y - down / 2} ${across} ${down}`);
  }

  function fit() {
    [x, y, scale, isFitted] = [width / 2, height / 2, fittingScale(), true];
    draw();
  }

  function pan(right, down) {
    isFitted = false;
    x += right / scale;
    y += down / scale;
    draw();
  }

  // The point that is `right` and `down` pixels from the middle stays where it is.
  function zoom(factor, right = 0, down = 0) {
    pan(right, down);
    scale = Math.min(Math.max(scale * factor, fittingScale() / 2), LARGEST_SCALE);
    pan(-right, -down);
  }

  function fromMiddle(left, top) {
    const frame = canvas.getBoundingClientRect();
    return [left - frame.left - frame.width / 2, top - frame.top - frame.height / 2];
  }

  function reveal(node) {
    const box = node.getBoundingClientRect(), frame = canvas.getBoundingClientRect();
    const isInside = box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
    if (isInside && scale >= READABLE_SCALE * 0.9) return;
    pan(...fromMiddle(box.left + box.width / 2, box.top + box.height / 2));
    zoom(Math.max(1 / scale, 1));
  }

  function select(node) {
    selected?.setAttribute("aria-pressed", "false");
    selected = node;
    node?.setAttribute("aria-pressed", "true");
    const id = node?.dataset.node ?? null;
    for (const edge of svg.querySelectorAll(".edge")) {
      edge.classList.toggle("aside", id !== null && edge.dataset.from !== id && edge.dataset.to !== id);
    }
    figure.querySelector(".tip").textContent = node?.querySelector("title").textContent ?? "";
    figure.dispatchEvent(new CustomEvent("nodeselect", { detail: id, bubbles: true }));
  }

  const zooms = { in: () => zoom(ZOOM_STEP), out: () => zoom(1 / ZOOM_STEP), fit };
  const keys = {
    "ArrowLeft": () => pan(-PAN_PIXELS, 0),
    "ArrowRight": () => pan(PAN_PIXELS, 0),
    "ArrowUp": () => pan(0, -PAN_PIXELS),
    "ArrowDown": () => pan(0, PAN_PIXELS),
    "+": zooms.in,
    "=": zooms.in,
    "-": zooms.out,
    "0": fit,
    "Enter": select,
    " ": select,
    "Escape": () => { select(null); canvas.focus(); },
  };

  for (const node of svg.querySelectorAll("[data-node]")) {
    node.setAttribute("tabindex", "0");
    node.setAttribute("role", "button");
    node.setAttribute("aria-pressed", "false");
  }
  for (const button of figure.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", zooms[button.dataset.zoom]);
  }
  canvas.addEventListener("focusin", ({ target }) => {
    if (target.matches("[data-node]:focus-visible")) reveal(target);
  });
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event.target.closest("[data-node]"));
  });
  // The wheel alone scrolls the page. A pinch on a touchpad arrives with `ctrlKey`.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 30)), ...fromMiddle(event.clientX, event.clientY));
  }, { passive: false });
  canvas.addEventListener("pointerdown", (event) => {
    drag = { left: event.clientX, top: event.clientY, hasMoved: false };
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag || event.buttons !== 1) return;
    const right = drag.left - event.clientX, down = drag.top - event.clientY;
    if (!drag.hasMoved && Math.hypot(right, down) < DRAG_PIXELS) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { left: event.clientX, top: event.clientY, hasMoved: true };
    pan(right, down);
  });
  canvas.addEventListener("click", (event) => {
    if (!drag?.hasMoved) select(event.target.closest("[data-node]"));
    drag = null;
  });
  // A picture that is only a little too tall for the window gets the room that it needs to be read.
  if (height <= TALLEST_UNSHRUNK) canvas.style.minHeight = `${height * READABLE_SCALE}px`;
  canvas.style.maxHeight = `${Math.max(height * FITTED_SCALE, 240)}px`;
  new ResizeObserver(() => isFitted ? fit() : draw()).observe(canvas);
  fit();
  return { select, fit };
}

const viewers = [...document.querySelectorAll(".viewer")].map(attachViewer);
