// Counts, sizes, times and messages, as people read them.
import { h } from "./dom.js";

const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto", style: "short" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];

/** @param {number} count */
export const figure = (count) => count.toLocaleString("en");

/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) => `${figure(count)} ${count === 1 ? one : many}`;

/** @param {string} moment In ISO 8601. */
export const dateAndTime = (moment) => MOMENT.format(new Date(moment));

/** @type {(text: string, most: number) => string} */
export const shortened = (text, most) => text.length > most ? `${text.slice(0, most)}…` : text;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Descriptions and the server's messages put names between backticks.
 * @type {(text: string) => import("./dom.js").Child}
 */
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((piece, at) => at % 2 ? h("code", {}, piece) : piece);

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))}ms`;
  if (seconds < 60) return `${seconds.toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMGT"[power]}B` : `${bytes} B`;
}

/** @param {number} seconds From now, so negative for the past. */
export function relative(seconds) {
  const [unit, length] = UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  if (unit && length) return RELATIVE.format(Math.trunc(seconds / length), unit);
  return seconds > 1 ? "within a minute" : "just now";
}
