// One pipeline: its form and picture, its runs, and its triggers. A file with no pipeline has a shorter page.
import { addressOf, here } from "../model/address.js";
import { pipelinePicture, servedFiles } from "../model/resources.js";
import { card, empty, faint, heading, notice, prose, tabs, tag } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { capitalised, withCode } from "../ui/format.js";
import { loaded, pictureOf, pipelineAddress } from "./parts.js";
import { triggersOf } from "./pipelines.js";
import { runList } from "./runs.js";
import { startForm } from "./start.js";
import { triggerList } from "./triggers.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Pipeline, ServedFile } from "../model/replies.js" */

const trail = () => h("a", { href: addressOf("pipelines") }, "Pipelines");

export function pipelineView() {
  const { id: name, query: { file, tab = "" } } = here();
  /** @param {ServedFile} served */
  const pipelineIn = (served) => served.pipelines.find((each) => each.name === name);
  return loaded(servedFiles(), ({ files }) => {
    const served = files.find((each) => file ? each.file === file : pipelineIn(each));
    const pipeline = served && pipelineIn(served);
    if (served && pipeline) return page(served, pipeline, tab);
    return [heading(name, { above: trail() }), served && diagnostics(served), notServed()];
  });
}

export function fileView() {
  return loaded(servedFiles(), ({ files }) => {
    const { id } = here(), served = files.find((each) => each.file === id);
    const triggers = served ? triggersOf(served, null) : [];
    return [
      heading(id, { above: trail() }),
      served ? diagnostics(served) : notServed(),
      served?.pipelines.map(({ name }) => h("p", {}, h("a", { href: pipelineAddress(id, name) }, name))),
      served && triggers.length > 0 && triggerList(served, triggers),
    ];
  });
}

/** @type {(served: ServedFile, pipeline: Pipeline, tab: string) => Child} */
function page(served, pipeline, tab) {
  const { file } = served, { name } = pipeline, triggers = triggersOf(served, pipeline);
  const links = [["", "Overview"], ["runs", "Runs"], ["triggers", "Triggers"]].map(([each, text]) => ({
    text: [text, each === "triggers" && triggers.length > 0 && tag(triggers.length)],
    href: pipelineAddress(file, name, { tab: each }),
    isCurrent: each === tab,
  }));
  const refusals = pipeline.problem ? [pipeline.problem] : triggers.flatMap((each) => each.problem ?? []);
  return [
    heading(name, { above: [trail(), h("span", {}, file)], below: prose(pipeline.doc) }),
    diagnostics(served),
    tab !== "triggers" && refusals.map((problem) => notice("failed", capitalised(problem))),
    tabs("Parts of the pipeline", links),
    tab === "runs" && runList({ pipeline: name, file }),
    tab === "triggers" && triggerList(served, triggers),
    tab !== "runs" && tab !== "triggers" && overview(file, pipeline),
  ];
}

/** @type {(file: string, pipeline: Pipeline) => Child} */
function overview(file, pipeline) {
  const gives = Object.entries(pipeline.outputs).map(([port, { type }]) => port === "value" ? type : `${port}: ${type}`);
  const beside = gives.length > 0 && faint("gives ", h("code", {}, gives.join(", ")));
  return h("div", { class: "overview" },
    card({ title: "Start a run" }, startForm(file, pipeline)),
    card({ title: "Picture", flush: true, beside }, loaded(pipelinePicture(file, pipeline.name), pictureOf)));
}

/** @param {ServedFile} served */
function diagnostics({ stale, problem, diagnostics: found }) {
  const hasErrors = found.some((each) => each.severity === "error");
  const fate = stale ? "Its last good version is being served." : "It is not served.";
  return (problem || found.length > 0) && notice(problem ? "failed" : "waiting",
    problem && h("b", {}, "This file has errors. ", fate),
    problem && !hasErrors && h("pre", {}, problem),
    h("ul", { "class": "diagnostics", "aria-label": "Diagnostics" }, found.map((each) => h("li", {},
      h("code", {}, `${each.file}:${each.line}:${each.column}: ${each.severity}[${each.code}]`), " ",
      withCode(each.message),
      each.help && h("p", { class: "hint" }, withCode(each.help))))));
}

function notServed() {
  const advice = "It may have been renamed, moved or removed.";
  return h("div", { class: "card" }, empty("pipelines", "This is not served now", advice));
}
