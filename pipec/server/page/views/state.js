import { get, put, remove } from "../api.js";
import { actions, confirmed, form } from "../controls.js";
import { announce, facts, h, show, showEach } from "../dom.js";
import { field } from "../fields.js";
import { faint, value } from "../words.js";

const STATUSES = {
  initial: "Initial value", stored: "Stored value", unfit: "Stored value, which does not fit", undeclared: "No longer declared",
};

export function stateView({ refresh }) {
  const list = h("div"), problems = h("div");
  const empty = h("p", { hidden: "" }, "No served file has a persistent variable.");
  const keyOf = ({ file, name }) => `${file} ${name}`;
  let latest = new Map();

  async function update() {
    const { files } = await get("/state");
    const variables = files.flatMap(({ file, variables }) => variables.map((each) => ({ file, ...each })));
    showEach(problems, files.filter(({ problem }) => problem), ({ file }) => file, ({ file, problem }) =>
      h("p", { class: "notice" }, `${file}: ${problem}`));
    latest = new Map(variables.map((each) => [keyOf(each), each]));
    empty.hidden = variables.length > 0;
    // A card does not depend on the value, so a run that sets it leaves a half-typed form alone.
    showEach(list, variables.map(({ file, name, type }) => ({ file, name, type })), keyOf, card);
    variables.forEach((each, index) => show(list.children[index].querySelector(".current"), each, current));
  }

  function card({ file, name, type }) {
    const editor = h("div");
    async function done(what) {
      announce(`${what} ${name}.`);
      close();
      await refresh();
    }
    function close() {
      editor.replaceChildren();
      buttons.querySelector("button").focus();
    }
    function edit() {
      const now = latest.get(keyOf({ file, name }));
      const input = field(name, type, {}, now.status === "unfit" ? undefined : now.value);
      const save = async () => put("/state", { file, name, value: await input.read() }).then(() => done("Set"));
      editor.replaceChildren(form(`Set ${name}`, input.element, "Save", save, ["Cancel", close]));
      editor.querySelector("input, textarea, button").focus();
    }
    async function reset() {
      if (!await confirmed(`Forget the stored value of ${name}?`, "Reset")) return;
      await remove("/state", { file, name });
      await done("Reset");
    }
    const buttons = actions(type !== null && ["Edit", edit], ["Reset", reset]);
    return h("section", { class: "card", "aria-label": name },
      h("h2", {}, name, " ", faint(`${type ?? ""} in ${file}`)), h("div", { class: "current" }), buttons, editor);
  }
  return { title: "Persistent state", element: h("div", { class: "narrow" }, problems, list, empty), refresh: update };
}

function current(variable) {
  return facts([[STATUSES[variable.status], value(variable.value)], ["Problem", variable.problem]]);
}
