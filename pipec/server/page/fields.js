// Form fields made from types. A field is `{element, read}`; `read` gives its value, or throws what is wrong with it.
import { upload } from "./api.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { faint } from "./words.js";

// A longer list or map is edited as JSON, which stays quick at any length.
const MOST_ROWS = 50;

/** `type` is written as in a graph, and `records` has the ports of each record's fields. */
export function field(name, type, records, initial) {
  const caption = [name, " ", faint(type)];
  if (Object.hasOwn(records, type)) {
    const { element, read } = portFields(records[type], records, initial, `${name}.`);
    return { element: group(caption, element), read };
  }
  if (type.endsWith("?")) {
    const given = initial ?? undefined;
    return optional([`Give ${name} `, faint(type)], null, given, () => field(name, type.slice(0, -1), records, given));
  }
  const [, kind, inner] = type.match(/^(List|Map)<(.*)>$/) ?? [];
  if (kind && Object.keys(initial ?? {}).length <= MOST_ROWS) return collection(name, caption, kind, inner, records, initial);
  return (SCALARS.get(type) ?? json)(caption, initial, name);
}

/** A default that is left as it is is not sent, so that a path in it keeps its meaning. */
export function portFields(ports, records, initial, prefix = "") {
  const entries = Object.entries(ports).map(([name, port]) => {
    const given = initial && Object.hasOwn(initial, name) ? initial[name] : port.default;
    const make = () => field(prefix + name, port.type, records, given), computed = port["default.$"];
    const made = computed ? optional([`Give ${name} `, faint(`instead of ${computed}`)], undefined, given, make) : make();
    return { name, port, ...made };
  });
  const read = async () => Object.fromEntries(await Promise.all(entries.map(async ({ name, port, read }) => {
    const value = await read();
    return [name, JSON.stringify(value) === JSON.stringify(port.default) ? undefined : value];
  })));
  const shown = entries.map(({ element, port }) => [element, port.doc ? h("p", { class: "faint" }, port.doc) : null]);
  return { element: h("div", {}, shown), read };
}

export function choiceField(name, choices) {
  const radios = choices.map(() => h("input", { type: "radio", name, required: "" }));
  const text = (choice) => typeof choice === "string" ? choice : JSON.stringify(choice);
  return {
    element: group(name, choices.map((choice, index) => h("label", {}, radios[index], " ", text(choice)))),
    read: () => choices[radios.findIndex((radio) => radio.checked)],
  };
}

const SCALARS = new Map(Object.entries({
  Text: (caption, initial) => typed(caption, h("textarea", { rows: 1 }), initial, (text) => text),
  Int: number(/^-?(0|[1-9]\d*)$/, "a whole number"),
  Float: number(/^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i, "a number, such as 0.5"),
  Bool(caption, initial) {
    const box = h("input", { type: "checkbox", checked: initial === true && "" });
    return { element: labelled(box, " ", caption), read: () => box.checked };
  },
  Dir: path,
  File(caption, initial, name) {
    const byPath = path(caption, initial), input = byPath.element.querySelector("input");
    const picker = h("input", { type: "file", onchange: () => input.value = "" });
    input.addEventListener("input", () => picker.value = "");
    return {
      element: h("div", {}, byPath.element, labelled(faint(`Or upload ${name} `), picker)),
      read: async () => picker.files.length ? (await upload(picker.files[0])).path : byPath.read(),
    };
  },
}));

// The digits are sent as they were typed: a JavaScript number would round a large Int.
function number(pattern, expected) {
  return (caption, initial, name) => typed(caption, h("input", { type: "text" }), JSON.stringify(initial), (text) => {
    if (!pattern.test(text.trim())) throw new Error(`${name} must be ${expected}.`);
    return JSON.rawJSON(text.trim());
  });
}

function path(caption, initial) {
  return typed(caption, h("input", { type: "text", placeholder: "A path on the server" }), initial, (text) => text);
}

function json(caption, initial, name) {
  const input = h("textarea", { rows: 1, placeholder: "null", spellcheck: "false" });
  return typed(caption, input, JSON.stringify(initial, null, 2), (text) => {
    try {
      return JSON.parse(text.trim() || "null", (_, value, { source }) => typeof value === "number" ? JSON.rawJSON(source) : value);
    } catch (error) {
      throw new Error(`${name} must be JSON: ${error.message}`);
    }
  });
}

function typed(caption, input, initial, parse) {
  input.value = initial ?? "";
  function read() {
    try {
      return parse(input.value);
    } catch (error) {
      input.focus();
      throw error;
    }
  }
  return { element: labelled(caption, input), read };
}

// The inner field is made only when it is wanted, since a record may hold itself.
function optional(caption, absent, initial, make) {
  let inner = null;
  const box = h("input", { type: "checkbox", checked: initial !== undefined && "", onchange: update });
  const element = h("div", {}, labelled(box, " ", caption));
  function update() {
    if (box.checked) element.append((inner ??= make()).element);
    else inner?.element.remove();
  }
  update();
  return { element, read: () => box.checked ? inner.read() : absent };
}

function collection(name, caption, kind, type, records, initial) {
  const rows = new Set(), list = h("div");
  let made = 0;
  function add(key, value) {
    const label = `${name} ${++made}`;
    const row = { key: kind === "Map" ? field(`key of ${label}`, "Text", records, key) : null, value: field(label, type, records, value) };
    const drop = button(`Remove ${label}`, () => {
      rows.delete(row);
      element.remove();
      adding.focus();
    }, { class: "link" });
    const element = h("div", {}, row.key?.element, row.value.element, drop);
    rows.add(row);
    list.append(element);
    return element;
  }
  const adding = button(`Add to ${name}`, () => add().querySelector("input, textarea, button").focus());
  for (const [key, value] of Object.entries(initial ?? {})) add(key, value);
  async function read() {
    const values = await Promise.all([...rows].map((row) => row.value.read()));
    if (kind === "List") return values;
    const keys = [...rows].map((row) => row.key.read());
    if (new Set(keys).size < keys.length) throw new Error(`${name} has the same key twice.`);
    return Object.fromEntries(keys.map((key, index) => [key, values[index]]));
  }
  return { element: group(caption, list, h("div", { class: "row" }, adding)), read };
}

function labelled(...content) {
  return h("div", { class: "field" }, h("label", {}, content));
}

function group(caption, ...content) {
  return h("fieldset", {}, h("legend", {}, caption), content);
}
