// One run. The list and the picture are two ways to the same selection.
import { get } from "../api.js";
import { facts, h, show } from "../dom.js";
import { drawPicture, withoutEnd } from "../picture.js";
import { questionList } from "../questions.js";
import { badge, duration, failure, faint, runAddress, time, values } from "../words.js";
import { stepList } from "./list.js";
import { Places, isLoop, scopeOf, within, withoutPasses } from "./places.js";
import { runActions } from "./steering.js";
import { stepPanel } from "./step.js";

export function runView({ run, query, refresh, updater }) {
  let selected = query.get("step"), scope = scopeOf(selected ?? "");
  let places = null, status = null, picture = null, panel = null;
  // What to do once the view has caught up with the reader's last move.
  let afterwards = null, isMirroring = false, lastClick = null;
  const [summary, steering, results, data, chosen] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  const canvas = h("div", { onnodeselect: ({ detail }) => isMirroring || selectNode(detail) }, faint("Drawing…"));
  const stepsHeading = h("h2", { tabindex: -1 }, "Steps");
  // Moving among the steps asks for the steps alone, and nothing waits for the picture's layout.
  const refreshSteps = updater(updateSteps), refreshPicture = updater(updatePicture);
  const questions = questionList(run, refresh);
  const list = stepList(run, { select: selectInList, enter, refresh: refreshSteps });

  function select(step) {
    selected = step;
    if (step) scope = scopeOf(step);
    history.replaceState(null, "", runAddress(run, step));
    refreshSteps();
  }

  function selectInList(step) {
    afterwards = () => panel?.element.querySelector("h2").focus();
    select(step);
    mirror();
  }

  function enter(inner) {
    scope = inner;
    afterwards = () => stepsHeading.focus();
    refreshSteps();
  }

  // The picture reports a selection that is made for it just as it does a click.
  function mirror() {
    isMirroring = true;
    picture?.select(selected && places.ofStep(selected)?.key);
    isMirroring = false;
  }

  function selectNode(key) {
    const click = lastClick = stepFor(run, key ? places.pathTo(withoutEnd(key), scope) : [], scope);
    click.then((step) => {
      if (click !== lastClick) return;
      afterwards = () => panel?.element.scrollIntoView({ block: "nearest" });
      select(step || null);
    }, refresh);
  }

  function updatePanel() {
    const place = selected && places.ofStep(selected);
    if (panel?.id !== selected) {
      panel = place ? stepPanel(run, selected, place, { enter, refresh: refreshSteps }) : null;
      chosen.replaceChildren(panel?.element ?? h("p", { class: "faint" }, "Select a step in the list or the picture."));
    }
    return panel?.update(status);
  }

  async function updateSteps() {
    if (!places) return;
    const then = afterwards;
    afterwards = null;
    await Promise.all([list.update(scope, selected), updatePanel()]);
    then?.();
  }

  async function updatePicture() {
    const [{ nodes }, drawn] = await Promise.all([get(`/runs/${run}/nodes`), picture ?? get(`/runs/${run}/picture`)]);
    if (!picture) {
      picture = drawPicture(canvas, drawn);
      mirror();
    }
    picture.mark(nodes);
  }

  async function update() {
    const [{ inputs, outputs, state, ...details }, openQuestions] =
      await Promise.all([get(`/runs/${run}`, { steps: false }), questions.update()]);
    places ??= new Places(await get(`/runs/${run}/graph`));
    status = details.status;
    refreshSteps();
    refreshPicture();
    const isPaused = status === "waiting" && openQuestions === 0;
    show(summary, details, overview);
    show(steering, { run, status, kept: details.kept, isPaused }, (each) => runActions(each, refresh));
    show(results, outputs, () => h("div", {}, values("Outputs", outputs)));
    show(data, { inputs, state }, () => h("div", {}, values("Inputs", inputs), values("State", state)));
  }

  const element = h("div", { class: "columns" },
    h("div", {}, summary, steering, questions.element, results, stepsHeading, list.element, chosen, data), canvas);
  return { title: `Run ${run}`, element, refresh: update };
}

function overview(run) {
  return h("section", { "aria-label": "Summary" },
    h("p", {}, h("b", {}, run.pipeline), " ", badge(run.status), run.kept && faint(" kept")),
    facts([
      ["File", run.file],
      ["Started", [time(run.started_at), ` by ${run.started_by}`]],
      ["Took", run.ended_at && duration(run.seconds)],
      ["Attempts", run.attempts > 1 && run.attempts],
      ["Stopped by", run.stopped_by],
    ]),
    run.error && [
      failure(run.error.message),
      h("p", {}, h("a", { href: runAddress(run.run_id, run.error.step) }, `Go to ${run.error.step}`)),
    ]);
}

/** A node in a loop has a step in each pass: take the pass that is open, or else the first failed, or else the first. */
async function stepFor(run, path, scope) {
  const open = scope.split("/");
  let id = "";
  for (const [depth, { node }] of path.entries()) {
    const isOpen = id === open.slice(0, depth).join("/") && withoutPasses(open[depth] ?? "") === node.id;
    const isEntered = isLoop(node) && depth < path.length - 1;
    id = within(id, isEntered && isOpen ? open[depth] : node.id);
    if (isEntered && !isOpen) {
      const pass = await firstPass(run, id, "failed") ?? await firstPass(run, id);
      // A loop that has yet to make a pass has no steps inside it.
      if (!pass && (await get(`/runs/${run}/step`, { step: id })).ended_at === null) break;
      id = pass ?? id;
    }
  }
  return id;
}

async function firstPass(run, loop, status) {
  return (await get(`/runs/${run}/passes`, { loop, status, limit: 1 })).passes[0]?.id;
}
