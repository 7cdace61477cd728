// Every action, once. Each has a button and a key, and works the same from the canvas and from the list.
import { edit, file, isEditable, nodeNamed, rewire, send, showPipeline, wireKey, wiresThatFit } from "./model/file.js";
import { selection } from "./model/selection.js";
import { startTrial, trial } from "./model/trial.js";
import { ask, choose } from "./ui/dialogs.js";

/** @import { Node, Wire } from "./model/view.d.ts" */
/** @import { Field } from "./ui/dialogs.js" */
/** @typedef {{ label: string, icon: string, keys: string[], applies: () => unknown, run: () => unknown }} Command */
/** @typedef {{ group: string, title: string, kind: string, doc: string, add: (into: number) => unknown }} Entry */

/** The one node that is selected. */
const node = () => selection.nodes.length === 1 ? nodeNamed(selection.nodes[0]) : undefined;
const members = () => selection.nodes.filter((name) => name !== "input" && name !== "output");
const member = () => members().length === 1 ? node() : undefined;
const pipeline = () => file.view?.pipeline;
// A change that is still on its way may be the one to step over.
const canUndo = () => file.view?.can_undo || file.pending;
const canRedo = () => file.view?.can_redo || file.pending;
const wiresOf = (name = "") => pipeline()?.wires.filter((wire) => [wire.source, wire.target].includes(name)) ?? [];

/** @type {(label: string, icon: string, keys: string, applies: () => unknown, run: () => unknown) => Command} */
const command = (label, icon, keys, applies, run) =>
  ({ label, icon, keys: keys.split(", "), applies: () => isEditable() && applies(), run });

/** @type {(work: (node: Node) => unknown) => () => unknown} */
const onNode = (work) => () => work(/** @type {Node} */ (node()));

export const ADD = command("Add", "add", "A", pipeline, add);
export const UNDO = command("Undo", "undo", "Ctrl Z", canUndo, () => send("/undo"));
export const REDO = command("Redo", "redo", "Ctrl Shift Z, Ctrl Y", canRedo, () => send("/redo"));
export const TRY = command("Try", "try", "T", () => pipeline() && trial.report?.status !== "running", chooseTrial);
export const NEW_PIPELINE = command("New pipeline", "add", "Shift N", () => true, addPipeline);

/** Those that are about the selection, or with none about the pipeline. */
export const COMMANDS = [
  command("Connect", "connect", "C", node, onNode(connect)),
  command("Disconnect", "disconnect", "D, Delete, Backspace", () => selection.wire, disconnect),
  command("Disconnect", "disconnect", "D", () => wiresOf(node()?.name).length, disconnect),
  command("Set argument", "let", "S", () => node()?.inputs.some((x) => x.takes_expression), onNode(chooseArgument)),
  command("Add case", "switch", "K", () => ["switch", "if"].includes(node()?.kind ?? ""), onNode(addCase)),
  command("Signature", "input", "O", () => pipeline() && isAboutPipeline(), () => setSignature()),
  command("Edit text", "python", "E", () => member()?.declared || (pipeline() && isAboutPipeline()), redeclare),
  command("Rename", "rename", "R, F2", () => member() && member()?.kind !== "if", onNode(rename)),
  command("Note", "note", "N", () => node() || (pipeline() && isAboutPipeline()), setNote),
  command("Duplicate", "duplicate", "Y, Ctrl D", hasMembers, () => edit({ do: "Duplicate", nodes: members() })),
  command("Delete", "delete", "Delete, Backspace", hasMembers, () => edit({ do: "Delete", nodes: members() })),
  command("Run earlier", "earlier", "Alt ↑", member, onNode(({ name }) => reorder(name, true))),
  command("Run later", "later", "Alt ↓", member, onNode(({ name }) => reorder(name, false))),
  command("Wrap in for", "for", "F", hasMembers, () => wrapInFor(members())),
  command("Wrap in if", "if", "I", hasMembers, () => wrapInIf(members())),
  command("Wrap in parallel", "parallel", "P", hasMembers, wrapInParallel),
  command("Unwrap block", "unwrap", "U", selectedBlock, () => edit({ do: "Unwrap", block: selectedBlock() })),
  command("Move to block", "move", "M", () => hasMembers() && pipeline()?.blocks[1], move),
  command("Extract pipeline", "extract", "X", hasMembers, extract),
  { ...NEW_PIPELINE, applies: () => NEW_PIPELINE.applies() && isAboutPipeline() },
];

/** The block whose frame is selected, or the one that the selected node is or stands in. A new node goes there. */
export function selectedBlock() {
  const chosen = nodeNamed(selection.nodes.at(-1));
  const own = pipeline()?.frames.find((frame) => frame.node === chosen?.name)?.block;
  return selection.block ?? own ?? chosen?.block ?? 0;
}

/** @returns {Entry[]} */
export function paletteEntries() {
  const offers = (file.view?.palette ?? []).map(({ operation, ...offer }) =>
    ({ ...offer, add: (/** @type {number} */ into) => edit({ ...operation, into }) }));
  const group = "Control", isDeclared = (/** @type {Entry} */ entry) => !["New", "Stages"].includes(entry.group);
  return [
    ...offers.filter(isDeclared),
    { group, title: "For each", kind: "for", doc: "Repeats a block for each item of a list.", add: addFor },
    { group, title: "If", kind: "if", doc: "Runs a block only if a condition holds.", add: addIf },
    { group, title: "Named value", kind: "let", doc: "Gives an expression a name, with let.", add: addLet },
    ...offers.filter((entry) => !isDeclared(entry)),
  ];
}

/** @type {(title: string, wires: Wire[], action: "Connect" | "Disconnect", none?: string) => void} */
export function chooseWire(title, wires, action, none) {
  const options = wires.map((wire) => ({ title: wireKey(wire), detail: wire.type, run: () => rewire(action, wire) }));
  choose(title, options, none);
}

function wrapInParallel() {
  return edit({ do: "Wrap", nodes: members(), kind: "parallel" });
}

function hasMembers() {
  return members().length > 0;
}

function isAboutPipeline() {
  return !hasMembers() && !selection.wire && selection.block === null;
}

function add() {
  const into = selectedBlock();
  choose(into ? `Add a node in \`${pipeline()?.blocks[into]}\`` : "Add a node", paletteEntries().map((entry) =>
    ({ title: entry.title, kind: entry.kind, detail: entry.doc || entry.group, run: () => entry.add(into) })));
}

/** @param {Node} node */
async function connect({ name }) {
  // Wires into `after` or a loop's `key` are possible almost everywhere, so they come last.
  /** @param {Wire} wire */
  const rank = ({ target, input }) => Number(nodeNamed(target)?.inputs.find((x) => x.name === input)?.is_minor ?? 0);
  const wires = (await wiresThatFit(name)).toSorted((one, other) => rank(one) - rank(other));
  chooseWire(`Connect \`${name}\``, wires, "Connect", `No port fits one of \`${name}\`.`);
}

function disconnect() {
  if (selection.wire) return rewire("Disconnect", selection.wire);
  chooseWire(`Disconnect \`${node()?.name}\``, wiresOf(node()?.name), "Disconnect");
}

/** @param {Node} node */
function chooseArgument({ name, inputs }) {
  const options = inputs.filter((port) => port.takes_expression).map((port) =>
    ({ title: port.name, detail: port.type, run: () => setArgument(name, port.name) }));
  if (options.length === 1) options[0].run();
  else choose(`Set an argument of \`${name}\``, options);
}

/** @type {(name: string, input: string) => void} */
export function setArgument(name, input) {
  const port = () => nodeNamed(name)?.inputs.find((each) => each.name === input);
  const hint = `An expression${port()?.type ? ` of type \`${port()?.type}\`` : ""}.`
    + ' It can read parameters and nodes by name. Text goes in quotes, as in `"hello"`.'
    + " It replaces any wires into this input.";
  const field = { name: "value", label: input, hint, isOptional: true, inFile: () => port()?.value };
  ask({ title: `Set an argument of \`${name}\``, verb: "Set", fields: [{ ...field, placeholder: port()?.default }] },
    ({ value }) => edit({ do: "SetArgument", node: name, input, value }));
}

/** @param {Node} node */
function addCase({ name, kind, inputs }) {
  const reads = inputs.filter((port) => !port.is_minor).map((port) => `\`${port.name}\``).join(", ");
  const hint = reads && `It can read ${reads}.`;
  /** @type {Field[]} */
  const fields = kind === "if"
    ? [{ name: "condition", label: "Condition", hint: "Leave it empty to add the `else`.", isOptional: true }]
    : [{ name: "name", label: "Name" }, { name: "condition", label: "Condition", hint }];
  ask({ title: `Add a case to \`${name}\``, verb: "Add", fields },
    (values) => edit({ do: "AddCase", node: name, ...values }));
}

export function setSignature(text = "") {
  const hint = "As the source has them, such as `(reads: File, depth: Int = 10) -> Text`.";
  const inFile = () => pipeline()?.signature;
  /** @type {Field[]} */
  const fields = [{ name: "text", label: "Parameters and result", hint, form: "code", isOptional: true, inFile }];
  ask({ title: `Inputs and outputs of \`${pipeline()?.name}\``, verb: "Save", text, fields },
    (values) => edit({ do: "SetSignature", ...values }));
}

function redeclare() {
  const chosen = member(), name = chosen?.declared ?? pipeline()?.name;
  const inFile = () => chosen ? nodeNamed(chosen.name)?.declaration : pipeline()?.text;
  /** @type {Field[]} */
  const fields = [{ name: "text", label: "Declaration", form: "code", inFile }];
  ask({ title: `Edit \`${name}\``, verb: "Save", fields }, ({ text }) => edit({ do: "Redeclare", name, text }));
}

/** @param {Node} node */
function rename({ name }) {
  ask({ title: `Rename \`${name}\``, verb: "Rename", fields: [{ name: "name", label: "Name", value: name }] },
    (values) => edit({ do: "Rename", node: name, ...values }));
}

function setNote() {
  const name = node()?.name ?? "input", inFile = () => nodeNamed(name)?.note;
  const hint = "It is saved as a `///` comment.";
  /** @type {Field[]} */
  const fields = [{ name: "note", label: "Note", hint, form: "lines", isOptional: true, inFile }];
  ask({ title: `Note on \`${member()?.name ?? pipeline()?.name}\``, verb: "Save", fields },
    ({ note }) => edit({ do: "SetNote", node: name, note }));
}

/** @type {(node: string, earlier: boolean) => Promise<void>} */
const reorder = (node, earlier) => edit({ do: "Reorder", node, earlier });

/** @param {string[]} nodes */
function wrapInFor(nodes, into = 0) {
  /** @type {Field[]} */
  const fields = [
    { name: "value", label: "List", hint: "A parameter, a node or any expression, such as `[1, 2, 3]`." },
    { name: "variable", label: "Name of each item", value: "item" },
    { name: "parallel", label: "Run the passes side by side", form: "check" },
  ];
  ask({ title: "Repeat for each item", verb: nodes.length ? "Wrap" : "Add", fields }, ({ parallel, ...values }) =>
    edit({ do: "Wrap", nodes, into, kind: parallel ? "parallel for" : "for", ...values }));
}

/** @param {string[]} nodes */
function wrapInIf(nodes, into = 0) {
  const hint = "An expression that is true or false, such as `depth > 10`.";
  const fields = [{ name: "value", label: "Condition", hint }];
  ask({ title: "Run only if", verb: nodes.length ? "Wrap" : "Add", fields },
    ({ value }) => edit({ do: "Wrap", nodes, into, kind: "if", value }));
}

/** @param {number} into */
const addFor = (into) => wrapInFor([], into);

/** @param {number} into */
const addIf = (into) => wrapInIf([], into);

/** @param {number} into */
function addLet(into) {
  const fields = [{ name: "name", label: "Name" }, { name: "value", label: "Expression" }];
  ask({ title: "Name a value", verb: "Add", fields }, (values) => edit({ do: "AddLet", into, ...values }));
}

function move() {
  const nodes = members();
  choose("Move to a block", (pipeline()?.blocks ?? []).map((title, into) =>
    ({ title, detail: into ? "" : "outside any block", run: () => edit({ do: "Move", nodes, into }) })));
}

function extract() {
  const nodes = members(), text = "The nodes move to a new pipeline, and one node that runs it takes their place.";
  const fields = [{ name: "name", label: "Name", value: "Extracted" }];
  ask({ title: "Extract a pipeline", verb: "Extract", text, fields },
    ({ name }) => edit({ do: "Extract", nodes, name }));
}

function addPipeline() {
  const value = file.view?.pipelines.includes("Main") ? "" : "Main";
  ask({ title: "New pipeline", verb: "Create", fields: [{ name: "name", label: "Name", value }] }, async ({ name }) => {
    await edit({ do: "AddPipeline", name });
    await showPipeline(name.trim());
  });
}

function chooseTrial() {
  const own = { title: `Run ${pipeline()?.name}`, kind: "try", detail: "Its steps really act.", run: tryPipeline };
  const tests = (file.view?.tests ?? []).map(({ title }, test) =>
    ({ title, kind: "output", detail: "test", run: () => startTrial({ test }) }));
  if (tests.length) choose("Try", [own, ...tests]);
  else return tryPipeline();
}

function tryPipeline() {
  const fields = (nodeNamed("input")?.outputs ?? []).filter((port) => !port.is_minor).map((port) => ({
    name: port.name,
    label: `${port.name}: ${port.type}`,
    value: lastInputs.get(port.name),
    placeholder: port.default,
    isOptional: Boolean(port.default) || port.type.endsWith("?"),
  }));
  if (!fields.length) return startTrial({});
  const text = "Give each input as you would with `pipec run -i`. The run is not recorded.";
  ask({ title: `Try \`${pipeline()?.name}\``, verb: "Run", text, fields }, (values) => {
    for (const [name, value] of Object.entries(values)) lastInputs.set(name, value);
    return startTrial({ inputs: Object.fromEntries(Object.entries(values).filter(([, value]) => value)) });
  });
}

/** @type {Map<string, string>} */
const lastInputs = new Map();
