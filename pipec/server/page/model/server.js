// The page's one model of the server's state. A view reads what it needs each time it is drawn, and never keeps a copy.
// What is on show is fetched when it is first read, and again when the server's events say that it has changed.
import { redraw } from "../ui/dom.js";
import { Refusal, call, request, withQuery } from "./http.js";
import { session } from "./session.js";

/**
 * @template T
 * @typedef {{ data?: T, error?: Error }} Resource Has neither until the first reply comes.
 */
/**
 * @typedef {object} Entry
 * @property {string} address
 * @property {string[]} topics The events after which it is out of date.
 * @property {any} [data]
 * @property {Error} [error]
 * @property {boolean} isStale
 * @property {boolean} isFollowed Whether `keepUp` is at work on it.
 * @property {number} askedAt When the request that gave `data` was sent.
 */

const LOST = "The connection to the server is lost. Trying again…";
const MOST_KEPT = 100;
const RETRY_MILLISECONDS = 1000;
// A large run is slow to read, and watching it should leave the machine to the run.
const REST_PER_MILLISECOND = 2;

/** @type {Map<string, Entry>} The least recently read first. */
const entries = new Map();
/** @type {Set<Entry>} */
let shown = new Set();
/** @type {Set<Entry>} */
let reading = new Set();
let stream = { name: "", stop: new AbortController() };

/** `trouble` says why the page is not up to date, and `skew` how far the server's clock is ahead, in milliseconds. */
export const connection = { trouble: "", skew: 0 };

/** The server's time, in milliseconds. */
export const now = () => Date.now() + connection.skew;

/**
 * With `isSearch`, the last results stay on show until those of a new query come.
 * @type {(path: string, query: import("./http.js").Query, topics: string[], isSearch?: boolean) => Resource<any>}
 */
export function read(path, query, topics, isSearch = false) {
  const address = withQuery(path, query);
  const standIn = () => isSearch ? [...shown].find((each) => each.address.split("?")[0] === path)?.data : undefined;
  const entry = entries.get(address)
    ?? { address, topics, data: standIn(), isStale: true, isFollowed: false, askedAt: 0 };
  entry.topics = topics;
  entries.delete(address);
  entries.set(address, entry);
  reading.add(entry);
  return entry;
}

/**
 * Call it after each drawing: it fetches what that read, and listens for changes.
 * @param {string | null} run The one whose steps are on show.
 */
export function follow(run) {
  [shown, reading] = [reading, new Set()];
  for (const entry of shown) void keepUp(entry);
  for (const address of [...entries.keys()].slice(0, -MOST_KEPT - shown.size)) entries.delete(address);
  // A hidden tab does not listen, since a browser opens only six connections to a server.
  const name = session.token && !document.hidden ? `${session.token} ${run}` : "";
  if (name === stream.name) return;
  stream.stop.abort();
  stream = { name, stop: new AbortController() };
  if (name) void listen(run, stream.stop.signal);
}

/**
 * Marks what the topic covers as out of date.
 * @param {string} topic
 */
export function changed(topic) {
  for (const entry of entries.values()) entry.isStale ||= entry.topics.includes(topic);
  for (const entry of shown) void keepUp(entry);
}

/**
 * Sends a change. When that has been done or refused, what is on show is brought up to date.
 * @type {(method: string, address: string, body?: Record<string, unknown>) => Promise<any>}
 */
export async function change(method, address, body) {
  try {
    return await call(method, address, body);
  } finally {
    await refresh();
  }
}

export async function refresh() {
  await Promise.all([...shown].filter((entry) => entry.topics.length).map(fetchInto));
}

/** @param {Entry} entry */
async function keepUp(entry) {
  if (entry.isFollowed) return;
  entry.isFollowed = true;
  while (entry.isStale && shown.has(entry)) {
    const began = performance.now();
    await fetchInto(entry);
    await pause((performance.now() - began) * REST_PER_MILLISECOND);
  }
  entry.isFollowed = false;
}

/** @param {Entry} entry */
async function fetchInto(entry) {
  const askedAt = performance.now();
  entry.isStale = false;
  // What was known stays on show while the server is away, but not once it says otherwise.
  const reply = await call("GET", entry.address).then(
    (data) => ({ data, error: undefined }),
    (error) => ({ data: error instanceof Refusal && error.code !== "token_invalid" ? undefined : entry.data, error }),
  );
  if (askedAt >= entry.askedAt) Object.assign(entry, reply, { askedAt });
  redraw();
}

/**
 * Every event also comes on connecting, so nothing is missed between two connections.
 * @type {(run: string | null, signal: AbortSignal) => Promise<void>}
 */
async function listen(run, signal) {
  while (!signal.aborted) {
    const cause = await hear(run, signal).catch((error) => error);
    if (signal.aborted) return;
    // A run that was cleared while nobody listened sends no event. Reading it again shows that it has gone.
    if (cause instanceof Refusal && cause.code === "run_not_found") changed("run");
    else connection.trouble = cause instanceof Refusal ? cause.message : LOST;
    redraw();
    await pause(RETRY_MILLISECONDS);
  }
}

/** @type {(run: string | null, signal: AbortSignal) => Promise<void>} */
async function hear(run, signal) {
  const { body, headers } = await request(withQuery("/events", { run }), { signal });
  // The header counts whole seconds, and may be one late.
  const skew = Date.parse(headers.get("Date") ?? "") - Date.now();
  Object.assign(connection, { trouble: "", skew: Math.abs(skew) > 5000 ? skew : 0 });
  for (const entry of entries.values()) entry.isStale ||= entry.error !== undefined;
  redraw();
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; reader && !(chunk = await reader.read()).done;) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("event: ")) changed(line.slice("event: ".length));
  }
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
