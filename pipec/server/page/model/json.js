// JSON that keeps users' data as it was written. JavaScript's own values would round an Int of 64 bits, turn `1.0`
// into `1`, and put keys such as "10" first. So the page holds such data as JSON text, from the reply to the request.

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}:,]|[^\s"[\]{}:,]+/g;
const LONGEST_LINE = 72;
const LONG_TEXT = 10_000;
const MOST_REMEMBERED = 20;

/** @type {WeakMap<object, Map<string, string>>} */
const written = new WeakMap();

/** JSON text that `stringify` passes on as it is. */
export class Verbatim {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * As `JSON.parse` for valid JSON, but `membersOf` then knows each object and list in the result.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const tokens = new RegExp(TOKENS);
  let start = 0;
  const next = () => {
    const found = tokens.exec(text);
    if (!found) throw new SyntaxError("The server's reply was cut off.");
    start = found.index;
    return found[0];
  };
  /** @type {(token: string) => unknown} */
  function value(token) {
    if (token !== "[" && token !== "{") return JSON.parse(token);
    const isList = token === "[", entries = [], members = new Map();
    while ((token = next()) !== (isList ? "]" : "}")) {
      if (token === ",") continue;
      /** @type {string} */
      const key = isList ? String(entries.length) : JSON.parse(token);
      if (!isList) token = next() && next();
      const from = start;
      entries.push([key, value(token)]);
      members.set(key, text.slice(from, tokens.lastIndex));
    }
    const made = isList ? entries.map(([, each]) => each) : Object.fromEntries(entries);
    written.set(made, members);
    return made;
  }
  return value(next());
}

/**
 * The JSON text of each member of an object or list that `parse` gave, in the written order.
 * @type {(parsed: any) => Map<string, string>}
 */
export const membersOf = (parsed) => written.get(parsed) ?? new Map();

/** @type {(members: Iterable<[string, string]>) => string} */
export const objectOf = (members) => `{${[...members].map(([key, text]) => `${JSON.stringify(key)}:${text}`).join(",")}}`;

/**
 * A request's body, whose members may be `Verbatim`.
 * @param {Record<string, unknown>} body
 */
export function stringify(body) {
  const given = Object.entries(body).filter(([, value]) => value !== undefined);
  return objectOf(given.map(([key, value]) => [key, value instanceof Verbatim ? value.text : JSON.stringify(value)]));
}

/** The same data, laid out for reading: on one line if it is short, else a member to a line. */
export const pretty = remembered((text) => laidOut(text, ""));

/** As `membersOf`, from JSON text. */
export const membersIn = remembered((text) => membersOf(parse(text)));

/**
 * Views ask again at each drawing, which would be slow for a long text.
 * @template T
 * @param {(text: string) => T} work
 */
function remembered(work) {
  /** @type {Map<string, T>} */
  const known = new Map();
  return (/** @type {string} */ text) => {
    if (text.length < LONG_TEXT) return work(text);
    const result = known.get(text) ?? work(text);
    if (known.size > MOST_REMEMBERED) known.clear();
    known.set(text, result);
    return result;
  };
}

/** @type {(text: string, indent: string) => string} */
function laidOut(text, indent) {
  if (!/^[[{]/.test(text)) return text;
  const isList = text[0] === "[", [open, close] = isList ? "[]" : "{}", inner = `${indent}  `;
  const lines = [...membersOf(parse(text))]
    .map(([key, member]) => (isList ? "" : `${JSON.stringify(key)}: `) + laidOut(member, inner));
  const fits = text.length + indent.length <= LONGEST_LINE;
  if (fits || (isList && lines.every((line) => /^[-\d]/.test(line)))) return open + lines.join(", ") + close;
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}
