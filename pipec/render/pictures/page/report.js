// The report's table sorts by a column, and is narrowed by a search, a status, the critical path or a picture's node.
import { attachViewer } from "./viewer.js";

const table = /** @type {HTMLTableElement} */ (document.getElementById("steps"));
const filters = /** @type {HTMLFormElement} */ (document.getElementById("filters"));
const figure = /** @type {HTMLElement | null} */ (document.querySelector(".viewer"));
const rows = [...table.tBodies[0].rows], headings = [...table.rows[0].cells];
const viewer = figure && attachViewer(figure, (node) => {
  filters.node.value = node?.replace(/\[end\]$/, "") ?? "";
  narrow();
});

function narrow() {
  const words = String(filters.search.value).toLowerCase().split(/\s+/);
  const { node, status, critical } = filters;
  for (const row of rows) {
    const { dataset } = row, text = (row.textContent ?? "").toLowerCase();
    const isChosen = ["", dataset.of].includes(node.value) && ["", dataset.status].includes(status.value);
    const isFound = words.every((word) => text.includes(word));
    row.hidden = !isChosen || !isFound || (critical.checked && !("critical" in dataset));
  }
  const count = rows.filter((row) => !row.hidden).length;
  filters.count.value = `${count} of ${rows.length} steps${node.value && `, of the node ${node.value}`}`;
  filters.everything.hidden = count === rows.length;
}

/**
 * Figures come largest first and names from A; a second press turns that round, and a third gives the running order.
 * @param {HTMLTableCellElement} heading
 */
function sortBy(heading) {
  const column = heading.cellIndex, isFigure = heading.classList.contains("figure");
  const cycle = isFigure ? [null, "descending", "ascending"] : [null, "ascending", "descending"];
  const order = cycle[(cycle.indexOf(heading.ariaSort) + 1) % cycle.length], sign = order === "ascending" ? 1 : -1;
  const names = new Intl.Collator("en", { numeric: true });
  /** @param {HTMLTableRowElement} row */
  const keyOf = (row) => row.cells[column].dataset.sort ?? "";
  /** @type {(one: string, other: string) => number} Those with no value come last. */
  const compare = (one, other) =>
    Number(!one) - Number(!other) || sign * (isFigure ? Number(one) - Number(other) : names.compare(one, other));
  for (const each of headings) each.ariaSort = each === heading ? order : null;
  table.classList.toggle("sorted", order !== null);
  table.tBodies[0].append(...order ? rows.toSorted((one, other) => compare(keyOf(one), keyOf(other))) : rows);
}

for (const heading of headings) heading.querySelector("button")?.addEventListener("click", () => sortBy(heading));
filters.addEventListener("input", narrow);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.everything.addEventListener("click", () => {
  filters.reset();
  filters.node.value = "";
  viewer?.select(null);
  narrow();
});
narrow();
