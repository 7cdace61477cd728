import { get, post } from "../api.js";
import { form } from "../controls.js";
import { h, show, showEach } from "../dom.js";
import { portFields } from "../fields.js";
import { drawPicture } from "../picture.js";
import { triggerList } from "../triggers.js";
import { doc, failure, faint, runAddress } from "../words.js";

export function pipelinesView({ refresh }) {
  const list = h("div"), empty = h("p", { hidden: "" }, "No .pipe file is served.");

  // Each part is updated apart, so that an edit elsewhere in a file leaves a half-typed form alone.
  async function update() {
    const { files } = await get("/pipelines");
    empty.hidden = files.length > 0;
    showEach(list, files.map(({ file }) => file), (file) => file, (file) =>
      h("section", { "aria-label": file }, h("h2", {}, file), h("div"), h("div"), h("div")));
    files.forEach(({ file, stale, problem, diagnostics, pipelines, ...triggers }, index) => {
      const [, problems, cards, triggered] = list.children[index].children;
      show(problems, { stale, problem, diagnostics }, diagnosticList);
      showEach(cards, pipelines, ({ name }) => name, (pipeline) => card(file, pipeline));
      triggerList(triggered, { file, ...triggers }, refresh);
    });
  }
  return { title: "Pipelines", element: h("div", { class: "narrow" }, list, empty), refresh: update };
}

function diagnosticList({ stale, problem, diagnostics }) {
  const line = (each) => {
    const text = `${each.file}:${each.line}:${each.column}: ${each.severity}[${each.code}]: ${each.message}\n${each.help}`;
    return h("div", { class: "field" }, each.severity === "error" ? failure(text) : h("pre", { class: "notice" }, text));
  };
  return h("div", {},
    stale && h("p", { class: "notice" }, "This file has errors. Its last good version is being served."),
    problem && failure(problem), diagnostics.map(line));
}

function card(file, { name, doc: text, inputs, outputs, types }) {
  const fields = portFields(inputs, types), canvas = h("div");
  const gives = Object.entries(outputs).map(([port, { type }]) => `${port}: ${type}`).join(", ");
  async function start() {
    const run = await post("/runs", { pipeline: name, file, inputs: await fields.read() });
    location.hash = runAddress(run.run_id);
  }
  async function togglePicture() {
    if (canvas.firstChild) canvas.replaceChildren();
    else drawPicture(canvas, await get(`/pipelines/${encodeURIComponent(name)}/picture`, { file }));
  }
  const showRuns = () => location.hash = `#/runs?${new URLSearchParams({ pipeline: name })}`;
  return h("section", { class: "card", "aria-label": name },
    h("h3", {}, name, " ", gives && faint(`→ ${gives}`)), doc(text),
    form(`Start ${name}`, fields.element, `Start ${name}`, start, ["Picture", togglePicture], ["Runs", showRuns]), canvas);
}
