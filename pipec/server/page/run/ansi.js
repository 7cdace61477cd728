// Text with a terminal's escapes. Colours and bold are kept, and the rest is dropped.
import { h } from "../ui/dom.js";

/** @import { Child } from "../ui/dom.js" */

// eslint-disable-next-line no-control-regex
const ESCAPE = /\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])/g;
const COLOURS = ["grey", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

/**
 * The line as a terminal would show it, with each match of `search` marked.
 * @type {(line: string, search: string) => Child}
 */
export function painted(line, search) {
  const style = { colour: "", isBold: false };
  /** @type {Child[]} */
  const pieces = [];
  let from = 0;
  for (const found of [...line.matchAll(ESCAPE), null]) {
    const text = marked(line.slice(from, found?.index), search);
    const looks = `${style.colour} ${style.isBold ? "bold" : ""}`.trim();
    pieces.push(looks ? h("span", { class: looks }, text) : text);
    if (found?.[2] === "m") apply(found[1].split(";").map(Number), style);
    if (found) from = found.index + found[0].length;
  }
  return pieces;
}

/** @type {(codes: number[], style: { colour: string, isBold: boolean }) => void} */
function apply(codes, style) {
  for (let code; (code = codes.shift()) !== undefined;) {
    if ([0, 1, 22].includes(code)) style.isBold = code === 1;
    if ([0, 38, 39].includes(code)) style.colour = "";
    if ([3, 9].includes(Math.floor(code / 10)) && code % 10 < 8) style.colour = COLOURS[code % 10];
    // These take a colour's number, or its red, green and blue.
    if (code === 38 || code === 48) codes.splice(0, codes[0] === 5 ? 2 : 4);
  }
}

/** @type {(text: string, search: string) => Child} */
function marked(text, search) {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((piece, index) => index % 2 ? h("mark", {}, piece) : piece);
}
