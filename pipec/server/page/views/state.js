// Persistent variables.
import { focusOnField } from "../forms/fields.js";
import { form } from "../forms/form.js";
import { Shape } from "../forms/shape.js";
import { draftOf } from "../model/drafts.js";
import { withQuery } from "../model/http.js";
import { membersOf } from "../model/json.js";
import { state } from "../model/resources.js";
import { change } from "../model/server.js";
import { confirm } from "../ui/actions.js";
import { actionButton, badge, button, card, empty, faint, heading, notice, tag } from "../ui/components.js";
import { focusOn, h } from "../ui/dom.js";
import { capitalised } from "../ui/format.js";
import { loaded, value } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { FileState, Variable } from "../model/replies.js" */

const STATUSES = {
  initial: () => tag("initial value"),
  stored: () => tag("stored"),
  unfit: () => badge("failed", "does not fit its type"),
  undeclared: () => badge("warning", "no longer declared"),
};

export function stateView() {
  return [heading("State"), h("div", { class: "stack narrow" }, loaded(state(), ({ files }) => {
    const shown = files.filter(({ variables, problem }) => variables.length || problem);
    const advice = ["Declare one with ", h("code", {}, "persistent state count: Int = 0")];
    if (!shown.length) return h("div", { class: "card" }, empty("state", "No variable outlasts a run", advice));
    return shown.map((each) => h("section", { "key": each.file, "class": "stack", "aria-label": each.file },
      h("h2", { class: "file-name" }, each.file),
      each.problem && notice("failed", h("b", {}, "Mend this file to change its variables. "), each.problem),
      each.variables.map((variable) => variableCard(each, variable))));
  }))];
}

/** @type {(served: FileState, variable: Variable) => Child} */
function variableCard({ file, types, problem: fileProblem }, variable) {
  const { name, type, status, problem } = variable, json = membersOf(variable).get("value") ?? "null";
  const draft = draftOf(`state ${file} ${name}`), editId = encodeURIComponent(draft.key), before = draft.get("#before");
  // The form starts from the value as it was on pressing Edit, so a run that sets it leaves the typed text alone.
  function edit() {
    draft.set("#before", json);
    focusOnField(draft, "/value");
  }
  function close() {
    draft.reset();
    focusOn(editId);
  }
  async function reset() {
    await confirm(`Reset ${name}?`, "Its stored value will be forgotten.", "Reset");
    await change("DELETE", withQuery("/state", { file, name }));
    return `Reset ${name}.`;
  }
  /** @param {string} type */
  function editor(type) {
    const shape = new Shape(draft, types);
    return form({
      label: `Set ${name}`,
      shape,
      root: () => shape.field({ path: "/value", label: name, type, initial: status === "unfit" ? undefined : before }),
      verb: "Save",
      others: button("Cancel", close, { class: "quiet" }),
      async send(typed) {
        await change("PUT", "/state", { file, name, value: typed });
        close();
        return `Set ${name}.`;
      },
    });
  }
  const isEdited = type !== null && before !== undefined, hasChanged = isEdited && before !== json;
  const tools = !fileProblem && [
    type !== null && !isEdited && button("Edit", edit, { id: editId }),
    status !== "initial" && actionButton(`reset ${draft.key}`, "Reset", reset),
  ];
  const beside = [type && faint(h("code", {}, type)), STATUSES[fileProblem && !type ? "stored" : status]()];
  return card({ key: name, title: name, beside, tools },
    problem && notice("failed", capitalised(problem)),
    hasChanged && notice("waiting", "The value has changed since you began to edit it. It is now:"),
    (!isEdited || hasChanged) && value(json),
    isEdited && editor(type));
}
