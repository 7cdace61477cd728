// Requests to the server, with the token.
import { parse, stringify } from "./json.js";
import { refused, session } from "./session.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

const UNREACHABLE = "The server cannot be reached.";

/** The server's own answer, as opposed to a request that never got one. */
export class Refusal extends Error {
  /** @param {{ code: string, message: string }} cause */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/**
 * A path with its query, less the values that are empty.
 * @type {(path: string, query?: Query) => string}
 */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}` : path;
}

/**
 * @param {string} address Below /api.
 * @param {RequestInit} options
 */
export async function request(address, options = {}) {
  const { token } = session;
  const response = await fetch(`api${address}`, { ...options, headers: headers() }).catch((error) => {
    throw options.signal?.aborted ? error : new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  throw failure(response.status, await response.text(), token);
}

/** @type {(method: string, address: string, body?: Record<string, unknown>) => Promise<any>} */
export async function call(method, address, body) {
  return parse(await (await request(address, { method, body: body && stringify(body) })).text());
}

/**
 * Only `XMLHttpRequest` tells how much it has sent.
 * @type {(file: File, sent: (bytes: number) => void, signal: AbortSignal) => Promise<{ path: string }>}
 */
export function upload(file, sent, signal) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest(), { token } = session;
    sending.open("POST", withQuery("api/uploads", { name: file.name }));
    for (const [name, value] of Object.entries(headers())) sending.setRequestHeader(name, value);
    sending.upload.onprogress = ({ loaded }) => sent(loaded);
    sending.onload = () => {
      if (sending.status === 201) resolve(parse(sending.responseText));
      else reject(failure(sending.status, sending.responseText, token));
    };
    sending.onerror = () => reject(new Error(UNREACHABLE));
    sending.onabort = () => reject(signal.reason);
    signal.onabort = () => sending.abort();
    sending.send(file);
  });
}

/**
 * The bytes are saved, never shown, so a file cannot run as part of this page.
 * @type {(address: string, name: string, received: (bytes: number) => void, signal: AbortSignal) => Promise<void>}
 */
export async function download(address, name, received, signal) {
  let bytes = 0;
  const counter = new TransformStream({
    transform(chunk, stream) {
      received(bytes += chunk.length);
      stream.enqueue(chunk);
    },
  });
  const body = (await request(address, { signal })).body?.pipeThrough(counter);
  const file = await new Response(body, { headers: { "Content-Type": "application/octet-stream" } }).blob();
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function headers() {
  return { "Authorization": `Bearer ${session.token}`, "Pipec-Client": "web page" };
}

/**
 * A proxy answers in its own words when the server behind it is down.
 * @type {(status: number, body: string, token: string | null) => Error}
 */
function failure(status, body, token) {
  if (status === 401) refused(token);
  return body.startsWith('{"error":') ? new Refusal(JSON.parse(body).error) : new Error(`The server answered ${status}.`);
}
