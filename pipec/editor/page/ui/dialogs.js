// The two ways in which a command asks for more: a short form, and a list that is filtered by typing.
import { faint, notice, withValue } from "../../../server/page/ui/components.js";
import { h, redraw } from "../../../server/page/ui/dom.js";
import { withCode } from "../../../server/page/ui/format.js";
import { icon } from "../../../server/page/ui/icons.js";
import { attempt, file, sentence } from "../model/file.js";
import { focusStage } from "./parts.js";
import { tile } from "./symbols.js";

/** @import { Child } from "../../../server/page/ui/dom.js" */
/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} [value]
 * @property {() => string | undefined} [inFile] The text that the field replaces, as the file has it now.
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {"lines" | "code" | "check"} [form]
 * @property {boolean} [isOptional]
 */
/** @typedef {(close: () => void) => Child} Content */
/** @typedef {Record<string, string>} Values */
/** @typedef {{ title: string, verb: string, text?: string, fields: Field[] }} Form */
/** @typedef {{ title: string, detail?: string, kind?: string, run: () => unknown }} Option */

const STALE = "Another editor has changed this text meanwhile. Copy what you need, cancel, and open it again.";
const MOST_OPTIONS = 200;

/** @type {{ title: string, content: Content, number: number, opener: Element | null } | null} */
let open = null;
let opened = 0;

/**
 * What `submit` throws is shown in the form, which keeps what was typed.
 * @type {(form: Form, submit: (values: Values) => Promise<unknown>) => void}
 */
export function ask({ title, verb, text, fields }, submit) {
  const first = Object.fromEntries(fields.map(({ name, value, inFile }) => [name, inFile?.() ?? value ?? ""]));
  const values = { ...first };
  let fault = "", isBusy = false;
  show(title, (close) => {
    /** @param {Event} event */
    async function onsubmit(event) {
      event.preventDefault();
      if (isBusy) return;
      try {
        isBusy = true;
        if (fields.some(({ name, inFile }) => inFile && (inFile() ?? "") !== first[name])) throw new Error(STALE);
        await submit(values);
        close();
      } catch (error) {
        [fault, isBusy] = [sentence(/** @type {Error} */ (error).message), false];
        redraw();
      }
    }
    /** @param {KeyboardEvent & { currentTarget: HTMLFormElement }} event */
    const onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
    };
    const hasLines = fields.some(({ form }) => form === "lines" || form === "code");
    return h("form", { class: "stack", onsubmit, onkeydown },
      h("h2", {}, withCode(title)),
      text && h("div", { class: "hint" }, withCode(text)),
      fields.map((each) => field(each, values)),
      fault && h("div", { role: "alert" }, notice("failed", fault)),
      h("div", { class: "row end" },
        hasLines && faint(h("kbd", {}, "Ctrl Enter")),
        h("button", { type: "button", onclick: close }, "Cancel"),
        h("button", { class: "primary" }, verb)));
  });
}

/**
 * `none` says why there is nothing to choose.
 * @type {(title: string, options: Option[], none?: string) => void}
 */
export function choose(title, options, none = "") {
  const version = file.view?.version;
  let query = "", current = 0;
  show(title, (close) => {
    // The options were made for the file as it was.
    if (version !== file.view?.version) queueMicrotask(close);
    const found = matching(options, query).slice(0, MOST_OPTIONS);
    /** @param {Option | undefined} option */
    const take = (option) => {
      if (!option) return;
      close();
      attempt(option.run);
    };
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step && event.key !== "Enter") return;
      event.preventDefault();
      if (step) current = (current + step + found.length) % (found.length || 1);
      else take(found[current]);
      redraw();
    };
    const oninput = withValue((text) => {
      [query, current] = [text, 0];
      redraw();
    });
    const box = {
      "role": "combobox",
      "aria-label": "Filter",
      "aria-controls": "options",
      "aria-expanded": true,
      "aria-activedescendant": `option-${current}`,
      "placeholder": "Type to filter",
      "autocomplete": "off",
    };
    return h("div", { class: "chooser" },
      h("h2", {}, withCode(title)),
      h("label", { class: "search" }, icon("search"), h("input", { ...box, oninput, onkeydown })),
      h("ul", { "id": "options", "role": "listbox", "aria-label": "Options", "tabindex": -1 }, found.map((option, at) =>
        h("li", {
          "id": `option-${at}`,
          "role": "option",
          "aria-selected": at === current,
          "onclick": () => take(option),
          "drawn": (/** @type {Element} */ row) => at === current && row.scrollIntoView({ block: "nearest" }),
        }, option.kind && tile(option.kind), h("b", {}, option.title), " ", faint(option.detail)))),
      found.length === 0 && h("div", { class: "hint" }, options.length ? "Nothing matches." : withCode(none)));
  });
}

/**
 * Those that have each word of the query. An exact title comes first, then titles that start with it.
 * @template {{ title: string, detail?: string }} T
 * @param {T[]} options
 * @param {string} query
 */
export function matching(options, query) {
  const text = query.toLowerCase().trim(), words = text.split(/\s+/);
  /** @param {T} option */
  const rank = ({ title }) => title.toLowerCase() === text ? 0 : title.toLowerCase().startsWith(text) ? 1 : 2;
  const found = options.filter(({ title, detail = "" }) =>
    words.every((x) => `${title} ${detail}`.toLowerCase().includes(x)));
  return found.toSorted((one, other) => rank(one) - rank(other));
}

export const isAsking = () => open !== null;

/** The place where dialogs appear. Draw it once. */
export function dialog() {
  if (!open) return null;
  const shown = open, id = `dialog-${shown.number}`;
  const onclose = () => {
    if (open === shown) open = null;
    redraw();
  };
  // Closing it before it is removed gives the focus back to where it was.
  const close = () => {
    /** @type {HTMLDialogElement | null} */ (document.getElementById(id))?.close();
    if (!shown.opener?.isConnected) focusStage();
    onclose();
  };
  /** @param {HTMLDialogElement} element */
  const drawn = (element) => {
    if (element.dataset.wasOpened) return;
    element.dataset.wasOpened = "yes";
    element.showModal();
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.select();
  };
  const label = shown.title.replaceAll("`", "");
  return h("dialog", { id, "key": id, "class": "asking", "aria-label": label, onclose, drawn }, shown.content(close));
}

/** @type {(title: string, content: Content) => void} */
function show(title, content) {
  open = { title, content, number: opened += 1, opener: document.activeElement };
  redraw();
}

/** @type {(field: Field, values: Values) => Child} */
function field({ name, label, hint, placeholder, form, isOptional }, values) {
  const id = `field-${name}`;
  if (form === "check") {
    /** @param {{ target: HTMLInputElement }} event */
    const onchange = ({ target }) => values[name] = target.checked ? "yes" : "";
    return h("label", { class: "check" }, h("input", { type: "checkbox", onchange }), label);
  }
  const oninput = withValue((text) => values[name] = text);
  const props = { id, placeholder, oninput, value: values[name], required: !isOptional, spellcheck: "false" };
  return h("div", { class: "field" },
    h("label", { for: id }, h("b", {}, label)),
    hint && h("div", { class: "hint" }, withCode(hint)),
    form
      ? h("textarea", { ...props, class: form === "code" ? "code" : null, rows: form === "code" ? 8 : 3 })
      : h("input", { ...props, class: "code", autocomplete: "off", autocapitalize: "off" }));
}
