// The parts that views are made of. Their looks are in components.css and the pictures' theme.css.
import { perform, progressOf } from "./actions.js";
import { h } from "./dom.js";
import { figure, withCode } from "./format.js";
import { icon } from "./icons.js";

/** @import { Child, Children } from "./dom.js" */
/** @import { Work } from "./actions.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {{ icon?: IconName, [attribute: string]: any }} ButtonProps */

export const TITLE_ID = "title";

/**
 * A button that changes only what is shown. Its `class` may be `primary`, `danger`, `quiet` or `link`.
 * @type {(label: Child, onclick: ((event: MouseEvent) => void) | null, props?: ButtonProps) => Child}
 */
export function button(label, onclick, { icon: name, ...props } = {}) {
  return h("button", { type: "button", onclick, ...props }, name && icon(name), label);
}

/**
 * A button that performs the action `key`. Those with the same key wait for each other.
 * @type {(key: string, label: Child, work: Work, props?: ButtonProps) => Child}
 */
export function actionButton(key, label, work, props = {}) {
  // The second click of a double click may land on a button that the first has changed.
  return button(label, (event) => event.detail > 1 || perform(key, work), { ...props, ...whileBusy(key) });
}

/**
 * Disabling a control would drop the focus.
 * @param {string} key
 */
export const whileBusy = (key) => progressOf(key) ? { "aria-disabled": true, "aria-busy": true } : {};

/**
 * How far the action `key` is, if it tells.
 * @param {string} key
 */
export function progress(key) {
  const { text, fraction, cancel } = progressOf(key) ?? {};
  return text && h("span", { class: "progress" },
    fraction !== undefined && h("progress", { "value": fraction, "aria-label": text }),
    faint(text),
    cancel && button("Cancel", cancel, { class: "link" }));
}

/** @type {(key: string, label: string, isOn: boolean, work: Work) => Child} */
export function toggle(key, label, isOn, work) {
  const props = { "class": "toggle", "role": "switch", "aria-checked": isOn, "aria-label": label };
  return actionButton(key, [h("i"), isOn ? "On" : "Off"], work, props);
}

/** @type {(status: IconName, text?: string) => Child} */
export const badge = (status, text = status) =>
  h("span", { "class": "badge", "data-status": status }, icon(status), text);

/** @type {(status: IconName) => Child} */
export const statusIcon = (status) =>
  h("span", { "class": "status", "data-status": status, "role": "img", "title": status }, icon(status));

/** @param {Children} content */
export const faint = (...content) => h("span", { class: "faint" }, content);

/** @param {Children} content */
export const tag = (...content) => h("span", { class: "tag" }, content);

/** @type {(text: string | undefined) => Child} */
export const prose = (text) => text && h("p", { class: "prose" }, withCode(text));

/** @type {(tone: "failed" | "waiting" | "running", ...content: Children) => Child} */
export function notice(tone, ...content) {
  const mark = icon(tone === "running" ? "interrupted" : "warning");
  const text = content.map((each) => typeof each === "string" ? withCode(each) : each);
  return h("div", { "class": "notice", "data-status": tone }, mark, h("div", {}, text));
}

/** @type {(name: IconName, title: string, ...advice: Children) => Child} */
export function empty(name, title, ...advice) {
  return h("div", { class: "empty" }, icon(name), h("b", {}, title), h("p", {}, advice));
}

/**
 * The top of a view, which also names the browser's tab.
 * @param {string} name
 * @param {{ above?: Child, title?: Child, below?: Child, actions?: Child }} parts
 */
export function heading(name, { above, title = name, below, actions } = {}) {
  const drawn = () => document.title = `${name} · pipec`;
  return h("header", { class: "heading" },
    h("div", {},
      above && h("nav", { "class": "trail", "aria-label": "Trail" }, above),
      h("h1", { id: TITLE_ID, tabindex: -1, drawn }, title),
      below),
    actions && h("div", { class: "row" }, actions));
}

/**
 * A titled region. The content of one that is `flush` runs to its edges, as a table does.
 * @param {{ title: string, beside?: Child, tools?: Child, flush?: boolean, key?: string }} parts
 * @param {Children} content
 */
export function card({ title, beside, tools, flush, key }, ...content) {
  return h("section", { key, "class": "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), beside, tools && h("div", { class: "row tools" }, tools)),
    h("div", { class: flush ? "flush" : "body" }, content));
}

/**
 * Names and values. Those with no value are left out.
 * @type {(pairs: [string, Child][], kind?: "facts" | "figures") => Child}
 */
export function facts(pairs, kind = "facts") {
  const given = pairs.filter(([, value]) => value || value === 0);
  return given.length > 0 && h("dl", { class: kind }, given.map(([name, value]) =>
    h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * On a narrow screen each row becomes a block, in which a cell is named by its column.
 * @param {string} label
 * @param {string[]} columns
 * @param {{ key: string, cells: Children }[]} rows
 */
export function table(label, columns, rows) {
  return h("table", { "class": "stacking", "aria-label": label },
    h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map(({ key, cells: [first, ...others] }) => h("tr", { key },
      h("th", { scope: "row" }, first),
      others.map((cell, index) => h("td", { "data-column": columns[index + 1] }, cell))))));
}

/** @type {(label: string, links: { text: Child, href: string, isCurrent: boolean }[]) => Child} */
export function tabs(label, links) {
  return h("nav", { "class": "tabs", "aria-label": label }, links.map(({ text, href, isCurrent }) =>
    h("a", { href, "aria-current": isCurrent ? "page" : null }, text)));
}

/** @type {(label: string, value: string, changed: (text: string) => void, placeholder?: string) => Child} */
export function searchBox(label, value, changed, placeholder = label) {
  const oninput = withValue(changed);
  const input = h("input", { "type": "search", "aria-label": label, placeholder, value, oninput });
  return h("label", { class: "search" }, icon("search"), input);
}

/**
 * A choice among `options`, each a value and its text.
 * @type {(label: string, value: string, options: string[][], changed: (value: string) => void) => Child}
 */
export function menu(label, value, options, changed) {
  return h("select", { "aria-label": label, value, "onchange": withValue(changed) },
    options.map(([each, text = each]) => h("option", { key: each, value: each }, text)));
}

/**
 * @param {string} what
 * @param {{ offset: number, limit: number, total: number }} page
 * @param {(offset: number) => void} turn
 */
export function pager(what, { offset, limit, total }, turn) {
  if (total <= limit && offset === 0) return null;
  const last = Math.max(Math.ceil(total / limit), 1), current = Math.floor(offset / limit) + 1;
  /** @param {number} page */
  const turnTo = (page) => turn((Math.min(Math.max(page, 1), last) - 1) * limit);
  /** @param {HTMLInputElement} input */
  const drawn = (input) => input === document.activeElement || (input.value = String(current));
  const onchange = withValue((text) => turnTo(parseInt(text) || 1));
  /** @type {(name: "previous" | "next", label: string, page: number) => Child} */
  const step = (name, label, page) =>
    button(null, () => turnTo(page), { "icon": name, "aria-label": label, "aria-disabled": page < 1 || page > last });
  return h("nav", { "class": "pager", "aria-label": `Pages of ${what}` },
    faint(`${figure(Math.min(offset + 1, total))} to ${figure(Math.min(offset + limit, total))} of ${figure(total)} ${what}`),
    step("previous", "Previous", Math.min(current - 1, last)),
    h("input", { "type": "text", "inputmode": "numeric", "aria-label": "Page", onchange, drawn }),
    step("next", "Next", current + 1));
}

/**
 * A listener that passes on its control's text.
 * @type {(take: (text: string) => void) => (event: { target: { value: string } }) => void}
 */
export const withValue = (take) => ({ target }) => take(target.value);
