// "Try": starting the pipeline or a test, and following its steps.
import { redraw } from "../../../server/page/ui/dom.js";
import { call, file, showPipeline } from "./file.js";

/** @import { Report, Status } from "./view.d.ts" */

const POLL_MILLISECONDS = 200;
/** @type {Status[]} A node with several steps shows the first of these that one of them has. */
const STATUSES = ["running", "waiting", "failed", "cancelled", "interrupted", "completed", "skipped", "pending"];

export const trial = {
  /** @type {Report | null} */
  report: null,
};

/** @type {(what: { test?: number, inputs?: Record<string, string> }) => Promise<void>} */
export async function startTrial(what) {
  const { version, pipeline, pipelines = [] } = file.view ?? {};
  /** @type {Report} */
  const report = await call("POST", "/trial", { ...what, version, pipeline: pipeline?.name ?? "" });
  followTrial(report);
  if (report.pipeline !== pipeline?.name && pipelines.includes(report.pipeline)) await showPipeline(report.pipeline);
}

/** A try that was under way when the page was loaded can still be followed and stopped. */
export async function findTrial() {
  const report = await call("GET", "/trial").catch(() => null);
  if (report?.status === "running" && !trial.report) followTrial(report);
}

export const stopTrial = () => call("DELETE", "/trial");

/**
 * A node's part in the last try, unless the file has changed since.
 * @param {string} name
 */
export function statusOf(name) {
  const { report } = trial;
  if (!report || report.version !== file.view?.version || report.pipeline !== file.view.pipeline?.name) return null;
  if (!Object.hasOwn(report.nodes, name)) return null;
  const { steps, error } = report.nodes[name], present = STATUSES.filter((each) => steps[each]);
  const isOne = present.length === 1 && steps[present[0]] === 1;
  const text = isOne ? present[0] : present.map((each) => `${steps[each]} ${each}`).join(", ");
  return { status: present[0], count: isOne ? 0 : steps[present[0]], text, error };
}

/** @param {Report | null} report */
async function followTrial(report) {
  for (;;) {
    trial.report = report;
    redraw();
    if (report?.status !== "running") return;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    report = await call("GET", "/trial").catch(() => null);
  }
}
