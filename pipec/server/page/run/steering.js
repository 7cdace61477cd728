// Stopping, resuming, retrying, keeping and clearing.
import { addressOf, go } from "../model/address.js";
import { Refusal, call } from "../model/http.js";
import { runPath } from "../model/resources.js";
import { change } from "../model/server.js";
import { confirm } from "../ui/actions.js";
import { actionButton, button } from "../ui/components.js";
import { isLive } from "../views/parts.js";
import { runAgain } from "../views/start.js";
import { downloadButton } from "./files.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Run, Step } from "../model/replies.js" */

/**
 * A run `isPaused` when it waits with no question open, as after `resume --step`.
 * @type {(run: Run, isPaused: boolean) => Child}
 */
export function runActions(run, isPaused) {
  const { run_id: id, status, kept, served_as: file } = run;
  /** @type {(verb: string, label: string, done: string, props: object, body?: {}) => Child} */
  const action = (verb, label, done, props, body) =>
    actionButton(`${label} ${id}`, label, () => steer(id, verb, body).then(() => done), props);
  const canStop = isLive(status) || status === "interrupted";
  const canResume = isPaused || status === "interrupted" || status === "cancelled";
  const keeping = kept ? ["Stop keeping", "The run is no longer kept."] : ["Keep", "The run is kept."];
  return [
    !run.not_served && [
      canResume && action("resume", "Resume", "Resumed the run.", { icon: "start", class: "primary" }),
      status === "failed" && action("retry", "Retry", "Retrying what failed.", { icon: "again", class: "primary" }),
      canStop && action("stop", run.stopped_by ? "Stop now" : "Stop", "", { icon: "stop" }),
    ],
    file && button("Run again", () => runAgain(file, run), { icon: "start" }),
    downloadButton("Report", `${runPath(id)}/report`, `${id}.html`),
    action("keep", keeping[0], keeping[1], { icon: "keep" }, { keep: !kept }),
    !isLive(status) && !kept && actionButton(`clear ${id}`, "Clear", () => clear(id), { icon: "clear" }),
  ];
}

/** @type {(run: Run, step: Step) => Child} */
export function stepActions({ run_id: id, status, not_served }, step) {
  async function retry() {
    const text = `${step.id} and the steps after it will run again, even those that have finished.`;
    await confirm("Retry from this step?", `${text} Whatever they did will be done again.`, "Run them again");
    await steer(id, "retry", { from: step.id });
    return `Retrying from ${step.id}.`;
  }
  const stop = () => steer(id, "stop", { step: step.id }).then(() => `Stopped ${step.id}.`);
  const key = `step ${id} ${step.id}`, hasEnded = ["completed", "failed", "cancelled"].includes(status);
  return !not_served && [
    isLive(status) && isLive(step.status) && actionButton(key, "Stop this step", stop, { icon: "stop" }),
    hasEnded && actionButton(key, "Retry from this step", retry, { icon: "again" }),
  ];
}

/** @type {(run: string, verb: string, body?: {}) => Promise<void>} */
async function steer(run, verb, body = {}) {
  try {
    await change("POST", `${runPath(run)}/${verb}`, body);
  } catch (error) {
    if (!(error instanceof Refusal && error.code === "outcome_unknown")) throw error;
    // The refusal goes on to name a flag of the command line, for which the dialog stands in.
    await confirm("Is it safe to repeat?", error.message.replace(/ If it is safe .*/s, ""), "Repeat");
    await change("POST", `${runPath(run)}/${verb}`, { ...body, confirm_non_idempotent: true });
  }
}

/** @param {string} run */
async function clear(run) {
  await confirm("Clear this run?", `The run ${run} will be deleted, with its logs and files.`, "Clear");
  await call("DELETE", runPath(run));
  go(addressOf("runs"));
  return `Cleared the run ${run}.`;
}
