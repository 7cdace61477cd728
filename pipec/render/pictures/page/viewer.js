// Pan, zoom and selection for the markup of viewer.html.j2.

const ZOOM_STEP = 1.3, PAN_PIXELS = 60, DRAG_PIXELS = 4, FITTED_SCALE = 1.2, LARGEST_SCALE = 6;
const READABLE_SCALE = 0.8, TALLEST_UNSHRUNK = 1500;

/**
 * `onselect` gets the `data-node` that the user selects, or null. The `select` that is given back does not call it.
 * @param {HTMLElement} figure
 * @param {(node: string | null) => void} [onselect]
 */
export function attachViewer(figure, onselect) {
  const canvas = /** @type {HTMLElement} */ (figure.querySelector(".canvas"));
  const svg = /** @type {SVGSVGElement} */ (canvas.querySelector("svg"));
  const nodes = new Map([...svg.querySelectorAll("[data-node]")].map((node) => [idOf(node), node]));
  const { width, height } = svg.viewBox.baseVal;
  // The point of the picture that is in the middle of the canvas, and the pixels to one of its units.
  let x = 0, y = 0, scale = 1, isFitted = true;
  /** @type {{ left: number, top: number, hasMoved: boolean } | null} */
  let drag = null;

  const fittingScale = () => Math.min(canvas.clientWidth / width, canvas.clientHeight / height, FITTED_SCALE);

  function draw() {
    if (!canvas.clientWidth) return;
    canvas.classList.toggle("zoomed", scale > fittingScale() * 1.01);
    const across = canvas.clientWidth / scale, down = canvas.clientHeight / scale;
    svg.setAttribute("viewBox", `${x - across / 2} ${y - down / 2} ${across} ${down}`);
  }

  function fit() {
    [x, y, scale, isFitted] = [width / 2, height / 2, fittingScale(), true];
    draw();
  }

  /** @type {(right: number, down: number) => void} */
  function pan(right, down) {
    isFitted = false;
    x += right / scale;
    y += down / scale;
    draw();
  }

  /**
   * The point that is `right` and `down` pixels from the middle stays where it is.
   * @param {number} factor
   */
  function zoom(factor, right = 0, down = 0) {
    pan(right, down);
    scale = Math.min(Math.max(scale * factor, fittingScale() / 2), LARGEST_SCALE);
    pan(-right, -down);
  }

  /** @type {(left: number, top: number) => [number, number]} */
  function fromMiddle(left, top) {
    const frame = canvas.getBoundingClientRect();
    return [left - frame.left - frame.width / 2, top - frame.top - frame.height / 2];
  }

  /** @param {Element} node */
  function reveal(node) {
    const box = node.getBoundingClientRect(), frame = canvas.getBoundingClientRect();
    const isAcross = box.left >= frame.left && box.right <= frame.right;
    if (isAcross && box.top >= frame.top && box.bottom <= frame.bottom && scale >= READABLE_SCALE * 0.9) return;
    pan(...fromMiddle(box.left + box.width / 2, box.top + box.height / 2));
    zoom(Math.max(1 / scale, 1));
  }

  /** @param {string | null} id */
  function select(id) {
    for (const [each, node] of nodes) node.setAttribute("aria-pressed", String(each === id));
    for (const edge of svg.querySelectorAll(".edge")) {
      const ends = [edge.getAttribute("data-from"), edge.getAttribute("data-to")];
      edge.classList.toggle("aside", id !== null && !ends.includes(id));
    }
    figure.querySelector(".tip")?.replaceChildren(nodes.get(id)?.querySelector("title")?.textContent ?? "");
  }

  /** @param {EventTarget | null} target */
  function choose(target) {
    const id = idOf(target);
    select(id);
    onselect?.(id);
  }

  /** @type {Record<string, () => void>} */
  const zooms = { in: () => zoom(ZOOM_STEP), out: () => zoom(1 / ZOOM_STEP), fit };
  /** @type {Record<string, (target: EventTarget | null) => void>} */
  const keys = {
    "ArrowLeft": () => pan(-PAN_PIXELS, 0),
    "ArrowRight": () => pan(PAN_PIXELS, 0),
    "ArrowUp": () => pan(0, -PAN_PIXELS),
    "ArrowDown": () => pan(0, PAN_PIXELS),
    "+": zooms.in,
    "=": zooms.in,
    "-": zooms.out,
    "0": fit,
    "Enter": choose,
    " ": choose,
    "Escape": () => {
      choose(null);
      canvas.focus();
    },
  };

  for (const node of nodes.values()) {
    node.setAttribute("tabindex", "0");
    node.setAttribute("role", "button");
    node.setAttribute("aria-pressed", "false");
  }
  for (const name in zooms) figure.querySelector(`[data-zoom="${name}"]`)?.addEventListener("click", zooms[name]);
  canvas.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.matches("[data-node]:focus-visible")) reveal(target);
  });
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event.target);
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
    if (!drag?.hasMoved) choose(event.target);
    drag = null;
  });
  // A picture that is only a little too tall for the window gets the room that it needs to be read, and no more.
  /** @param {number} most */
  const heightAt = (most) => `${Math.max(height * Math.min(most, canvas.clientWidth / width), 240)}px`;
  if (height <= TALLEST_UNSHRUNK) canvas.style.minHeight = heightAt(READABLE_SCALE);
  canvas.style.maxHeight = width > canvas.clientWidth * 3 ? "" : heightAt(FITTED_SCALE);
  new ResizeObserver(() => isFitted ? fit() : draw()).observe(canvas);
  fit();
  return { select };
}

/** @param {EventTarget | null} target */
function idOf(target) {
  return target instanceof Element ? target.closest("[data-node]")?.getAttribute("data-node") ?? null : null;
}
