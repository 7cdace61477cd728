// The editor's page. It draws the server's view of the file (model/file.js) and the selection, as a canvas or a list.
// Whatever the user does is one of commands.js, which sends an operation and gets the next view.
import { connect, session, tokenIn } from "../../server/page/model/session.js";
import { outcomeList } from "../../server/page/ui/actions.js";
import { button, empty, menu, notice } from "../../server/page/ui/components.js";
import { focusOn, h, mount, redraw } from "../../server/page/ui/dom.js";
import { icon } from "../../server/page/ui/icons.js";
import { connectView } from "../../server/page/views/connect.js";
import { canvas } from "./canvas/canvas.js";
import { ADD, NEW_PIPELINE, REDO, TRY, UNDO } from "./commands.js";
import { onPageKey } from "./keyboard.js";
import { attempt, file, follow, sentence, showPipeline } from "./model/file.js";
import { findTrial } from "./model/trial.js";
import { details } from "./panels/details.js";
import { list } from "./panels/list.js";
import { palette } from "./panels/palette.js";
import { problemsPanel, trialPanel } from "./panels/results.js";
import { source } from "./panels/source.js";
import { dialog } from "./ui/dialogs.js";
import { STAGE_ID, commandButton } from "./ui/parts.js";

/** @import { View } from "./model/view.d.ts" */

const SAVING = { offline: ["failed", "Offline"], pending: ["running", "Saving"], done: ["completed", "Saved"] };

let mode = sessionStorage.getItem("mode") ?? "Canvas";

function page() {
  if (!session.token) return connectView();
  const { view } = file;
  if (!view) return h("p", { class: "loading" }, file.trouble || "Loading…");
  const { pipeline } = view;
  return h("div", { class: "editor" },
    toolbar(view),
    h("main", {},
      h("div", { class: "lock", role: "alert" }, lock(view)),
      h("div", { class: view.locked || file.trouble ? "stage locked" : "stage" },
        pipeline ? mode === "List" ? list(pipeline) : canvas(view, pipeline) : noPipeline(view)),
      trialPanel(view),
      problemsPanel(view)),
    h("div", { class: "beside" }, pipeline && details(pipeline), source(view)),
    palette(),
    outcomeList(),
    dialog());
}

/** @param {View} view */
function toolbar({ file: name, pipelines, pipeline }) {
  /** @param {string} chosen */
  const switchTo = (chosen) => {
    sessionStorage.setItem("mode", mode = chosen);
    focusOn(STAGE_ID);
  };
  const show = (/** @type {string} */ chosen) => attempt(() => showPipeline(chosen));
  const [status, saving] = SAVING[file.trouble ? "offline" : file.pending ? "pending" : "done"];
  return h("header", { class: "toolbar" },
    h("span", { class: "logo" }, icon("logo")),
    h("h1", {}, name),
    pipeline && pipelines.length > 1 && menu("Pipeline", pipeline.name, pipelines.map((each) => [each]), show),
    h("p", { "class": "live", "data-status": status }, saving),
    h("div", { class: "row last" },
      h("div", { "class": "segments", "role": "group", "aria-label": "View" }, ["Canvas", "List"].map((each) =>
        button(each, () => switchTo(each), { "aria-pressed": each === mode }))),
      commandButton(UNDO, "icon", "quiet"),
      commandButton(REDO, "icon", "quiet"),
      commandButton(ADD, "label"),
      commandButton(TRY, "label", "primary")));
}

/** @param {View} view */
function lock({ locked, problems, pipeline }) {
  if (file.trouble) return notice("waiting", `${file.trouble} Your changes so far are in the file.`);
  const cause = problems.find((each) => each.code.startsWith("P") && each.line);
  const advice = pipeline ? "This is the last good picture, and it takes no edits until the file is mended." : "";
  const detail = cause ? `, on ${cause.place}: ${cause.message}` : "";
  return locked && notice("failed", sentence(locked + detail), " ", advice);
}

/** @param {View} view */
function noPipeline({ locked }) {
  if (locked) return empty("warning", "There is no picture yet", "It appears as soon as the file is mended.");
  return h("div", { class: "first-step" },
    empty("pipelines", "This file has no pipeline yet", "A pipeline connects tasks. Make one, then add nodes to it."),
    commandButton(NEW_PIPELINE, "label", "primary"));
}

function arrive() {
  if (location.hash.startsWith("#token=")) {
    connect(tokenIn(location.hash));
    history.replaceState(null, "", location.pathname);
  }
  redraw();
}

addEventListener("hashchange", arrive);
addEventListener("keydown", onPageKey);
arrive();
mount(document.body, page);
follow();
if (session.token) findTrial();
