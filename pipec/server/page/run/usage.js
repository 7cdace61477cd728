// What a step used, beside what it asked for.
import { faint } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { counted, duration, size } from "../ui/format.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Step } from "../model/replies.js" */

/** @param {Step} step */
export const isQueued = ({ status, job }) => status === "running" && job?.state === "queued";

/** @type {(step: Step) => [string, Child][]} */
export function usageFacts({ needs, peak_memory: peak, cpu_seconds: cpu }) {
  const { cpus = 1, memory, gpus, time, counts = {} } = needs ?? {};
  const asked = [
    cpu === null && cpus > 1 && counted(cpus, "cpu"),
    peak === null && memory && size(memory),
    gpus && counted(gpus, "GPU"),
    time && duration(time),
    ...Object.entries(counts).map(([name, count]) => `${count} ${name}`),
  ];
  return [
    ["Peak memory", peak !== null && [size(peak), memory ? [faint(` of ${size(memory)}`), meter(peak / memory)] : null]],
    ["CPU time", cpu !== null && [duration(cpu), cpus > 1 && faint(` on ${cpus} cpus`)]],
    ["Asked for", asked.filter(Boolean).join(", ")],
  ];
}

/** @param {number} share */
function meter(share) {
  return h("i", { class: share > 1 ? "meter over" : "meter", style: { "--used": `${share * 100}%` } });
}
