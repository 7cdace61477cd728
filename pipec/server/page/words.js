// Statuses, times, sizes and values, as people read them.
import { button } from "./controls.js";
import { facts, h } from "./dom.js";

const LONGEST_LINE = 80;
const LONGEST_VALUE = 4000;

/** A node that has several steps takes the first of these that any has. */
export const MARKS = {
  failed: "✗", running: "▶", waiting: "◷", cancelled: "■", interrupted: "!", completed: "✓", pending: "○", skipped: "↷",
};

export const badge = (status) => h("span", { class: "badge", "data-status": status }, `${MARKS[status]} ${status}`);
export const faint = (text) => h("span", { class: "faint" }, text);
export const doc = (text) => text ? h("p", { class: "doc" }, text) : null;
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const time = (moment) => moment && h("time", { datetime: moment }, new Date(moment).toLocaleString());
export const runAddress = (run, step) => `#/runs/${run}${step ? `?${new URLSearchParams({ step })}` : ""}`;
export const runLink = (run, step) => h("a", { href: runAddress(run, step) }, run);

export function failure(text) {
  return h("pre", { class: "failure", "data-status": "failed" }, text);
}

export function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 1) return `${Math.floor(seconds * 1000)}ms`;
  if (seconds < 60) return `${seconds.toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMGT"[power]}B` : `${bytes} B`;
}

/** A titled list of named values, or null if there are none. */
export function values(title, named) {
  const pairs = Object.entries(named ?? {}).map(([name, each]) => [name, value(each)]);
  return pairs.length ? h("section", { "aria-label": title }, h("h3", {}, title), facts(pairs)) : null;
}

export function value(data) {
  const text = written(data);
  const shown = h("pre", { class: "value" }, text.slice(0, LONGEST_VALUE));
  if (text.length <= LONGEST_VALUE) return shown;
  const more = button(`Show all ${counted(text.length, "character")}`, () => {
    Object.assign(shown, { textContent: text, tabIndex: 0 }).focus();
    more.remove();
  }, { class: "link" });
  return h("div", {}, shown, more);
}

// JSON, except for a long text, which is easier to read without escapes.
function written(data) {
  const line = JSON.stringify(data);
  if (line.length <= LONGEST_LINE) return line;
  if (typeof data === "string") return data;
  if (Array.isArray(data) && typeof data[0] !== "object") return `[${data.map((each) => JSON.stringify(each)).join(", ")}]`;
  return JSON.stringify(data, null, 2);
}
