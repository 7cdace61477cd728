// What can be added: by a click, or by dragging it into a block.
import { button, searchBox } from "../../../server/page/ui/components.js";
import { h, redraw } from "../../../server/page/ui/dom.js";
import { carryOver } from "../canvas/gestures.js";
import { ADD, paletteEntries, selectedBlock } from "../commands.js";
import { attempt } from "../model/file.js";
import { matching } from "../ui/dialogs.js";
import { focusStage } from "../ui/parts.js";
import { tile } from "../ui/symbols.js";

/** @import { Entry } from "../commands.js" */

export const carried = {
  /** @type {Entry | null} */
  entry: null,
};

let query = "";

export function palette() {
  const groups = Map.groupBy(matching(paletteEntries(), query), (entry) => entry.group);
  return h("section", { "class": "palette", "aria-label": "Palette" },
    searchBox("Find a node to add", query, (text) => {
      query = text;
      redraw();
    }),
    // The keyboard has the same entries under "Add", so Tab passes these.
    h("div", { class: "entries", tabindex: -1 },
      [...groups].map(([group, entries]) => h("div", { key: group }, h("h2", {}, group), entries.map(row))),
      groups.size === 0 && h("p", { class: "hint" }, "Nothing matches.")));
}

/** @param {Entry} entry */
function row(entry) {
  const onclick = () => {
    focusStage();
    if (ADD.applies()) attempt(() => entry.add(selectedBlock()));
  };
  /** @param {DragEvent} event */
  const ondragstart = (event) => {
    carried.entry = entry;
    event.dataTransfer?.setData("text/plain", entry.title);
  };
  const ondragend = () => {
    carried.entry = null;
    carryOver(null);
  };
  // Firefox starts no drag on a button, so what is inside it is dragged.
  const content = h("span", { draggable: String(Boolean(ADD.applies())), ondragstart, ondragend },
    tile(entry.kind), h("span", {}, entry.title));
  const props = { "key": entry.title, "title": entry.doc || null, "tabindex": -1, "aria-disabled": !ADD.applies() };
  return button(content, onclick, props);
}
