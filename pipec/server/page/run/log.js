// A window on a step's log. It follows the end until the reader goes back.
import { get } from "../api.js";
import { button } from "../controls.js";
import { h } from "../dom.js";
import { size } from "../words.js";

const TAIL_BYTES = 64_000;
const POLL_MILLISECONDS = 1000;

export function logPanel(run, step, refresh) {
  let offset = -TAIL_BYTES, nextOffset = null;
  const text = h("pre", { class: "log", tabindex: 0, role: "log", "aria-label": "Log", "aria-live": "off" });
  const goTo = (where) => () => {
    offset = where() ?? -TAIL_BYTES;
    refresh();
  };
  const place = h("span", { class: "faint" });
  const tools = h("div", { class: "row" },
    button("Start", goTo(() => 0)), button("Further", goTo(() => nextOffset)), button("End", goTo(() => null)), place);
  const element = h("section", { hidden: "" }, h("h3", {}, "Log"), text, tools);
  let shownOffset = null, timer = null;

  // Writing to a log causes no event, so a running step's is asked for again.
  async function update(isRunning) {
    clearTimeout(timer);
    if (isRunning) timer = setTimeout(() => element.isConnected && refresh(), POLL_MILLISECONDS);
    const asked = offset, log = await get(`/runs/${run}/log`, { step, offset: asked });
    const hasMoved = asked !== shownOffset, wasAtEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 4;
    shownOffset = asked;
    nextOffset = log.next_offset < log.size ? log.next_offset : null;
    element.hidden = log.size === 0;
    tools.hidden = log.size <= TAIL_BYTES;
    place.textContent = `${asked < 0 ? "The end" : `From ${size(asked)}`} of ${size(log.size)}`;
    if (text.textContent !== log.text) text.textContent = log.text;
    if (asked < 0 && (hasMoved || wasAtEnd)) text.scrollTop = text.scrollHeight;
    else if (hasMoved) text.scrollTop = 0;
  }
  return { element, update };
}
