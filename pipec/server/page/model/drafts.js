// The page's one model of what the user has typed. Each form has a draft, which lasts until it is reset, through a
// reload, a restart of the server or an edit of the file. It holds only the fields that were touched.
import { redraw } from "../ui/dom.js";

const PREFIX = "draft ";
const KEPT_MILLISECONDS = 7 * 24 * 3600 * 1000;

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} key Names the form. */
export function draftOf(key) {
  const draft = drafts.get(key) ?? new Draft(key);
  drafts.set(key, draft);
  return draft;
}

/** Texts by a field's path, such as `/lines/2/count`. What else a field holds has a suffix, as in `#rows`. */
export class Draft {
  /** @type {Map<string, string>} */
  #texts;
  /** @type {Map<string, string>} What was wrong at each path when the form was last sent. */
  mistakes = new Map();
  /** @type {Map<string, File>} The files that were picked. A browser lets no page store these. */
  files = new Map();

  /** @param {string} key */
  constructor(key) {
    this.key = key;
    this.#texts = new Map(stored(PREFIX + key)?.texts);
  }

  get isEmpty() {
    return this.#texts.size === 0;
  }

  /** @param {string} path */
  get(path) {
    return this.#texts.get(path);
  }

  /**
   * Whether that field, or one inside it, has been touched.
   * @param {string} path
   */
  has(path) {
    return [...this.#texts.keys()].some((each) => isWithin(each, path));
  }

  /** @type {(path: string, text: string) => void} */
  set(path, text) {
    this.#texts.set(path, text);
    const [field, part] = path.split("#");
    // Adding or removing a row mends nothing in the others.
    for (const each of this.mistakes.keys()) if (part !== "rows" && isWithin(each, field)) this.mistakes.delete(each);
    this.#save();
  }

  /** Forgets that field and those inside it, or with no path all. */
  reset(path = "") {
    for (const held of [this.#texts, this.mistakes, this.files]) {
      for (const each of held.keys()) if (isWithin(each, path)) held.delete(each);
    }
    this.#save();
  }

  #save() {
    redraw();
    localStorage.removeItem(PREFIX + this.key);
    if (this.isEmpty) return;
    try {
      localStorage.setItem(PREFIX + this.key, JSON.stringify({ at: Date.now(), texts: [...this.#texts] }));
    } catch {
      // A draft that is too large for the browser's storage lasts as long as the page.
    }
  }
}

/** @type {(path: string, outer: string) => boolean} */
const isWithin = (path, outer) => path.startsWith(outer) && /^($|[/#])/.test(path.slice(outer.length));

/** @type {(name: string) => { at: number, texts: [string, string][] } | null} */
const stored = (name) => JSON.parse(localStorage.getItem(name) ?? "null");

for (const name of Object.keys(localStorage).filter((each) => each.startsWith(PREFIX))) {
  if (Date.now() - (stored(name)?.at ?? 0) > KEPT_MILLISECONDS) localStorage.removeItem(name);
}
