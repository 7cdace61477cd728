// The editor's own icons: one for each kind of node, and for each command.
import { h } from "../../../server/page/ui/dom.js";
import { lineIcon } from "../../../server/page/ui/icons.js";

const LOOP = "M2.5 7.5v-1a2 2 0 0 1 2-2h9M11.5 2.5l2 2l-2 2M13.5 8.5v1a2 2 0 0 1-2 2h-9M4.5 13.5l-2-2l2-2";
const FORK = "M8 2v4M8 6c0 3-4.5 2-4.5 5.5V14M8 6c0 3 4.5 2 4.5 5.5V14";
const CLOCK = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5M8 4.75V8l2.25 1.5";
const NESTED = "M2 2.5h12v11H2zM5.5 6h5v4h-5z";

/** @type {Record<string, string>} */
const PATHS = {
  input: "M8 2v8M4.5 6.5L8 10l3.5-3.5M2.5 13.5h11",
  output: "M3.5 14V2.5M3.5 3h9l-2 3l2 3h-9",
  shell: "M3 4.5L6.5 8L3 11.5M8.5 12H13",
  python: "M5 4.5L1.75 8L5 11.5M11 4.5L14.25 8L11 11.5M9 3l-2 10",
  template: "M3 4V3h10v1M8 3v10M6 13h4",
  return: "M12 3c-3-1-3.7 1-4 5s-1 6-4 5M5 7h6",
  let: "M3.5 6h9M3.5 10h9",
  ask: "M5.25 5.75a2.75 2.75 0 1 1 4 2.45C8.5 8.6 8 9.1 8 10M8 13v.1",
  wait: "M4 2h8M4 14h8M5 2c0 6 6 6 6 12M11 2c0 6-6 6-6 12",
  signal: "M14 2L2 6.5l5 2.5l2.5 5zM14 2L7 9",
  sleep: CLOCK,
  fail: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  stage: "M8 1.75l5.5 3v6.5l-5.5 3l-5.5-3v-6.5zM2.5 4.75L8 8l5.5-3.25M8 8v6.25",
  call: NESTED,
  switch: FORK,
  if: FORK,
  for: LOOP,
  map: LOOP,
  filter: LOOP,
  foreach: LOOP,
  while: LOOP,
  parallel: "M3.5 2.5v11M8 2.5v11M12.5 2.5v11",
  add: "M8 3v10M3 8h10",
  less: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.75 3.75 0 0 1 0 7.5H6",
  redo: "M10.5 3l3 3l-3 3M13.5 6h-7a3.75 3.75 0 0 0 0 7.5H10",
  connect: "M2 2.5h3v3H2zM11 10.5h3v3h-3zM5 4c6 0 0 8 6 8",
  disconnect: "M2 2.5h3v3H2zM11 10.5h3v3h-3zM6 10l4-4",
  rename: "M10.5 2.5l3 3l-8 8h-3v-3z",
  duplicate: "M5.5 5.5h8v8h-8zM2.5 10.5v-8h8",
  delete: "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
  earlier: "M8 13V3M4 7l4-4l4 4",
  later: "M8 3v10M4 9l4 4l4-4",
  move: "M2 8h8M7 5l3 3l-3 3M10 2.5h3.5v11H10",
  unwrap: "M5 2.5H2.5v11H5M11 2.5h2.5v11H11M6.5 6.5l3 3M9.5 6.5l-3 3",
  extract: NESTED,
  note: "M2.5 2.5h11v8.5H8L4.5 14v-3h-2z",
  try: "M4.5 2.75v10.5L13 8z",
};

/** @param {string} name */
export const symbol = (name) => lineIcon(PATHS[name] ?? PATHS.fail);

/**
 * The coloured tile that stands for a kind of node.
 * @param {string} kind
 */
export const tile = (kind) => h("span", { "class": "tile", "data-kind": kind }, symbol(kind));
