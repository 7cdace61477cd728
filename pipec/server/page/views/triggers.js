// Triggers: their switches, their queues, what came of their events, and firing one by hand.
import { form } from "../forms/form.js";
import { Shape } from "../forms/shape.js";
import { amend, here } from "../model/address.js";
import { draftOf } from "../model/drafts.js";
import { withQuery } from "../model/http.js";
import { firings } from "../model/resources.js";
import { change } from "../model/server.js";
import { confirm } from "../ui/actions.js";
import {
  actionButton, badge, button, card, empty, facts, faint, notice, prose, table, toggle,
} from "../ui/components.js";
import { h } from "../ui/dom.js";
import { capitalised, counted, duration, withCode } from "../ui/format.js";
import { ago, at, runLink } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { IconName } from "../ui/icons.js" */
/** @import { Firing, ServedFile, Trigger } from "../model/replies.js" */

const FIRINGS_AT_FIRST = 10;
const FIRINGS_A_PAGE = 50;
/** @type {Record<string, IconName>} */
const LOOKS = {
  queued: "waiting", started: "pending", ignored: "skipped", dropped: "cancelled", missed: "interrupted",
};

/** @type {(served: ServedFile, triggers: Trigger[]) => Child} */
export function triggerList({ file, triggers_on: isOn }, triggers) {
  if (!triggers.length) {
    const advice = ["Add a trigger to its file, such as ", h("code", {}, 'on schedule "0 2 * * *" run …')];
    return h("div", { class: "card" }, empty("trigger", "Nothing starts this by itself", advice));
  }
  async function flip() {
    await change("PUT", "/triggers", { file, on: !isOn });
    return `Switched ${isOn ? "off" : "on"} the triggers of ${file}.`;
  }
  const label = `All triggers of ${file}`;
  return [
    h("div", { class: "row" }, toggle(`switch ${file}`, label, isOn, flip), faint(label)),
    triggers.map((trigger) => triggerCard(file, trigger, isOn)),
  ];
}

/** @type {(file: string, trigger: Trigger, isFileOn: boolean) => Child} */
function triggerCard(file, trigger, isFileOn) {
  const { name, kind, subject, line, on, queued, next_tick, problem } = trigger, key = `${file} ${name}`;
  const title = `On ${kind} ${subject}`;
  async function flip() {
    await change("PUT", "/triggers", { file, line, on: !on });
    return `Switched ${on ? "off" : "on"} the trigger at line ${line}.`;
  }
  async function clear() {
    await confirm("Clear the queue?", `${counted(queued, "event")} will be dropped, and start no run.`, "Clear");
    const { cleared } = await change("DELETE", withQuery("/triggers/queue", { file, line }));
    return `Dropped ${counted(cleared, "event")}.`;
  }
  const tools = isFileOn ? toggle(`switch ${key}`, title, on, flip) : faint("Off, with its file");
  const refused = `${kind === "schedule" ? "Ticks" : "Events"} are refused. `;
  return card({ key, title, beside: faint(`runs ${trigger.pipeline}, line ${line}`), tools },
    prose(trigger.doc),
    problem && notice("failed", h("b", {}, refused), capitalised(problem)),
    facts([
      ["Next tick", next_tick && [at(next_tick), " ", faint(ago(next_tick))]],
      ["Zone", trigger.zone],
      ["Catches up", trigger.catchup && duration(trigger.catchup)],
      ["Only when", trigger.when && h("code", {}, trigger.when)],
      ["Once for each", trigger.key && h("code", {}, trigger.key)],
      ["Overlap", trigger.overlap],
      ["Queued", queued > 0 && [queued, " ", actionButton(`clear ${key}`, "Clear", clear, { class: "link" })]],
    ], "figures"),
    fireForm(file, trigger),
    history(file, trigger));
}

/** @type {(file: string, trigger: Trigger) => Child} */
function fireForm(file, { name, kind, pipeline, line }) {
  const shape = new Shape(draftOf(`fire ${file} ${name}`), {}), hasData = kind !== "schedule";
  const slot = { path: "/data", label: "Event data", type: "Json" };
  return form({
    label: `Fire ${pipeline}`,
    shape,
    root: () => hasData ? shape.field(slot) : shape.group({ ...slot, label: "" }, {}),
    verb: "Fire now",
    icon: "trigger",
    async send(data) {
      const sent = await change("POST", "/fire", { file, pipeline, line, data: hasData ? data : null });
      const [{ status, run_id, reason }] = sent.firings;
      if (run_id) return () => ["Started the run ", runLink(run_id), "."];
      if (status === "queued") return `The event is queued${reason ? `: ${reason}` : ""}.`;
      throw new Error(`No run started: ${reason ?? status.replace("_", " ")}.`);
    },
  });
}

/** @type {(file: string, trigger: Trigger) => Child} */
function history(file, { line, history: latest }) {
  const { query } = here(), before = query.line === String(line) ? query.before : undefined;
  const shown = before ? firings({ file, line, before, limit: FIRINGS_A_PAGE }).data?.firings ?? [] : latest;
  const hasMore = shown.length >= (before ? FIRINGS_A_PAGE : FIRINGS_AT_FIRST);
  const columns = ["When", "Cause", "Outcome", "Run or reason"];
  return h("div", { class: "history" },
    h("h3", {}, "History"),
    shown.length ? table("History", columns, shown.map(firingRow)) : faint("No events."),
    h("div", { class: "row" },
      before && button("Latest", () => amend({ line: null, before: null })),
      hasMore && button("Older", () => amend({ line, before: shown.at(-1)?.number }))));
}

/** @param {Firing} firing */
function firingRow({ number, time, cause, status, reason, run_id, run_status }) {
  const outcome = run_status ? badge(run_status) : badge(LOOKS[status] ?? "failed", status);
  const last = run_id ? runLink(run_id) : reason && withCode(reason);
  return { key: String(number), cells: [at(time), cause, outcome, last] };
}
