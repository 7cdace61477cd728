// Reading a form: its value as JSON text, and every mistake in it that can be found without the server.
import { objectOf } from "../model/json.js";

/** @import { Draft } from "../model/drafts.js" */
/** @import { Collection, Field, Leaf } from "./shape.js" */

const LARGEST_INT = 2n ** 63n - 1n;
const DECIMAL = /^([-+]?)(?=\.?\d)0*(\d*)\.?(\d*)(e[-+]?\d+)?$/i;

class Mistake extends Error {}

export class Reading {
  /** @type {Map<string, string>} By a field's path. */
  mistakes = new Map();
  /** @type {{ field: Leaf, json: string }[]} The values that only the server can judge, such as paths. */
  unsure = [];
  /** @type {{ field: Leaf, file: File }[]} */
  picked = [];

  /**
   * @param {Field} root
   * @param {Draft} draft
   */
  constructor(root, draft) {
    this.draft = draft;
    this.json = this.#read(root) ?? "null";
  }

  /**
   * Gives nothing for a value that is to be left out. A default that is left as it is is not sent, so that a path in it
   * keeps its meaning.
   * @type {(field: Field) => string | undefined}
   */
  #read(field) {
    if (field.isDefault && !this.draft.has(field.path)) return undefined;
    switch (field.kind) {
      case "optional":
        return field.inner ? this.#read(field.inner) : field.computed ? undefined : "null";
      case "record":
        return objectOf(field.fields.flatMap(([name, each]) => {
          const json = this.#read(each);
          return json === undefined ? [] : [([name, json])];
        }));
      case "List":
      case "Map":
        return field.whole ? this.#read(field.whole) : this.#rows(field);
      default:
        return this.#leaf(field);
    }
  }

  /** @param {Collection} field */
  #rows({ kind, rows }) {
    if (kind === "List") return `[${rows.map((row) => this.#read(row.value)).join(",")}]`;
    const entries = new Map();
    for (const { key, value } of rows) {
      const name = key && JSON.parse(this.#read(key) ?? "");
      if (key && entries.has(name)) this.mistakes.set(key.path, "An earlier row has this key.");
      entries.set(name, this.#read(value));
    }
    return objectOf(entries);
  }

  /** @param {Leaf} field */
  #leaf(field) {
    const { path, kind, initial } = field, file = this.draft.files.get(path);
    const uploaded = this.draft.get(`${path}#uploaded`), pickedName = this.draft.get(`${path}#picked`);
    if (file) this.picked.push({ field, file });
    if (file && !uploaded) return "null";
    try {
      if (pickedName && !uploaded) throw new Mistake(`Pick ${pickedName} again: a browser forgets a file when its page is reloaded.`);
      const isUntouched = initial !== undefined && kind !== "choice" && !this.draft.has(path);
      const json = isUntouched ? initial : READERS[kind](uploaded || field.text);
      if (["File", "Dir", "Duration", "Json"].includes(kind)) this.unsure.push({ field, json });
      return json;
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      this.mistakes.set(path, error.message);
      return "null";
    }
  }
}

/** @type {Record<Leaf["kind"], (text: string) => string>} */
const READERS = {
  Text: (text) => JSON.stringify(text),
  Bool: (text) => String(text === "true"),
  choice: (text) => needed(text, "Choose one."),
  File: (text) => JSON.stringify(needed(text, "Give a path on the server, or upload a file.")),
  Dir: (text) => JSON.stringify(needed(text, "Give the path of a folder on the server.")),
  Duration: (text) => JSON.stringify(needed(text, "Give a length of time, such as 90s or 2h.").trim()),
  Time: (text) => JSON.stringify(new Date(needed(text, "Give a date and a time."))),
  Int(text) {
    if (!/^[-+]?\d+$/.test(text.trim())) throw new Mistake("Give a whole number, such as 12.");
    const number = BigInt(text);
    if (number > LARGEST_INT || number < -LARGEST_INT - 1n) throw new Mistake("This does not fit in 64 bits.");
    return String(number);
  },
  Float(text) {
    const [whole, sign, before, after, exponent] = text.trim().match(DECIMAL) ?? [];
    if (!whole) throw new Mistake(`Give a number${text.includes(",") ? " with a point and no comma" : ""}, such as 0.5.`);
    if (!Number.isFinite(Number(text))) throw new Mistake("This is too large for a Float.");
    return `${sign === "-" ? "-" : ""}${before || 0}.${after || 0}${exponent ?? ""}`;
  },
  Json(text) {
    try {
      JSON.parse(text.trim() || "null");
    } catch (error) {
      throw new Mistake(`This is not JSON: ${/** @type {Error} */ (error).message}`);
    }
    return text.trim() || "null";
  },
};

/** @type {(text: string, advice: string) => string} */
function needed(text, advice) {
  if (!text.trim()) throw new Mistake(advice);
  return text;
}
