// The keys. A letter is a command only while the canvas or the list has the focus.
import { ADD, COMMANDS, REDO, TRY, UNDO } from "./commands.js";
import { attempt, file } from "./model/file.js";
import { select, selection } from "./model/selection.js";
import { isAsking } from "./ui/dialogs.js";

/** @import { Command } from "./commands.js" */

/** @type {Record<string, string>} */
const KEY_NAMES = { "ArrowUp": "↑", "ArrowDown": "↓", " ": "Space" };

/** The node that the keyboard is on. With Ctrl, the arrows move it and leave the selection as it is. */
export const cursor = { node: "", since: -1 };

export const currentNode = () => cursor.since === selection.changes ? cursor.node : selection.nodes.at(-1);

/** @param {KeyboardEvent} event */
export function onStageKey(event) {
  const keys = nameOf(event), names = file.view?.pipeline?.nodes.map((node) => node.name) ?? [];
  const current = currentNode() ?? "", at = names.indexOf(current), last = names.length - 1;
  /** @type {Record<string, number>} */
  const places = { "↑": Math.max(at - 1, 0), "↓": Math.min(at + 1, last), "Home": 0, "End": last };
  const [, held, key] = keys.match(/^(Shift |Ctrl )?(.*)$/) ?? [];
  const next = names[places[key]];
  // Going back over a node that is selected lets go of the one that is left.
  const kept = selection.nodes.filter((name) => name !== next && !(name === current && selection.nodes.includes(next)));
  if (next && held === "Ctrl ") moveCursor(next, selection.nodes);
  else if (next && held) select([...kept, next]);
  else if (next) select([next]);
  else if (key === "Space" && current) toggle(current);
  else if (keys === "Ctrl A") select(names.slice(1, -1));
  else if (keys === "Escape") select([]);
  else if (!run([ADD, TRY, ...COMMANDS], keys)) return;
  event.preventDefault();
}

/**
 * Undo and redo work anywhere but in a field, which has its own.
 * @param {KeyboardEvent} event
 */
export function onPageKey(event) {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  if (!isTyping && !isAsking() && run([UNDO, REDO], nameOf(event))) event.preventDefault();
}

/** @param {string} name */
function toggle(name) {
  const others = selection.nodes.filter((each) => each !== name);
  moveCursor(name, others.length < selection.nodes.length ? others : [...others, name]);
}

/** @type {(name: string, selected: string[]) => void} */
function moveCursor(name, selected) {
  select(selected);
  Object.assign(cursor, { node: name, since: selection.changes });
}

/** @type {(commands: Command[], keys: string) => boolean} */
function run(commands, keys) {
  const command = commands.find((each) => each.keys.includes(keys) && each.applies());
  if (command) attempt(command.run);
  return Boolean(command);
}

/**
 * As a command's `keys` are written. Cmd counts as Ctrl.
 * @param {KeyboardEvent} event
 */
function nameOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const name = KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  return [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && "Shift", name].filter(Boolean).join(" ");
}
