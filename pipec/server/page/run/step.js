// All that is known of one step.
import { download, get } from "../api.js";
import { actions, button, filter, pager } from "../controls.js";
import { facts, h, show, showEach } from "../dom.js";
import { MARKS, badge, doc, duration, failure, size, time, values } from "../words.js";
import { remarks } from "./list.js";
import { logPanel } from "./log.js";
import { isLoop } from "./places.js";
import { stepActions } from "./steering.js";

const PASSES_A_PAGE = 50;
const PASS_STATUSES = ["running", "waiting", "completed", "failed", "cancelled"];

export function stepPanel(run, id, place, { enter, refresh }) {
  const [summary, steering, data, files] = [h("div"), h("div"), h("div"), h("div")];
  const log = logPanel(run, id, refresh), passes = isLoop(place.node) ? passList(run, id, enter, refresh) : null;
  const inside = place.node.type === "call" && button("Show the steps inside", () => enter(id));
  const element = h("section", { class: "card", "aria-label": "Step" },
    h("h2", { tabindex: -1 }, id), doc(place.node.doc), summary, steering, inside, passes?.element, data, log.element, files, wiring(place));

  async function update(runStatus) {
    const step = await get(`/runs/${run}/step`, { step: id }).catch((error) => {
      if (error.code !== "input_invalid") throw error;
      return null;
    });
    if (!step) return show(summary, "unknown", () => h("p", {}, "The run has no such step now."));
    const { status, started_at, ended_at, seconds, error, traceback } = step;
    show(summary, { status, started_at, took: ended_at && duration(seconds), said: remarks(step), error, traceback }, outcome);
    show(steering, { run, runStatus, step: id, status }, (each) => stepActions(each, refresh));
    const named = [["Arguments", step.arguments], ["Also read", step.read], ["Result", step.result]];
    showEach(data, named, ([title]) => title, (each) => h("div", {}, values(...each)));
    show(files, step.files.length ? step.files : null, (each) => fileList(run, id, each));
    const isRunning = status === "running" && place.node.type === "stage";
    await Promise.all([(step.log || isRunning) && log.update(isRunning), passes?.update()]);
  }
  return { id, element, update };
}

function outcome({ status, started_at, took, said, error, traceback }) {
  return h("div", {},
    h("p", {}, badge(status), " ", said),
    facts([["Started", time(started_at)], ["Took", took]]),
    error && failure([error.message, traceback].filter(Boolean).join("\n\n")));
}

function fileList(run, step, files) {
  const save = (name) => download(`/runs/${run}/file`, { step, name }, name.split("/").at(-1));
  return h("section", { "aria-label": "Files" }, h("h3", {}, "Files"),
    files.map((file) => actions([`${file.name} (${size(file.size)})`, () => save(file.name)])));
}

function passList(run, loop, enter, refresh) {
  const list = h("div", { class: "row" }), pages = pager("passes", PASSES_A_PAGE, refresh);
  const status = filter("Status", PASS_STATUSES, refresh);
  async function update() {
    const { passes, total } = await get(`/runs/${run}/passes`, { loop, status: status.value(), ...pages.page });
    pages.update(total);
    showEach(list, passes, (pass) => pass.id, (pass) => h("span", {},
      button(`${MARKS[pass.status]} ${pass.number}`, () => enter(pass.id),
        { class: "badge", "data-status": pass.status, "aria-label": `Pass ${pass.number}, ${pass.status}` })));
  }
  return { element: h("section", { "aria-label": "Passes" }, h("h3", {}, "Passes"), status.element, pages.element, list), update };
}

// What the picture's arrows say of this node.
function wiring({ flow, node }) {
  const edges = (flow.edges ?? []).filter((edge) => edge.from === node.id || edge.to === node.id);
  const lines = edges.map((edge) => `${edge.from}.${edge.port ?? "ok"} → ${edge.to}.${edge.input ?? "after"}`);
  return lines.length > 0 && h("details", {}, h("summary", {}, "Connections"), h("pre", {}, lines.join("\n")));
}
