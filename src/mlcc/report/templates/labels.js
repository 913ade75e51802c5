const table = document.getElementById("labels");
const body = table.tBodies[0];
const rows = [...body.rows];

table.tHead.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading?.querySelector("button")) return;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const names = new Intl.Collator(undefined, { numeric: true });
  const order = (first, second) => {
    const [a, b] = [first.cells[heading.cellIndex], second.cells[heading.cellIndex]];
    if (a.dataset.value === undefined) return sign * names.compare(a.textContent, b.textContent);
    // An undefined figure goes last in either direction.
    return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value);
  };
  body.replaceChildren(...[...rows].sort(order));
});

const filter = document.getElementById("filter");
filter.hidden = rows.length <= 12;
filter.addEventListener("input", () => {
  const wanted = filter.value.trim().toLowerCase();
  for (const row of rows) {
    const text = `${row.cells[0].textContent}\n${row.querySelector(".verdict").textContent}`;
    row.hidden = !text.toLowerCase().includes(wanted);
  }
});

const dialog = document.getElementById("enlarged");
const drawing = dialog.querySelector("g");

function draw(tag, attributes, text = "") {
  const shape = document.createElementNS(drawing.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  drawing.append(shape);
}

body.addEventListener("click", (event) => {
  const button = event.target.closest(".diagram");
  if (!button) return;
  const row = button.closest("tr");
  dialog.className = row.className;
  dialog.querySelector("h3").textContent = row.cells[0].textContent;
  drawing.replaceChildren(...button.firstElementChild.cloneNode(true).children);
  const counts = button.dataset.counts.split(" ");
  [...button.querySelector("polyline").points].forEach(({ x, y }, bin) => {
    draw("circle", { cx: x, cy: y, r: 1.1 });
    draw("text", { transform: `translate(${x + 1} -3) rotate(-90)` }, Number(counts[bin]).toLocaleString("en"));
  });
  dialog.showModal();
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
