// Buttons, forms and paging. What the server refuses is shown beside the control that asked.
import { h } from "./dom.js";

export function button(text, act, attributes = {}) {
  return h("button", { type: "button", onclick: act, ...attributes }, text);
}

/** A row of buttons, from `[text, act]` pairs. An entry that is false is left out. */
export function actions(...entries) {
  const { refusal, guarded } = guard();
  const buttons = entries.filter(Boolean).map(([text, act]) => button(text, guarded(act)));
  return h("div", {}, h("div", { class: "row" }, buttons), refusal);
}

export function form(label, fields, text, submit, ...others) {
  const { refusal, guarded } = guard();
  const onsubmit = (event) => {
    event.preventDefault();
    guarded(submit)();
  };
  const buttons = others.map(([other, act]) => button(other, guarded(act)));
  const last = h("div", { class: "row" }, h("button", { type: "submit" }, text), buttons);
  return h("form", { "aria-label": label, onsubmit }, fields, last, refusal);
}

export function confirmed(question, text) {
  return new Promise((resolve) => {
    const answers = [h("button", { value: "" }, "Cancel"), h("button", { type: "submit", value: "yes" }, text)];
    const onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const content = [h("p", {}, question), h("form", { method: "dialog", class: "row" }, answers)];
    const dialog = h("dialog", { "aria-label": text, onclose }, content);
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** A choice of one of `values`, or of all, for which `value()` is null. */
export function filter(label, values, onchange) {
  const select = h("select", { onchange }, h("option", { value: "" }, "all"), values.map((each) => h("option", {}, each)));
  return { element: h("label", {}, `${label} `, select), value: () => select.value || null };
}

/** `page` is the query for the rows to show, and `update` takes how many there are. */
export function pager(what, limit, changed) {
  const page = { offset: 0, limit }, range = h("span", { class: "faint" });
  let total = 0;
  const turnTo = (number) => {
    page.offset = Math.max(0, Math.min(number, Math.ceil(total / limit)) - 1) * limit;
    changed();
  };
  const current = () => page.offset / limit + 1;
  const number = h("input", { type: "text", inputmode: "numeric", size: 4 });
  number.addEventListener("change", () => turnTo(parseInt(number.value) || 1));
  const element = h("nav", { class: "row", "aria-label": `Pages of ${what}`, hidden: "" },
    button("Previous", () => turnTo(current() - 1)), button("Next", () => turnTo(current() + 1)),
    h("label", {}, "Page ", number), range);
  function update(count) {
    total = count;
    if (page.offset > 0 && page.offset >= total) turnTo(current());
    element.hidden = total <= limit;
    if (document.activeElement !== number) number.value = current();
    const figures = [page.offset + 1, Math.min(page.offset + limit, total), total].map((each) => each.toLocaleString("en"));
    range.textContent = `${figures[0]} to ${figures[1]} of ${figures[2]} ${what}`;
  }
  return { element, page, update };
}

// A second press is ignored while the first is under way. Disabling the button would drop the focus.
function guard() {
  const refusal = h("p", { class: "refusal", role: "alert" });
  let isBusy = false;
  const guarded = (act) => async () => {
    if (isBusy) return;
    isBusy = true;
    refusal.textContent = "";
    try {
      await act();
    } catch (error) {
      refusal.textContent = error.message;
    } finally {
      isBusy = false;
    }
  };
  return { refusal, guarded };
}
