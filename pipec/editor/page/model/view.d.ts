// What the server sends. The fields are explained in view.py, pipelines.py, layout.py and trial.py.

export interface Port {
  name: string;
  type: string;
  is_minor?: boolean;
  is_missing?: boolean;
  takes_expression?: boolean;
  value?: string;
  is_computed?: boolean;
  default?: string;
}

export interface Node {
  name: string;
  kind: string;
  title: string;
  summary: string;
  note: string;
  inputs: Port[];
  outputs: Port[];
  frame: number | null;
  block: number;
  lines: [number, number][];
  declared: string;
  declaration: string;
}

export interface Ends { source: string; port: string; target: string; input: string }
export interface Wire extends Ends { stroke: string; type: string }
export interface Frame { kind: string; title: string; outer: number | null; node: string | null; block: number | null }

export interface Pipeline {
  name: string;
  signature: string;
  text: string;
  nodes: Node[];
  wires: Wire[];
  frames: Frame[];
  blocks: string[];
}

export interface Socket { port: Port; label: string; left: number; width: number }

export interface Card {
  node: string;
  part: "head" | "foot";
  inputs: Socket[];
  outputs: Socket[];
  width: number;
  left: number;
  top: number;
}

export interface Layout { width: number; height: number; cards: Card[]; paths: string[]; frames: number[][] }

export interface Problem {
  severity: "error" | "warning" | "info";
  code: string;
  message: string;
  help: string;
  place: string;
  line: number | null;
  nodes: string[];
  fix: string | null;
}

/** One of those in the compiler's edit/operations.py. */
export interface Operation { do: string; [field: string]: unknown }
export interface Offer { group: string; title: string; kind: string; doc: string; operation: Operation }

export interface View {
  revision: number;
  version: string;
  file: string;
  locked: string | null;
  can_undo: boolean;
  can_redo: boolean;
  source: [string, string][][];
  problems: Problem[];
  pipelines: string[];
  tests: { title: string; pipeline: string }[];
  palette: Offer[];
  pipeline: Pipeline | null;
  layout: Layout | null;
  no_layout: string | null;
}

export type Status = import("../../../server/page/ui/icons.js").IconName;

export interface Report {
  version: string;
  pipeline: string;
  status: Status;
  headline: string;
  details: string;
  nodes: Record<string, { steps: Record<string, number>; error: string | null }>;
}
