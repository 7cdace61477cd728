// Views are functions that describe the page with `h`. After any change, `redraw` calls them again and changes only
// the elements that differ, so focus, selection and scrolling stay. A string always becomes a text node.

/**
 * @typedef {object} View
 * @property {string} tag Empty for text.
 * @property {Record<string, any>} props
 * @property {Map<string, View>} children By their key, or else their place.
 * @property {any} [node] The DOM node, once it is drawn.
 */
/** @typedef {View | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

const SVG_TAGS = new Set(["svg", "path"]);

/**
 * Describes an element. `props` are attributes, which are left out if null or false, and also:
 * - `key`, which tells an item from its siblings when a list changes;
 * - `onclick` and the like, `value` and `checked`, which are set as properties;
 * - `style`, an object, since the page's policy allows no style attribute;
 * - `drawn`, a function that gets the element after each drawing.
 * @param {string} tag
 * @param {Record<string, any>} props
 * @param {Children} children
 * @returns {View}
 */
export function h(tag, props = {}, ...children) {
  return { tag, props, children: keyed(children, "", new Map()) };
}

/**
 * Draws `view` in `root`, now and after each `redraw`.
 * @param {HTMLElement} root
 * @param {() => Child} view
 */
export function mount(root, view) {
  let before = new Map();
  draw = () => {
    const after = keyed([view()], "", new Map());
    const aroundFocus = ancestors(document.activeElement);
    patchChildren(root, before, after);
    before = after;
    for (const hook of hooks.splice(0)) hook();
    moveFocus(aroundFocus);
  };
  redraw();
}

/** Calls that come together share one drawing. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/**
 * Gives the focus to the element with this id as soon as it is drawn, unless the user has moved on by then.
 * @param {string} id
 */
export function focusOn(id) {
  wanted = id;
  redraw();
}

let draw = () => {};
let isDue = false;
let wanted = "";
/** @type {(() => void)[]} */
const hooks = [];

for (const event of ["keydown", "pointerdown"]) addEventListener(event, () => wanted = "", { capture: true });

/**
 * @param {Children} children
 * @param {string} place
 * @param {Map<string, View>} found
 */
function keyed(children, place, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) keyed(child, `${place}${index}.`, found);
    else if (child && typeof child === "object") found.set(`${child.props.key ?? place + index} ${child.tag}`, child);
    else if (child || child === 0) found.set(place + index, { tag: "", props: { text: child }, children: new Map() });
  });
  return found;
}

/**
 * @param {Element} parent
 * @param {Map<string, View>} before
 * @param {Map<string, View>} after
 */
function patchChildren(parent, before, after) {
  for (const [key, old] of before) if (!after.has(key)) old.node.remove();
  let next = parent.firstChild;
  for (const [key, view] of after) {
    patch(before.get(key), view);
    if (view.node === next) next = view.node.nextSibling;
    else parent.insertBefore(view.node, next);
  }
}

/**
 * @param {View | undefined} old
 * @param {View} view
 */
function patch(old, view) {
  const { tag, props } = view;
  const node = view.node = old?.node ?? create(tag);
  if (!tag) {
    if (old?.props.text !== props.text) node.data = props.text;
    return;
  }
  // First, since a `select` takes only the value of an option that it has.
  patchChildren(node, old?.children ?? new Map(), view.children);
  for (const name in { ...old?.props, ...props }) {
    const value = props[name];
    if (name === "drawn") hooks.push(() => value?.(node));
    else if (name === "style") for (const each in value) node.style.setProperty(each, value[each]);
    else if (name === "value" || name === "checked" || name.startsWith("on")) setProperty(node, name, value);
    else if (name !== "key" && value !== old?.props[name]) setAttribute(node, name, value);
  }
}

/** @param {string} tag */
function create(tag) {
  if (!tag) return document.createTextNode("");
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @type {(node: any, name: string, value: unknown) => void} */
function setProperty(node, name, value) {
  if (node[name] !== value) node[name] = value;
}

/** @type {(node: Element, name: string, value: any) => void} */
function setAttribute(node, name, value) {
  const isState = name.startsWith("aria-") && typeof value === "boolean";
  if (isState || (value ?? false) !== false) node.setAttribute(name, value === true && !isState ? "" : value);
  else node.removeAttribute(name);
}

/**
 * @param {Element | null} element
 * @returns {Element[]}
 */
function ancestors(element) {
  return element && element !== document.body ? [element, ...ancestors(element.parentElement)] : [];
}

/**
 * If the focused control has gone, the focus stays at that place in the page, and Tab goes on from there.
 * @param {Element[]} aroundFocus
 */
function moveFocus(aroundFocus) {
  const asked = wanted && document.getElementById(wanted);
  if (asked) {
    wanted = "";
    asked.focus();
  } else if (document.activeElement === document.body) {
    const nearest = aroundFocus.find((each) => each.isConnected);
    if (!(nearest instanceof HTMLElement)) return;
    if (nearest.tabIndex < 0) nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  }
}
