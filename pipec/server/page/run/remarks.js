// What there is to say of a step besides its status, in a few words.
import { counted } from "../ui/format.js";
import { isQueued } from "./usage.js";

/** @type {Record<string, string>} */
const SKIP_REASONS = {
  branch_not_taken: "its branch was not taken",
  upstream_failed: "a step before it failed",
  loop_body_not_entered: "its loop made no pass",
  run_stopped: "the run stopped first",
  not_selected: "it was not selected",
};

/** @param {import("../model/replies.js").Step} step */
export function remarks(step) {
  const { job } = step;
  return [
    step.reason && (SKIP_REASONS[step.reason] ?? step.reason.replaceAll("_", " ")),
    step.port && `took the port ${step.port}`,
    // A pass counts once it has ended.
    step.passes !== null && (step.passes || step.ended_at) && counted(step.passes, "pass", "passes"),
    step.attempts > 1 && `${step.attempts} tries`,
    step.reused && "reused",
    job?.id && `${job.backend} job ${job.id}${isQueued(step) && job.reason ? ` (${job.reason})` : ""}`,
    step.error && `${step.handled ? "handled " : ""}${step.error.code}`,
    step.note,
    step.waits_for?.text && `waits for: ${step.waits_for.text}`,
    step.replied_by && `reply from ${step.replied_by}`,
    step.stopped_by && `stopped by ${step.stopped_by}`,
  ].filter(Boolean).join(", ");
}
