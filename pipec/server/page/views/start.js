// The form that starts a run.
import { form } from "../forms/form.js";
import { Shape } from "../forms/shape.js";
import { addressOf, go } from "../model/address.js";
import { draftOf } from "../model/drafts.js";
import { call } from "../model/http.js";
import { membersOf, objectOf } from "../model/json.js";
import { button, faint } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { pipelineAddress, runLink } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Pipeline, Run } from "../model/replies.js" */

/** @type {(file: string, name: string) => import("../model/drafts.js").Draft} */
const draftFor = (file, name) => draftOf(`start ${file} ${name}`);

/** @type {(file: string, pipeline: Pipeline) => Child} */
export function startForm(file, { name, inputs, types }) {
  const draft = draftFor(file, name), shape = new Shape(draft, types), earlier = draft.get("#run");
  const root = () => shape.group({ path: "", label: "", type: "", initial: draft.get("#initial") }, inputs);
  return [
    earlier && h("p", {}, faint("Filled in from the run "), runLink(earlier)),
    Object.keys(inputs).length === 0 && h("p", {}, faint("This pipeline takes no inputs.")),
    form({
      label: `Start ${name}`,
      shape,
      root,
      verb: "Start",
      icon: "start",
      others: !draft.isEmpty && button("Reset", () => draft.reset(), { class: "quiet" }),
      async send(value) {
        const { run_id } = await call("POST", "/runs", { pipeline: name, file, inputs: value });
        go(addressOf("runs", run_id));
      },
    }),
  ];
}

/**
 * Opens the form with a run's inputs.
 * @type {(file: string, run: Run) => void}
 */
export function runAgain(file, run) {
  const draft = draftFor(file, run.pipeline);
  draft.reset();
  draft.set("#run", run.run_id);
  draft.set("#initial", objectOf(membersOf(run.inputs)));
  go(pipelineAddress(file, run.pipeline));
}
