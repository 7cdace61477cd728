// Which part of the picture is on show. Moving it changes one transform, and draws nothing anew.

/** @import { Layout } from "../model/view.d.ts" */

const MARGIN = 28, ZOOM_STEP = 1.25;
const SMALLEST = 0.15, SMALLEST_FITTED = 0.6, LARGEST_FITTED = 1.1, LARGEST = 2.5;

// The picture follows the size of the canvas until the user moves it.
const view = { left: 0, top: 0, scale: 1, isFitted: true, pipeline: "" };
/** @type {HTMLElement | null} */
let canvas = null;
let size = { width: 1, height: 1 };
const resizing = new ResizeObserver(() => view.isFitted && fit(SMALLEST_FITTED));

/** @type {(element: HTMLElement, layout: Layout, pipeline: string) => void} */
export function attach(element, { width, height }, pipeline) {
  const isNew = element !== canvas || pipeline !== view.pipeline;
  if (element !== canvas) {
    resizing.disconnect();
    resizing.observe(canvas = element);
  }
  if (pipeline !== view.pipeline) Object.assign(view, { pipeline, isFitted: true });
  if (!isNew && width === size.width && height === size.height) return;
  size = { width, height };
  if (view.isFitted) fit(SMALLEST_FITTED);
  else pan(0, 0);
}

/** Of a picture that would be too small to read, the top is shown. */
export function fit(smallest = SMALLEST) {
  if (!canvas) return;
  const across = canvas.clientWidth, down = canvas.clientHeight;
  const fitting = Math.min((across - 2 * MARGIN) / size.width, (down - 2 * MARGIN) / size.height, LARGEST_FITTED);
  const scale = Math.max(fitting, smallest);
  const left = (across - size.width * scale) / 2, top = Math.max((down - size.height * scale) / 2, MARGIN);
  Object.assign(view, { scale, left, top });
  pan(0, 0);
  view.isFitted = true;
}

/** @type {(right: number, down: number) => void} */
export function pan(right, down) {
  Object.assign(view, { left: view.left + right, top: view.top + down, isFitted: false });
  const picture = /** @type {HTMLElement | null | undefined} */ (canvas?.querySelector(".picture"));
  picture?.style.setProperty("transform", `translate(${view.left}px, ${view.top}px) scale(${view.scale})`);
}

/**
 * The point under the pointer, or else the middle, stays where it is.
 * @type {(steps: number, pointer?: MouseEvent) => void}
 */
export function zoom(steps, pointer) {
  const frame = canvas?.getBoundingClientRect() ?? new DOMRect();
  const { x, y } = inPicture(pointer ?? middleOf(frame));
  const before = view.scale;
  view.scale = Math.min(Math.max(before * ZOOM_STEP ** steps, SMALLEST), LARGEST);
  pan(x * (before - view.scale), y * (before - view.scale));
}

/** @param {DOMRect} box */
export const middleOf = (box) => ({ clientX: box.left + box.width / 2, clientY: box.top + box.height / 2 });

/** @param {{ clientX: number, clientY: number }} point */
export function inPicture({ clientX, clientY }) {
  const frame = canvas?.getBoundingClientRect() ?? new DOMRect();
  return { x: (clientX - frame.left - view.left) / view.scale, y: (clientY - frame.top - view.top) / view.scale };
}

/**
 * Pans as little as it takes to show all of an element.
 * @param {Element | null} element
 */
export function reveal(element) {
  if (!canvas || !element) return;
  const outer = canvas.getBoundingClientRect(), inner = element.getBoundingClientRect();
  /** @type {(before: number, beyond: number) => number} */
  const shift = (before, beyond) => before > 0 ? before + MARGIN : beyond > 0 ? -beyond - MARGIN : 0;
  const right = shift(outer.left - inner.left, inner.right - outer.right);
  const down = shift(outer.top - inner.top, inner.bottom - outer.bottom);
  if (right || down) pan(right, down);
}

/**
 * A pinch on a touchpad arrives with `ctrlKey`.
 * @param {WheelEvent} event
 */
export function onwheel(event) {
  event.preventDefault();
  if (event.ctrlKey || event.metaKey) zoom(Math.max(-1, Math.min(1, -event.deltaY / 40)), event);
  else pan(-event.deltaX, -event.deltaY);
}
