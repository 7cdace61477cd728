// Shows the view that the address names. A view is `{title, element, refresh}`; `refresh` brings it up to date.
// A view with parts that are costly to ask for gives each an `updater` of its own.
import { get, token } from "./api.js";
import { form } from "./controls.js";
import { h } from "./dom.js";
import { listen, oneAtATime } from "./live.js";
import { runView } from "./run/view.js";
import { inboxView } from "./views/inbox.js";
import { pipelinesView } from "./views/pipelines.js";
import { runsView } from "./views/runs.js";
import { spaceView } from "./views/space.js";
import { stateView } from "./views/state.js";

const VIEWS = new Map(Object.entries({
  pipelines: pipelinesView, runs: runsView, inbox: inboxView, state: stateView, space: spaceView,
}));
const main = document.querySelector("main"), trouble = document.getElementById("trouble");
let visit = new AbortController();

function route() {
  const given = location.hash.match(/^#token=(.+)/);
  if (given) {
    token.set(decodeURIComponent(given[1]));
    history.replaceState(null, "", "#/pipelines");
  }
  if (!token.get()) return askForToken("");
  const [, asked, run, search] = location.hash.match(/^#\/(\w+)(?:\/([\w-]+))?(?:\?(.*))?$/) ?? [];
  const name = VIEWS.has(asked) ? asked : "pipelines", query = new URLSearchParams(search);
  const signal = leave();
  const updater = (work) => oneAtATime(async () => {
    if (signal.aborted) return;
    try {
      await work();
    } catch (error) {
      if (!signal.aborted) report(error);
    }
  });
  const refresh = updater(async () => {
    await Promise.all([view.refresh(), countQuestions()]);
    if (!signal.aborted) trouble.textContent = "";
  });
  const view = run ? runView({ run, query, refresh, updater }) : VIEWS.get(name)({ query, refresh });
  for (const link of document.querySelectorAll("header a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  display(view);
  listen({ run }, signal, refresh, report);
}

async function countQuestions() {
  const { total } = await get("/asks", { limit: 1 });
  document.getElementById("open-questions").textContent = total || "";
}

function leave() {
  visit.abort();
  visit = new AbortController();
  trouble.textContent = "";
  return visit.signal;
}

function display({ title, element }) {
  document.title = `${title} · pipec`;
  const heading = h("h1", { tabindex: -1 }, title);
  main.replaceChildren(heading, element);
  heading.focus();
}

function report(error) {
  if (error.status === 401) askForToken("The server does not accept that token.");
  else if (trouble.textContent !== error.message) trouble.textContent = error.message;
}

function askForToken(why) {
  leave();
  token.forget();
  trouble.textContent = why;
  const input = h("input", { type: "password", required: "", autocomplete: "off", pattern: "[ -~]+" });
  const fields = [
    h("p", {}, "The token is the end of the address that the server printed, or the value of PIPEC_TOKEN."),
    h("div", { class: "field" }, h("label", {}, "Token", input)),
  ];
  const connect = () => {
    token.set(input.value.trim());
    route();
  };
  display({ title: "Connect", element: form("Connect", fields, "Connect", connect) });
  input.focus();
}

addEventListener("hashchange", route);
route();
