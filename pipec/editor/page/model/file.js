// The server's view of the file, and the requests that change it. The page keeps no pipeline of its own.
import { request, withQuery } from "../../../server/page/model/http.js";
import { session } from "../../../server/page/model/session.js";
import { announce, forgetOutcomes } from "../../../server/page/ui/actions.js";
import { redraw } from "../../../server/page/ui/dom.js";
import { keepSelection, select } from "./selection.js";

/** @import { Ends, Node, Operation, View, Wire } from "./view.d.ts" */

const RETRY_MILLISECONDS = 1000;

export const file = {
  /** @type {View | null} */
  view: null,
  /** The pipeline that the user chose. */
  wanted: sessionStorage.getItem("pipeline") ?? "",
  trouble: "",
  /** The number of changes that are not saved yet. */
  pending: 0,
};

/** @type {(name: string | null | undefined) => Node | undefined} */
export const nodeNamed = (name) => file.view?.pipeline?.nodes.find((node) => node.name === name);

/** @type {(ends: Ends) => string} */
export const wireKey = ({ source, port, target, input }) => `${source}.${port} → ${target}.${input}`;

export const isEditable = () => Boolean(file.view && !file.view.locked && !file.trouble);

/** Shows each change to the file, whoever made it, for as long as the page is open. */
export async function follow() {
  for (let isKnown = false; ;) {
    try {
      if (!session.token) throw new Error();
      const after = file.view?.revision, revision = isKnown && await call("GET", withQuery("/revision", { after }));
      if (revision !== after) await inTurn(async () => revision === file.view?.revision || load());
      [isKnown, file.trouble] = [true, ""];
    } catch (error) {
      [isKnown, file.trouble] = [false, /** @type {Error} */ (error).message];
      redraw();
      await new Promise((resolve) => setTimeout(resolve, session.token ? RETRY_MILLISECONDS : 50));
    }
  }
}

/** @param {string} name */
export function showPipeline(name) {
  sessionStorage.setItem("pipeline", file.wanted = name);
  return inTurn(load);
}

/**
 * Sends a change. It is for the file as it was shown when the user acted, with their own earlier changes.
 * @type {(address: string, body?: Record<string, unknown>) => Promise<void>}
 */
export function send(address, body = {}) {
  const seen = foreignChanges;
  const sent = inTurn(async () => {
    try {
      const before = file.view?.pipeline, version = seen === foreignChanges ? file.view?.version : "";
      show(await call("POST", address, { ...body, version, pipeline: before?.name ?? "" }));
      const known = new Set(before?.nodes.map((node) => node.name)), now = file.view?.pipeline;
      const added = now?.name === before?.name ? now?.nodes.filter((node) => !known.has(node.name)) : [];
      if (added?.length) select(added.map((node) => node.name));
    } finally {
      file.pending -= 1;
      redraw();
    }
  });
  // The request leaves first, so the server works while the page is drawn.
  file.pending += 1;
  redraw();
  return sent;
}

/** @param {Operation} operation */
export const edit = (operation) => send("/edits", { operation });

/** @type {(action: "Connect" | "Disconnect", ends: Ends) => Promise<void>} */
export const rewire = (action, { source, port, target, input }) => edit({ do: action, source, port, target, input });

/** @type {(node: string) => Promise<Wire[]>} */
export const wiresThatFit = (node) =>
  inTurn(() => call("GET", withQuery("/fitting", { pipeline: file.view?.pipeline?.name, node })));

/**
 * Does some work, and shows why if it is refused. Unlike a run's actions, quick repeats all count.
 * @param {() => unknown} work
 */
export async function attempt(work) {
  forgetOutcomes();
  try {
    await work();
  } catch (error) {
    announce(sentence(/** @type {Error} */ (error).message), true);
  }
}

/**
 * No reply holds users' data as JSON, so the browser's own parser serves, which is several times faster.
 * @type {(method: string, address: string, body?: object) => Promise<any>}
 */
export const call = async (method, address, body) =>
  (await request(address, { method, body: body && JSON.stringify(body) })).json();

/** @type {(message: string) => string} */
export const sentence = (message) =>
  message.replace(/^[a-z](?![^ ]*\.)/, (x) => x.toUpperCase()).replace(/[^.?]$/, "$&.");

let foreignChanges = 0;
/** @type {Promise<unknown>} */
let last = Promise.resolve();

/**
 * Requests go one at a time, so that replies cannot pass each other.
 * @template T
 * @param {() => Promise<T>} work
 */
function inTurn(work) {
  const done = last.then(work);
  last = done.catch(() => {});
  return done;
}

async function load() {
  const view = await call("GET", withQuery("/view", { pipeline: file.wanted }));
  if (view.version !== file.view?.version) foreignChanges += 1;
  show(view);
}

/** @param {View} view */
function show(view) {
  const before = file.view;
  [file.view, file.trouble] = [view, ""];
  document.title = `${view.file} · pipec`;
  keepSelection(before?.pipeline ?? null, view.pipeline);
  redraw();
}
