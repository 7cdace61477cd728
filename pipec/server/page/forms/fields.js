// Drawing a form's fields. Each shows what its draft holds, and its mistake if it has one.
import { button, faint, withValue } from "../ui/components.js";
import { focusOn, h } from "../ui/dom.js";
import { size, withCode } from "../ui/format.js";
import { icon } from "../ui/icons.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Draft } from "../model/drafts.js" */
/** @import { Collection, Field, Leaf, Optional } from "./shape.js" */

const MOST_RADIOS = 5;
/** @type {Partial<Record<Leaf["kind"], object>>} */
const INPUTS = {
  Int: { class: "short" },
  Float: { class: "short" },
  Duration: { class: "short", placeholder: "90s, 15m, 2h" },
  Time: { class: "short", type: "datetime-local", step: 1 },
  Dir: { placeholder: "A folder on the server" },
};

/**
 * The id of the control that takes the focus for a field.
 * @type {(draft: Draft, path: string) => string}
 */
export const idOf = (draft, path) => encodeURIComponent(draft.key + path);

/**
 * Moves the focus to the first control of a field, once the draft's latest change is drawn.
 * @type {(draft: Draft, path: string) => void}
 */
export function focusOnField(draft, path) {
  queueMicrotask(() => focusOn(document.querySelector(`[id^="${idOf(draft, path)}"]`)?.id ?? ""));
}

/**
 * A field that `isInner` stands under the caption of the one around it.
 * @type {(field: Field, draft: Draft, isInner?: boolean) => Child}
 */
export function fieldView(field, draft, isInner = false) {
  switch (field.kind) {
    case "optional":
      return optional(field, draft);
    case "record": {
      const fields = field.fields.map(([, each]) => fieldView(each, draft));
      return field.label ? group(field, isInner, h("div", { class: "record" }, fields)) : fields;
    }
    case "List":
    case "Map":
      return collection(field, draft, isInner);
    default:
      return leaf(field, draft, isInner);
  }
}

/** @type {(field: Leaf, draft: Draft, isInner: boolean) => Child} */
function leaf(field, draft, isInner) {
  const { path, kind, text, choices = [] } = field, id = idOf(draft, path), mistake = draft.mistakes.get(path);
  const common = { id, "aria-invalid": mistake && "true", "aria-describedby": mistake && `${id}-mistake` };
  const complaint = mistake
    && h("p", { id: `${id}-mistake`, class: "mistake" }, icon("failed"), h("span", {}, withCode(mistake)));
  const typed = { ...common, value: text, oninput: withValue((value) => draft.set(path, value)), spellcheck: "false" };
  /** @param {Child} control */
  const labelled = (control) =>
    h("div", { key: path, class: "field" },
      h("label", { for: id, class: isInner && "unseen" }, caption(field)), hint(field), control, complaint);

  if (kind === "Bool") {
    const box = checkbox(common, text === "true", (isOn) => draft.set(path, String(isOn)));
    return h("div", { key: path, class: "field" },
      h("label", { class: "check" }, box, caption(field)), hint(field), complaint);
  }
  if (kind === "choice" && choices.length <= MOST_RADIOS) {
    const radio = { type: "radio", name: id }, pick = (/** @type {string} */ choice) => () => draft.set(path, choice);
    const radios = choices.map((choice, index) => h("label", { class: "check option" },
      h("input", { ...radio, ...index ? {} : common, checked: choice === text, onchange: pick(choice) }),
      choiceText(choice)));
    return group(field, isInner, h("div", { class: "row" }, radios), complaint);
  }
  if (kind === "choice") {
    const options = choices.map((choice) => h("option", { key: choice, value: choice }, choiceText(choice)));
    return labelled(h("select", typed, h("option", { value: "" }, "Choose…"), options));
  }
  const rows = text.split("\n").length;
  if (kind === "Text") return labelled(h("textarea", { ...typed, rows }));
  if (kind === "Json") return labelled(h("textarea", { ...typed, class: "code", rows, placeholder: "null" }));
  if (kind === "File") return labelled(fileControl(field, draft, typed));
  return labelled(h("input", { type: "text", autocomplete: "off", ...INPUTS[kind], ...typed }));
}

/** @type {(field: Leaf, draft: Draft, typed: object) => Child} */
function fileControl({ path, label, takesSheet, type }, draft, typed) {
  const name = draft.get(`${path}#picked`), file = draft.files.get(path), isSheet = takesSheet && type.startsWith("List<");
  /** @param {{ target: HTMLInputElement }} event */
  function onchange({ target }) {
    const [chosen] = target.files ?? [];
    if (!chosen) return;
    draft.reset(path);
    draft.files.set(path, chosen);
    draft.set(`${path}#picked`, chosen.name);
    // Otherwise, picking the same file again would be no change.
    target.value = "";
  }
  const picker = h("input", { "type": "file", "class": "unseen", "aria-label": `Upload ${label}`, "accept": isSheet && ".csv,.tsv", onchange });
  const state = [file && size(file.size), draft.get(`${path}#uploaded`) && "uploaded"].filter(Boolean).join(", ");
  const drop = () => {
    draft.reset(path);
    focusOn(idOf(draft, path));
  };
  return h("div", { class: "file" },
    h("input", {
      ...typed,
      type: "text",
      placeholder: isSheet ? "A .csv or .tsv file on the server" : "A file on the server",
      ...name && { value: name, readonly: true },
    }),
    name && [faint(state), button(null, drop, { "icon": "close", "class": "quiet", "aria-label": `Remove ${name}` })],
    h("label", { class: "button" }, picker, icon("upload"), "Upload"));
}

/** @type {(field: Optional, draft: Draft) => Child} */
function optional(field, draft) {
  const { path, label, inner, computed } = field;
  const box = checkbox({ id: idOf(draft, path) }, inner !== null, (isOn) => draft.set(`${path}#given`, String(isOn)));
  return h("div", { key: path, class: "field" },
    h("label", { class: "check" }, box, "Give ", caption(field)),
    hint(field),
    inner
      ? h("div", { class: "inner" }, fieldView({ ...inner, label }, draft, true))
      : h("p", { class: "hint" }, computed ? ["Otherwise it is ", h("code", {}, computed)] : "Otherwise it is null"));
}

/** @type {(field: Collection, draft: Draft, isInner: boolean) => Child} */
function collection(field, draft, isInner) {
  const { path, label, ways, way, rows, whole } = field, ids = rows.map((row) => row.id);
  const adding = idOf(draft, `${path}#add`);
  function add() {
    // No initial row has this id, so the new one starts empty.
    const id = `new${Math.max(0, ...ids.map((each) => Number(each.split("new")[1] ?? 0))) + 1}`;
    draft.set(`${path}#rows`, [...ids, id].join());
    focusOnField(draft, `${path}/${id}`);
  }
  /** @param {string} id */
  function remove(id) {
    draft.reset(`${path}/${id}`);
    draft.set(`${path}#rows`, ids.filter((each) => each !== id).join());
    focusOn(adding);
  }
  const switcher = ways.length > 1 && h("div", { "class": "segments", "role": "group", "aria-label": `How to give ${label}` },
    ways.map((each) => button(each, () => draft.set(`${path}#way`, each), { "aria-pressed": each === way })));
  return group(field, isInner, switcher, whole ? fieldView(whole, draft, true) : [
    rows.map(({ id, key, value }) => h("div", { key: id, class: "item" },
      key && fieldView(key, draft, true),
      fieldView(value, draft, value.kind !== "Bool"),
      button(null, () => remove(id), { "icon": "close", "class": "quiet", "aria-label": `Remove ${value.label}` }))),
    h("div", {}, button(["Add", h("span", { class: "unseen" }, ` to ${label}`)], add, { id: adding, icon: "add" })),
  ]);
}

/** @type {(field: Field, isInner: boolean, ...content: Child[]) => Child} */
function group(field, isInner, ...content) {
  return h("fieldset", { key: field.path, class: "field" },
    h("legend", { class: isInner && "unseen" }, caption(field)), hint(field), content);
}

/**
 * The way to a field is plain from where it stands, so only a screen reader is told it.
 * @param {Field} field
 */
function caption({ label, type }) {
  const last = label.lastIndexOf(".") + 1, way = h("span", { class: "unseen" }, label.slice(0, last));
  return [way, h("b", {}, label.slice(last)), " ", h("code", { class: "faint" }, type)];
}

/** @param {Field} field */
function hint({ doc, kind }) {
  const zone = kind === "Time" && `In the zone ${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
  return [doc, zone].map((text) => text && h("p", { class: "hint" }, withCode(text)));
}

/** @type {(props: object, checked: boolean, changed: (isOn: boolean) => void) => Child} */
function checkbox(props, checked, changed) {
  return h("input", { ...props, type: "checkbox", checked, onchange: () => changed(!checked) });
}

/** @param {string} json */
const choiceText = (json) => json.startsWith('"') ? JSON.parse(json) : json;
