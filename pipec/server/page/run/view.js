// One run. Its timeline, picture and log are three ways to the same selected step.
import { addressOf, amend, amended, here } from "../model/address.js";
import { Refusal, call, withQuery } from "../model/http.js";
import { membersOf } from "../model/json.js";
import * as resources from "../model/resources.js";
import { announce } from "../ui/actions.js";
import { card, empty, facts, heading, notice, statusIcon, tabs } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { capitalised, counted, figure } from "../ui/format.js";
import { withoutEnd } from "../ui/picture.js";
import { at, isLive, loaded, pictureOf, pipelineAddress, runBadges, took, value, values } from "../views/parts.js";
import { openQuestions, questionList } from "../views/questions.js";
import { fileList } from "./files.js";
import { logView } from "./log.js";
import { placeOf } from "./places.js";
import { runActions } from "./steering.js";
import { stepPanel } from "./step.js";
import { timeline } from "./timeline.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Graph, Run, StepStatus } from "../model/replies.js" */

/** @type {StepStatus[]} */
const STATUSES = ["completed", "failed", "running", "waiting", "interrupted", "cancelled", "skipped", "pending"];
/** @type {[string, string, (run: Run, graph: Graph) => Child][]} */
const TABS = [
  ["", "Timeline", timeline],
  ["picture", "Picture", picture],
  ["log", "Log", logView],
  ["inputs", "Inputs", inputs],
];

let lastClick = 0;

export function runView() {
  const { id } = here(), run = resources.run(id), allRuns = h("a", { href: addressOf("runs") }, "Runs");
  if (run.error instanceof Refusal && run.error.code === "run_not_found") {
    const gone = empty("runs", "There is no such run", "It may have been cleared.");
    return [heading(id, { above: allRuns }), h("div", { class: "card" }, gone)];
  }
  return loaded(run, (data) => page(data, allRuns));
}

/** @type {(run: Run, allRuns: Child) => Child} */
function page(run, allRuns) {
  const { run_id: id, pipeline, served_as: file } = run, { tab = "", step } = here().query;
  const isPaused = run.status === "waiting" && openQuestions(id).data?.total === 0;
  const [, , view] = TABS.find(([name]) => name === tab) ?? TABS[0];
  const links = TABS.map(([name, text]) => ({ text, href: amended({ tab: name }), isCurrent: name === tab }));
  return [
    heading(`${pipeline} ${id}`, {
      above: [allRuns, file ? h("a", { href: pipelineAddress(file, pipeline) }, file) : h("span", {}, run.file)],
      title: [pipeline, " ", h("span", { class: "id faint" }, id)],
      actions: runActions(run, isPaused),
    }),
    summary(run),
    troubles(run),
    questionList(id),
    outputs(run),
    loaded(resources.runGraph(id), (graph) => h("div", { class: "run-parts" },
      h("div", { class: "card" }, tabs("Parts of the run", links), view(run, graph)),
      step && stepPanel(run, graph, step))),
  ];
}

/** @param {Run} run */
function summary(run) {
  const { nodes = {}, queued = 0 } = resources.nodeCounts(run.run_id).data ?? {};
  const counts = STATUSES.map((status) => {
    const all = Object.values(nodes).reduce((sum, each) => sum + (each[status] ?? 0), 0);
    const count = status === "running" ? all - queued : all;
    return count > 0 && h("span", { key: status, class: "count" }, statusIcon(status), figure(count));
  });
  return h("section", { "class": "card summary", "aria-label": "Summary" }, facts([
    ["Status", runBadges(run)],
    ["Started", at(run.started_at)],
    ["Took", took(run)],
    ["Started by", run.started_by],
    ["Stopped by", run.stopped_by],
    ["Attempts", run.attempts > 1 && run.attempts],
    ["Steps", counts.some(Boolean) && h("span", { class: "row" }, counts)],
    ["Queued", queued > 0 && counted(queued, "job")],
  ], "figures"));
}

/** @param {Run} run */
function troubles({ status, error, stopped_by, not_served }) {
  const link = error && h("a", { href: amended({ step: error.step }) }, error.step);
  return [
    error && notice("failed", h("b", {}, link, " failed"), h("pre", {}, error.message)),
    isLive(status) && stopped_by && notice("waiting",
      "The run is stopping, and waits for its ", h("code", {}, "always"), " tasks to clean up. ",
      "A second stop, with Stop now, ends those too."),
    status === "interrupted" && notice("waiting", "The run has lost its process. Resume goes on from its record."),
    not_served && status !== "completed" && notice("running", capitalised(not_served)),
  ];
}

/** @param {Run} run */
function outputs({ run_id, outputs: given }) {
  const members = [...membersOf(given)];
  return members.length > 0 && card({ title: "Outputs" }, facts(members.map(([output, json]) => {
    const files = json.includes('"/') && fileList(run_id, { output });
    return [output, files ? [files, h("details", {}, h("summary", {}, "Value"), value(json))] : value(json)];
  })));
}

/** @param {Run} run */
function inputs(run) {
  const given = values(run.inputs), state = values(run.state);
  const environments = facts(run.environments.map(({ kind, source, packages }) => [`${kind} ${source}`,
    h("code", {}, Object.entries(packages).map((each) => each.join(" ")).join(", "))]));
  if (!given && !state && !environments) return empty("state", "This run has no inputs");
  return h("div", { class: "body" },
    given && h("section", { "aria-label": "Inputs" }, given),
    state && h("section", { "aria-label": "State" }, h("h3", {}, "State"), state),
    environments && h("section", { "aria-label": "Environments" }, h("h3", {}, "Environments"), environments));
}

/** @type {(run: Run, graph: Graph) => Child} */
function picture({ run_id: id }, graph) {
  const counts = resources.nodeCounts(id).data?.nodes, selected = placeOf(graph, here().query.step ?? "")?.key;
  /** @param {string | null} node A node in a loop has a step in each pass, so the server says which one to open. */
  async function onselect(node) {
    if (node && /(^|\/)(input|output)$/.test(node)) return amend({ step: null });
    const click = ++lastClick, query = { node: node && withoutEnd(node), near: here().query.step };
    const found = node && await call("GET", withQuery(`${resources.runPath(id)}/node`, query))
      .catch((error) => announce(capitalised(error.message), true));
    if (click === lastClick) amend({ step: found?.step });
  }
  return loaded(resources.runPicture(id), (drawing) => pictureOf(drawing, { counts, selected, onselect }));
}
