// Making elements, and keeping them up to date. A string always becomes a text node.

/** `onclick` and the like add listeners. Attributes and children that are null or false are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

/**
 * Gives `parent` one child for each item. A child is made again only if its item has changed, so the others keep
 * their focus, selection and typed text. `build` must therefore depend on nothing but the item.
 */
export function showEach(parent, items, keyOf, build) {
  const before = shown.get(parent) ?? new Map(), after = new Map();
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const [focusedKey] = [...before].find(([, { element }]) => element.contains(focused)) ?? [];
  for (const item of items) {
    const key = keyOf(item), text = JSON.stringify(item), old = before.get(key);
    after.set(key, old?.text === text ? old : { text, element: build(item) });
  }
  for (const [key, old] of before) if (after.get(key) !== old) old.element.remove();
  let next = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  shown.set(parent, after);
  if (focused && document.activeElement !== focused) refocus(focused, after.get(focusedKey)?.element, parent);
}

/** As `showEach`, for one item or, with null, none. */
export function show(parent, item, build) {
  showEach(parent, item === null ? [] : [item], () => "", build);
}

export function table(label, headings, body) {
  const head = h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text))));
  return h("table", { "aria-label": label }, head, body);
}

export function row(heading, ...cells) {
  return h("tr", {}, h("th", { scope: "row" }, heading), cells.map((cell) => h("td", {}, cell)));
}

/** Names and values. Those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h("dl", {}, given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

export function announce(text) {
  document.getElementById("news").textContent = text;
}

const shown = new WeakMap();

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}

// Focus goes to the control's successor or, with none, stays at that place in the page.
function refocus(lost, replacement, parent) {
  const candidates = [...replacement?.querySelectorAll(lost.localName) ?? []];
  const nameOf = (element) => element.ariaLabel ?? element.textContent;
  let target = lost.isConnected ? lost : candidates.find((each) => nameOf(each) === nameOf(lost));
  if (!target) {
    target = parent;
    parent.tabIndex = -1;
  }
  target.focus({ preventScroll: true });
}
