// The steps of one scope (the run, a call or a pass), in running order.
import { get } from "../api.js";
import { button, pager } from "../controls.js";
import { h, row, show, showEach, table } from "../dom.js";
import { badge, counted, duration } from "../words.js";

const PAGE_SIZE = 100;
const LONGEST_REMARK = 160;
const SKIP_REASONS = {
  branch_not_taken: "its branch was not taken",
  upstream_failed: "a step before it failed",
  loop_body_not_entered: "its loop made no pass",
  run_stopped: "the run stopped first",
  not_selected: "it was not selected",
};

export function stepList(run, { select, enter, refresh }) {
  const trail = h("div"), body = h("tbody"), pages = pager("steps", PAGE_SIZE, refresh);
  let shownScope = "";

  async function update(scope, selected) {
    if (scope !== shownScope) [shownScope, pages.page.offset] = [scope, 0];
    const { steps, total } = await get(`/runs/${run}/steps`, { scope, ...pages.page }).catch((error) => {
      if (scope && error.code === "input_invalid") enter("");
      throw error;
    });
    pages.update(total);
    show(trail, scope || null, (each) => breadcrumbs(each, enter));
    const lines = steps.map((step) => ({
      id: step.id, status: step.status, took: step.ended_at && duration(step.seconds), said: remarks(step), isSelected: step.id === selected,
    }));
    showEach(body, lines, (line) => line.id, ({ id, status, took, said, isSelected }) => row(
      button(id.split("/").at(-1), () => select(id), { class: "link", "aria-current": String(isSelected) }),
      badge(status), took, said.length > LONGEST_REMARK ? `${said.slice(0, LONGEST_REMARK)}…` : said));
  }
  return { element: h("div", {}, trail, table("Steps", ["Step", "Status", "Took", "Remarks"], body), pages.element), update };
}

export function remarks(step) {
  return [
    step.reason && SKIP_REASONS[step.reason],
    step.port && `took the port ${step.port}`,
    step.passes !== null && counted(step.passes, "pass", "passes"),
    step.attempts > 1 && `${step.attempts} tries`,
    step.reused && "reused",
    step.error && `${step.handled ? "handled " : ""}${step.error.code}`,
    step.note,
    step.waits_for?.text && `waits for: ${step.waits_for.text}`,
    step.replied_by && `reply from ${step.replied_by}`,
    step.stopped_by && `stopped by ${step.stopped_by}`,
  ].filter(Boolean).join(", ");
}

function breadcrumbs(scope, enter) {
  const names = scope.split("/");
  const link = (text, depth) => button(text, () => enter(names.slice(0, depth).join("/")), { class: "link" });
  return h("nav", { class: "row", "aria-label": "Scope" }, link("Whole run", 0),
    names.slice(0, -1).map((name, index) => [h("span", {}, "/"), link(name, index + 1)]), h("span", {}, "/"), h("b", {}, names.at(-1)));
}
