// The parts of the server's replies that the page reads. /api/openapi.json describes them all.
// A member of type `Data` is users' data: take its text with `membersOf`, so that it stays as it was written.

export type Data = unknown;
export type RunStatus = "running" | "waiting" | "completed" | "failed" | "cancelled" | "interrupted";
export type StepStatus = RunStatus | "pending" | "skipped";

export interface Port { type: string; default?: Data; "default.$"?: string; doc?: string }
/** By name: a record's fields, a choice's texts, or a built-in type such as `File with ".bai"`. */
export type Types = Record<string, Record<string, Port> | string[] | string>;
export interface Failure { code: string; message: string; step: string }

export interface Diagnostic {
  file: string; line: number; column: number; severity: string; code: string; message: string; help: string;
}
export interface Pipeline {
  name: string; doc: string; inputs: Record<string, Port>; outputs: Record<string, Port>;
  types: Types; last_runs: RunSummary[]; problem: string | null;
}
export interface Firing {
  number: number; time: string; cause: string; status: string; reason: string | null;
  run_id: string | null; run_status: RunStatus | null;
}
export interface Trigger {
  name: string; kind: string; subject: string; pipeline: string; overlap: string; line: number; doc: string;
  zone?: string | null; catchup?: number | null; when?: string | null; key?: string | null;
  on: boolean; queued: number; next_tick: string | null; problem: string | null; history: Firing[];
}
export interface ServedFile {
  file: string; stale: boolean; problem: string | null; diagnostics: Diagnostic[];
  triggers_on: boolean; triggers: Trigger[]; pipelines: Pipeline[];
}
export interface Drawing { svg: string | null; why_not: string | null }

export interface RunSummary {
  run_id: string; pipeline: string; status: RunStatus; file: string | null; kept: boolean; attempts: number;
  started_at: string; ended_at: string | null; seconds: number | null; started_by: string; stopped_by: string | null;
}
export interface Served { served_as: string | null; not_served: string | null }
export interface Run extends RunSummary, Served {
  inputs: Record<string, Data>; state: Record<string, Data>; outputs: Record<string, Data> | null;
  error: Failure | null; environments: Environment[];
}
export interface Timed { status: StepStatus; started_at: string | null; ended_at: string | null }
export interface Needs { cpus?: number; memory?: number; gpus?: number; time?: number; counts?: Record<string, number> }
export interface Job { backend: string; id: string | null; state: "queued" | "running"; reason: string | null }
export interface Environment { kind: string; source: string; packages: Record<string, string> }
export interface Try { attempt: number; started_at: string | null; ended_at: string | null; error: Failure | null }
export interface Step extends Timed {
  id: string; reason: string | null; port: string | null; attempts: number; reused: boolean; seconds: number | null;
  arguments: Record<string, Data> | null; read: Record<string, Data> | null; result: Record<string, Data> | null;
  error: Failure | null; handled: boolean; passes: number | null; note: string | null;
  waits_for: { kind: string; text: string | null; deadline: string | null } | null;
  replied_by: string | null; stopped_by: string | null; needs: Needs | null; job: Job | null;
  peak_memory: number | null; cpu_seconds: number | null; tries: Try[];
}
export interface Pass extends Timed { id: string; number: number; key: string | null; handled: boolean }
export interface RunFile { name: string; size: number; path: string }
export interface RunFiles { files: RunFile[]; total: number }
export interface LogLine { position: string; step: string; attempt: number; text: string }
export interface Log { lines: LogLine[]; before: string | null; after: string | null }

export interface Edge { from: string; port?: string; to: string; input?: string }
export interface Node { id: string; type: string; doc?: string; pipeline?: string; always?: boolean }
export interface Flow { nodes: Node[]; edges?: Edge[] }
export interface Graph extends Flow { pipelines?: Record<string, Flow> }

export interface Question {
  run_id: string; pipeline: string; step: string; kind: string; text: string; key: string | null; type: string;
  choices: Data[] | null; since: string; deadline: string | null; types: Types; problem: string | null;
}
export interface Variable {
  name: string; type: string | null; value: Data; status: "initial" | "stored" | "unfit" | "undeclared";
  problem: string | null;
}
export interface FileState { file: string; variables: Variable[]; problem: string | null; types: Types }

export interface RunUsage { run_id: string; status: RunStatus; kept: boolean; files: number; records: number }
export interface Space {
  pipelines: { pipeline: string; file: string | null; files: number; records: number; runs: RunUsage[] }[];
  cache: { entries: number; bytes: number };
  uploads: { count: number; bytes: number; unneeded: number };
  database: number; leftovers: number; total: number;
}
