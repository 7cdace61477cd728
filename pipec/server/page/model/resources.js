// What views can read of the server, each with the events that put it out of date.
// Besides the server's own, `visit` comes on opening a view, and `second` once a second.
import { read } from "./server.js";

/** @import { Query } from "./http.js" */
/** @import { Resource } from "./server.js" */
/** @import * as Reply from "./replies.js" */

const OF_STEPS = ["run"];

/** @param {string} id */
export const runPath = (id) => `/runs/${encodeURIComponent(id)}`;

/** @type {() => Resource<{ files: Reply.ServedFile[] }>} */
export const servedFiles = () => read("/pipelines", {}, ["pipelines", "triggers", "runs"]);

/** @type {(file: string, name: string) => Resource<Reply.Drawing>} */
export const pipelinePicture = (file, name) => read(`/pipelines/${encodeURIComponent(name)}/picture`, { file }, ["pipelines"]);

/** @type {(query: Query) => Resource<{ firings: Reply.Firing[] }>} */
export const firings = (query) => read("/triggers/history", query, ["triggers", "runs"]);

/** @type {(query: Query) => Resource<{ runs: Reply.RunSummary[], inputs: Record<string, string>, total: number }>} */
export const runs = (query) => read("/runs", query, ["runs"], true);

/** @type {(query: Query) => Resource<{ asks: Reply.Question[], total: number }>} */
export const questions = (query) => read("/asks", query, ["runs", "pipelines"]);

/** @type {() => Resource<{ files: Reply.FileState[] }>} */
export const state = () => read("/state", {}, ["state", "pipelines"]);

/**
 * Measuring walks every run's folder, so it is not done on each event.
 * @type {() => Resource<Reply.Space>}
 */
export const space = () => read("/space", {}, ["visit"]);

/** @type {(id: string) => Resource<Reply.Run>} */
export function run(id) {
  const record = read(runPath(id), { steps: false }, ["run", "runs"]);
  const served = read(`${runPath(id)}/served`, {}, ["pipelines"]);
  const data = record.data && served.data && { ...record.data, ...served.data };
  return { data, error: record.error ?? served.error };
}

/** @type {(id: string) => Resource<Reply.Graph>} */
export const runGraph = (id) => read(`${runPath(id)}/graph`, {}, []);

/** @type {(id: string) => Resource<Reply.Drawing>} */
export const runPicture = (id) => read(`${runPath(id)}/picture`, {}, []);

/** @type {(id: string) => Resource<{ nodes: import("../ui/picture.js").Counts, queued: number }>} */
export const nodeCounts = (id) => read(`${runPath(id)}/nodes`, {}, OF_STEPS);

/** @type {(id: string, query: Query) => Resource<{ steps: Reply.Step[], total: number }>} */
export const steps = (id, query) => read(`${runPath(id)}/steps`, query, OF_STEPS);

/** @type {(id: string, step: string) => Resource<Reply.Step>} */
export const step = (id, step) => read(`${runPath(id)}/step`, { step, files: false }, OF_STEPS);

/** @type {(id: string, query: Query) => Resource<{ passes: Reply.Pass[], total: number, offset: number }>} */
export const passes = (id, query) => read(`${runPath(id)}/passes`, query, OF_STEPS);

/** @type {(id: string, query: Query) => Resource<Reply.RunFiles>} */
export const files = (id, query) => read(`${runPath(id)}/files`, query, OF_STEPS);

/**
 * Writing to a log causes no event, so one that may grow is asked for again.
 * @type {(id: string, query: Query, mayGrow: boolean) => Resource<Reply.Log>}
 */
export const log = (id, query, mayGrow) =>
  read(`${runPath(id)}/logs`, query, mayGrow ? ["second"] : OF_STEPS, Boolean(query.search));
