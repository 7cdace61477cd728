// What several views show: resources that may not have come yet, times, links to runs, and users' values.
import { addressOf } from "../model/address.js";
import { membersOf, pretty } from "../model/json.js";
import { now } from "../model/server.js";
import { badge, button, empty, facts, notice, tag } from "../ui/components.js";
import { h, redraw } from "../ui/dom.js";
import { capitalised, counted, dateAndTime, duration, relative } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { picture } from "../ui/picture.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Resource } from "../model/server.js" */
/** @import { Drawing, RunStatus, Timed } from "../model/replies.js" */

const LONGEST_VALUE = 4000;
const LONGEST_QUOTED = 80;

/** @type {Set<string>} The long values that the user has asked to see whole. */
const shownWhole = new Set();

/**
 * The view of a resource's data, once that has come.
 * @template T
 * @param {Resource<T>} resource
 * @param {(data: T) => Child} view
 * @returns {Child}
 */
export function loaded({ data, error }, view) {
  if (data) return view(data);
  return error ? notice("failed", capitalised(error.message)) : h("p", { class: "loading" }, "Loading…");
}

/** @param {string} status */
export const isLive = (status) => status === "running" || status === "waiting";

/** @param {string[]} statuses */
export const statusOptions = (statuses) => [["", "Any status"], ...statuses.map((each) => [each, capitalised(each)])];

/** @param {string} moment */
export const ago = (moment) =>
  h("time", { datetime: moment, title: dateAndTime(moment) }, relative((Date.parse(moment) - now()) / 1000));

/** @param {string} moment */
export const at = (moment) => h("time", { datetime: moment }, dateAndTime(moment));

/**
 * How long something took, or has taken so far.
 * @param {Timed} timed
 */
export function took({ status, started_at, ended_at }) {
  if (!started_at || status === "skipped" || !(ended_at || isLive(status))) return "";
  return duration(((ended_at ? Date.parse(ended_at) : now()) - Date.parse(started_at)) / 1000);
}

/** @type {(run: string, step?: string) => Child} */
export const runLink = (run, step) => h("a", { class: "id", href: addressOf("runs", run, { step }) }, run);

/** @type {(file: string, name: string, query?: import("../model/http.js").Query) => string} */
export const pipelineAddress = (file, name, query) => addressOf("pipelines", name, { file, ...query });

/** @type {(run: { status: RunStatus, kept: boolean }) => Child} */
export const runBadges = ({ status, kept }) => [badge(status), kept && [" ", tag(icon("keep"), "kept")]];

/** @type {(drawing: Drawing, state?: Parameters<typeof picture>[1]) => Child} */
export function pictureOf({ svg, why_not }, state) {
  return svg ? picture(svg, state) : empty("pipelines", "There is no picture", capitalised(why_not ?? ""));
}

/**
 * The members of an object that the server sent.
 * @type {(named: object | null) => Child}
 */
export const values = (named) => facts([...membersOf(named)].map(([name, json]) => [name, value(json)]));

/**
 * JSON, except for a long text, which is easier to read without escapes.
 * @type {(json: string) => Child}
 */
export function value(json) {
  const isCut = json.length > LONGEST_VALUE && !shownWhole.has(json);
  const whole = () => json.startsWith('"') && json.length > LONGEST_QUOTED ? JSON.parse(json) : pretty(json);
  const showWhole = () => {
    shownWhole.add(json);
    redraw();
  };
  return [
    h("pre", { class: "value" }, isCut ? `${json.slice(0, LONGEST_VALUE)}…` : whole()),
    isCut && button(`Show all ${counted(json.length, "character")}`, showWhole, { class: "link" }),
  ];
}
