// Stopping, resuming, retrying, keeping and clearing.
import { post, remove } from "../api.js";
import { actions, confirmed } from "../controls.js";
import { announce } from "../dom.js";

const isLive = (status) => status === "running" || status === "waiting";

/** A run `isPaused` when it waits with no question open, as after `resume --step`. */
export function runActions({ run, status, kept, isPaused }, refresh) {
  const act = (verb, body) => () => steer(run, verb, body).then(refresh);
  return actions(
    isLive(status) && ["Stop", act("stop")],
    (isPaused || ["interrupted", "cancelled"].includes(status)) && ["Resume", act("resume")],
    status === "failed" && ["Retry", act("retry")],
    [kept ? "Stop keeping" : "Keep", act("keep", { keep: !kept })],
    !isLive(status) && !kept && ["Clear", () => clear(run)]);
}

export function stepActions({ run, runStatus, step, status }, refresh) {
  const act = (verb, body) => () => steer(run, verb, body).then(refresh);
  return actions(
    isLive(runStatus) && isLive(status) && ["Stop this step", act("stop", { step })],
    ["completed", "failed", "cancelled"].includes(runStatus) && ["Retry from this step", act("retry", { from: step })]);
}

async function steer(run, verb, body) {
  try {
    await post(`/runs/${run}/${verb}`, body);
  } catch (error) {
    if (error.code !== "outcome_unknown") throw error;
    // The refusal goes on to name a flag of the command line, for which the dialog stands in.
    const question = error.message.replace(/ If it is safe .*/s, " Is it safe to repeat?");
    if (await confirmed(question, "Repeat")) await post(`/runs/${run}/${verb}`, { ...body, confirm_non_idempotent: true });
  }
}

async function clear(run) {
  if (!await confirmed(`Delete the run ${run}, with its logs and files?`, "Clear")) return;
  await remove(`/runs/${run}`);
  announce(`Cleared the run ${run}.`);
  location.hash = "#/runs";
}
