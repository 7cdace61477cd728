// The page: a frame, and in it the view that the address names. A view is a function of the address, the server's state
// (model/server.js) and what the user has typed (model/drafts.js), and changes things only by actions (ui/actions.js).
import { addressOf, here } from "./model/address.js";
import { questions, run } from "./model/resources.js";
import { changed, connection, follow } from "./model/server.js";
import { connect, session, tokenIn } from "./model/session.js";
import { runView } from "./run/view.js";
import { confirmation, outcomeList } from "./ui/actions.js";
import { TITLE_ID, button, notice } from "./ui/components.js";
import { focusOn, h, mount, redraw } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { connectView } from "./views/connect.js";
import { fileView, pipelineView } from "./views/pipeline.js";
import { pipelinesView } from "./views/pipelines.js";
import { inboxView } from "./views/questions.js";
import { runsView } from "./views/runs.js";
import { spaceView } from "./views/space.js";
import { stateView } from "./views/state.js";

/** @import { Child } from "./ui/dom.js" */

/** @type {[import("./ui/icons.js").IconName, string, () => Child][]} */
const SECTIONS = [
  ["pipelines", "Pipelines", pipelinesView],
  ["runs", "Runs", runsView],
  ["inbox", "Inbox", inboxView],
  ["state", "State", stateView],
  ["space", "Disk space", spaceView],
];
/** The views of one thing, whose id is in the address. */
const DETAILS = new Map([["pipelines", pipelineView], ["files", fileView], ["runs", runView]]);

let lastPlace = "";

function page() {
  const { view, id } = here(), [section, , list] = SECTIONS.find(([name]) => name === view) ?? SECTIONS[0];
  const content = session.token && ((id && DETAILS.get(view)) || list)();
  const watched = session.token && view === "runs" && id ? run(id).data?.run_id : null;
  return h("div", { class: "page", drawn: () => follow(watched ?? null) },
    session.token
      ? [
          button("Skip to the content", () => focusOn(TITLE_ID), { class: "skip" }),
          sidebar(section),
          h("main", { key: `${view} ${id}` },
            h("div", { class: "trouble", role: "alert" }, connection.trouble && notice("waiting", connection.trouble)),
            content),
        ]
      : connectView(),
    outcomeList(),
    confirmation());
}

/** @param {string} current */
function sidebar(current) {
  const waiting = questions({ limit: 1 }).data?.total;
  return h("header", { class: "sidebar" },
    h("b", { class: "brand" }, h("span", { class: "logo" }, icon("logo")), "pipec"),
    h("nav", { "aria-label": "Views" }, SECTIONS.map(([name, text]) =>
      h("a", { "href": addressOf(name), "aria-current": name === current ? "page" : null },
        icon(name), h("span", {}, text),
        name === "inbox" && Boolean(waiting) && h("span", { class: "waiting-count" }, waiting)))),
    h("p", { "class": "live", "data-status": connection.trouble ? "failed" : "completed" },
      connection.trouble ? "Offline" : "Live"));
}

function arrive() {
  if (location.hash.startsWith("#token=")) {
    connect(tokenIn(location.hash));
    history.replaceState(null, "", addressOf("pipelines"));
  }
  const { view, id } = here(), place = `${view} ${id}`;
  // On the first load the focus stays at the top, where a reader expects it.
  if (lastPlace && place !== lastPlace) focusOn(TITLE_ID);
  if (place !== lastPlace) changed("visit");
  lastPlace = place;
  redraw();
}

addEventListener("hashchange", arrive);
document.addEventListener("visibilitychange", redraw);
setInterval(() => {
  if (document.hidden) return;
  changed("second");
  redraw();
}, 1000);
arrive();
mount(document.body, page);
