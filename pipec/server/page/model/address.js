// Where the user is. The view, its filters, its page and its selection are all in the address, so that Back, a reload
// and a shared link give the same thing.
import { redraw } from "../ui/dom.js";
import { withQuery } from "./http.js";

/** @import { Query } from "./http.js" */

/** The parts of an address such as `#/runs/ID?step=Load`. */
export function here() {
  const [, view = "", id = "", search] = location.hash.match(/^#\/(\w+)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  /** @type {Record<string, string | undefined>} */
  const query = Object.fromEntries(new URLSearchParams(search));
  // Unlike `decodeURIComponent`, this takes a mistyped escape.
  return { view, id: new URLSearchParams(`id=${id}`).get("id") ?? "", query };
}

/** @type {(view: string, id?: string, query?: Query) => string} */
export const addressOf = (view, id, query) => withQuery(id ? `#/${view}/${encodeURIComponent(id)}` : `#/${view}`, query);

/**
 * This address, with some of its query changed.
 * @param {Query} changes
 */
export function amended(changes) {
  const { view, id, query } = here();
  return addressOf(view, id, { ...query, ...changes });
}

/**
 * Changes the query without adding to the browser's history, as typing in a search box should.
 * @param {Query} changes
 */
export function amend(changes) {
  history.replaceState(null, "", amended(changes));
  redraw();
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}
