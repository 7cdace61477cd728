// A form as data: its types, its initial values and its draft give a tree of fields, which `fields.js` draws and
// `reading.js` reads.
import { membersIn, membersOf, pretty } from "../model/json.js";

/** @import { Draft } from "../model/drafts.js" */
/** @import { Port, Types } from "../model/replies.js" */

/**
 * @typedef {object} Slot The place of one value in a form.
 * @property {string} path Its key in the draft.
 * @property {string} label
 * @property {string} type As it is written in a graph.
 * @property {string} [initial] JSON text.
 * @property {string} [doc]
 * @property {boolean} [isDefault] Whether `initial` is what the server takes if the value is left out.
 * @property {string} [computed] The expression that the server works out if the value is left out.
 * @property {boolean} [takesSheet]
 */
/** @typedef {"Text" | "Int" | "Float" | "Bool" | "File" | "Dir" | "Time" | "Duration" | "Json"} Scalar */
/** @typedef {{ id: string, key: Field | null, value: Field }} Row */
/** @typedef {Slot & { kind: Scalar | "choice", text: string, choices?: string[] }} Leaf */
/** @typedef {Slot & { kind: "optional", inner: Field | null }} Optional */
/** @typedef {Slot & { kind: "record", fields: [string, Field][] }} Group */
/** @typedef {{ ways: string[], way: string, rows: Row[], whole: Field | null }} Contents As rows, or as one field. */
/** @typedef {Slot & Contents & { kind: "List" | "Map" }} Collection */
/** @typedef {Leaf | Optional | Group | Collection} Field */

// A longer list or map is typed as JSON, which stays quick at any length.
const MOST_ROWS = 50;
/** @type {Scalar[]} */
const SCALARS = ["Text", "Int", "Float", "Bool", "File", "Dir", "Time", "Duration"];

export class Shape {
  /**
   * @param {Draft} draft
   * @param {Types} types
   */
  constructor(draft, types) {
    this.draft = draft;
    this.types = types;
  }

  /**
   * @param {Slot} slot
   * @returns {Field}
   */
  field(slot) {
    const { type, computed } = slot, named = this.#named(type);
    if (computed) return this.#optional(slot, { ...slot, computed: undefined }, slot.initial !== undefined);
    if (Array.isArray(named)) return this.choice(slot, named.map((each) => JSON.stringify(each)));
    if (typeof named === "object") return this.group(slot, named);
    if (type.endsWith("?")) {
      const initial = slot.initial === "null" ? undefined : slot.initial;
      return this.#optional(slot, { ...slot, type: type.slice(0, -1), initial }, initial !== undefined);
    }
    const [, kind, element] = type.match(/^(List|Map)<(.*)>$/) ?? [];
    if (kind === "List" || kind === "Map") return this.#collection(slot, kind, element);
    return this.#leaf(slot, SCALARS.find((each) => each === named.split(" ")[0]) ?? "Json");
  }

  /**
   * A record's fields, or with no label a pipeline's inputs.
   * @type {(slot: Slot, ports: Record<string, Port>) => Group}
   */
  group(slot, ports) {
    const given = members(slot.initial);
    /** @type {(name: string) => Slot} */
    const slotOf = (name) => {
      const port = ports[name], fallback = membersOf(port).get("default"), initial = given.get(name) ?? fallback;
      return {
        path: `${slot.path}/${encodeURIComponent(name)}`,
        label: slot.label ? `${slot.label}.${name}` : name,
        type: port.type,
        initial,
        doc: port.doc,
        isDefault: initial !== undefined && initial === fallback,
        computed: port["default.$"],
        takesSheet: !slot.label,
      };
    };
    const names = [...membersOf(ports).keys()];
    return { ...slot, kind: "record", fields: names.map((name) => [name, this.field(slotOf(name))]) };
  }

  /**
   * The choices, and the text of the one that is chosen, are JSON.
   * @type {(slot: Slot, choices: string[]) => Leaf}
   */
  choice(slot, choices) {
    const text = this.draft.get(slot.path) ?? slot.initial ?? "";
    return { ...slot, kind: "choice", choices, text: choices.includes(text) ? text : "" };
  }

  /**
   * A type's definition, or else the type itself.
   * @param {string} type
   */
  #named(type) {
    return Object.hasOwn(this.types, type) ? this.types[type] : type;
  }

  /** @type {(slot: Slot, kind: Scalar) => Leaf} */
  #leaf(slot, kind) {
    return { ...slot, kind, text: this.draft.get(slot.path) ?? (slot.initial ? textOf(slot.initial, kind) : "") };
  }

  /**
   * The inner field is made only when it is wanted, since a record may hold itself.
   * @type {(slot: Slot, inner: Slot, isGivenAtFirst: boolean) => Optional}
   */
  #optional(slot, inner, isGivenAtFirst) {
    const isGiven = (this.draft.get(`${slot.path}#given`) ?? String(isGivenAtFirst)) === "true";
    const place = { path: `${slot.path}/?`, doc: undefined, isDefault: false };
    return { ...slot, kind: "optional", inner: isGiven ? this.field({ ...inner, ...place }) : null };
  }

  /** @type {(slot: Slot, kind: "List" | "Map", element: string) => Collection} */
  #collection(slot, kind, element) {
    const { path, label, type, initial } = slot, given = [...members(initial)];
    const named = this.#named(element), holdsRecords = typeof named === "object" && !Array.isArray(named);
    const takesSheet = slot.takesSheet && kind === "List" && holdsRecords;
    const ways = [given.length > MOST_ROWS ? "JSON" : "Rows", ...takesSheet ? ["Sheet"] : []];
    const way = ways.find((each) => each === this.draft.get(`${path}#way`)) ?? ways[0];
    if (way !== "Rows") {
      const whole = way === "JSON"
        ? this.#leaf({ path: `${path}/json`, label, type, initial }, "Json")
        : this.#leaf({ path: `${path}/sheet`, label, type, takesSheet }, "File");
      return { ...slot, kind, ways, way, rows: [], whole };
    }
    // A row keeps its id when one above it is removed, while its label counts the rows as they are now.
    const ids = this.draft.get(`${path}#rows`)?.split(",").filter(Boolean) ?? given.map((_, index) => String(index));
    const rows = ids.map((id, index) => {
      const [key, value] = given[Number(id)] ?? [], name = `${label} ${index + 1}`;
      const keySlot = { path: `${path}/${id}/key`, label: `key of ${name}`, type: "Text", initial: JSON.stringify(key) };
      return {
        id,
        key: kind === "Map" ? this.#leaf(keySlot, "Text") : null,
        value: this.field({ path: `${path}/${id}/value`, label: name, type: element, initial: value }),
      };
    });
    return { ...slot, kind, ways, way, rows, whole: null };
  }
}

/** @param {string | undefined} json */
const members = (json) => membersIn(json ?? "null");

/**
 * What a field shows for a value.
 * @type {(json: string, kind: Scalar) => string}
 */
function textOf(json, kind) {
  if (kind === "Json") return pretty(json);
  if (!json.startsWith('"')) return json;
  const text = JSON.parse(json), time = new Date(text);
  // A time is shown in the browser's zone.
  return kind === "Time" && time.getTime()
    ? new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, "2026-03-01T02:00:00".length)
    : text;
}
