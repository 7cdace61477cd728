// Line icons on a grid of 16, in the colour of the text beside them.
import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const PATHS = {
  logo: "M2 4.5h4a2 2 0 0 1 2 2v3a2 2 0 0 0 2 2h4",
  pipelines: "M2 2.5h4v4H2zM10 9.5h4v4h-4zM6 4.5h4a2 2 0 0 1 2 2v3",
  runs: "M2 3.5h6M5 8h6M8 12.5h6",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  state: "M5.5 2.5C3 2.5 5 8 2.5 8C5 8 3 13.5 5.5 13.5M10.5 2.5C13 2.5 11 8 13.5 8C11 8 13 13.5 10.5 13.5",
  space: "M2.5 4c0-2.7 11-2.7 11 0s-11 2.7-11 0v8c0 2.7 11 2.7 11 0V4M2.5 8c0 2.7 11 2.7 11 0",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  download: "M8 2v8M4.5 7L8 10.5L11.5 7M2.5 13.5h11",
  upload: "M8 10.5v-8M4.5 5.5L8 2l3.5 3.5M2.5 13.5h11",
  add: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  next: "M6 3.5L10.5 8L6 12.5",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  start: "M4.5 2.75v10.5L13 8z",
  stop: "M4 4h8v8H4z",
  again: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12.5 1.5v3h-3",
  keep: "M4 2h8v12l-4-3l-4 3z",
  clear: "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
  trigger: "M9 1.5L3 9h4.5L7 14.5L13 7H8.5z",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  completed: `${RING}M5.3 8.2l1.9 1.9l3.5-4`,
  failed: `${RING}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  waiting: `${RING}M8 4.75V8l2.25 1.5`,
  cancelled: `${RING}M6.25 6.25h3.5v3.5h-3.5z`,
  interrupted: `${RING}M8 4.75V8.5M8 11v.1`,
  pending: RING,
  skipped: `${RING}M5.25 8h5.5`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) => lineIcon(PATHS[name], name);

/** @type {(path: string, name?: string) => import("./dom.js").View} */
export function lineIcon(path, name) {
  const props = { "class": "icon", "data-icon": name, "viewBox": "0 0 16 16", "aria-hidden": true };
  return h("svg", props, h("path", { d: path }));
}
