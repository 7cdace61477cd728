// Selecting a node narrows the table to its steps.
const filter = document.getElementById("filter");

document.addEventListener("nodeselect", ({ detail }) => {
  const node = detail?.replace(/\[end\]$/, "") ?? null;
  for (const row of document.querySelectorAll("#steps [data-of]")) {
    row.hidden = node !== null && row.dataset.of !== node;
  }
  filter.hidden = node === null;
  filter.querySelector("b").textContent = node;
});
filter.querySelector("button").addEventListener("click", () => viewers[0].select(null));
