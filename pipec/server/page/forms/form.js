// A form for one typed value. Sending it checks every field, uploads what was picked, and only then acts.
import { call } from "../model/http.js";
import { Verbatim } from "../model/json.js";
import { confirm, perform } from "../ui/actions.js";
import { progress, whileBusy } from "../ui/components.js";
import { focusOn, h } from "../ui/dom.js";
import { capitalised, counted } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { fieldView, idOf } from "./fields.js";
import { Reading } from "./reading.js";
import { checkPicked, sendPicked } from "./uploads.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { IconName } from "../ui/icons.js" */
/** @import { Progress, Work } from "../ui/actions.js" */
/** @import { Field, Shape } from "./shape.js" */

/**
 * @typedef {object} Form
 * @property {string} label
 * @property {Shape} shape
 * @property {() => Field} root It is made anew for each reading, since the user may type while a file is sent.
 * @property {string} verb The text of the button that sends it.
 * @property {IconName} [icon]
 * @property {(value: Verbatim) => ReturnType<Work>} send
 * @property {Child} [others] More buttons.
 */

/** @param {Form} spec */
export function form(spec) {
  const { label, shape: { draft }, root, verb, others } = spec;
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    void perform(draft.key, async (tell) => {
      const value = await checkedValue(spec, tell);
      return value ? spec.send(value) : undefined;
    });
  }
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && onsubmit(event));
  const onclick = (/** @type {MouseEvent} */ event) => void (event.detail > 1 && event.preventDefault());
  const count = draft.mistakes.size;
  return h("form", { "key": draft.key, "aria-label": label, "novalidate": true, onsubmit, onkeydown },
    fieldView(root(), draft),
    h("div", { class: "row send" },
      h("button", { class: "primary", onclick, ...whileBusy(draft.key) }, spec.icon && icon(spec.icon), verb),
      others,
      progress(draft.key),
      h("span", { class: "mistake", role: "alert" }, count > 0 && `${counted(count, "field needs", "fields need")} a change.`)));
}

/**
 * Gives null if there are mistakes, which are then shown at their fields.
 * @type {(spec: Form, tell: (progress: Progress) => void) => Promise<Verbatim | null>}
 */
async function checkedValue({ shape: { draft, types }, root }, tell) {
  let reading = new Reading(root(), draft);
  let [warnings] = await Promise.all([askServer(reading, types), checkPicked(reading)]);
  if (!reading.mistakes.size && await sendPicked(reading, tell)) {
    reading = new Reading(root(), draft);
    warnings = await askServer(reading, types);
  }
  draft.mistakes = reading.mistakes;
  if (!reading.mistakes.size) {
    if (warnings.length) await confirm("Go on with this sheet?", warnings.map(capitalised).join("\n"), "Go on");
    return new Verbatim(reading.json);
  }
  const places = [...reading.mistakes.keys()].map((path) => document.getElementById(idOf(draft, path)));
  const first = [...document.querySelectorAll("form [id]")].find((each) => places.some((place) => place === each));
  if (first) focusOn(first.id);
  return null;
}

/**
 * Adds the server's findings to the reading's mistakes, and gives its warnings about sheets.
 * @type {(reading: Reading, types: Shape["types"]) => Promise<string[]>}
 */
async function askServer({ unsure, mistakes, draft }, types) {
  if (!unsure.length) return [];
  const values = unsure.map(({ field, json }) => ({ type: field.type, json }));
  /** @type {{ fields: { problem: string | null, warnings: string[] }[] }} */
  const { fields } = await call("POST", "/check", { types, values });
  return unsure.flatMap(({ field: { path, kind } }, index) => {
    // A sheet may well have other columns, but a field that was typed and would be dropped is a slip.
    const { problem, warnings } = fields[index], mistake = problem ?? (kind === "Json" && warnings.join("\n"));
    if (!mistake) return warnings;
    mistakes.set(path, capitalised(mistake));
    // The upload may have been cleared since, so the file is sent again next time.
    if (draft.get(`${path}#uploaded`)) draft.reset(`${path}#uploaded`);
    return [];
  });
}
