// The table of labels: sorting, searching, and moving through it with the arrow keys.
const table = document.getElementById("labels");
const [filter, count, all, others] = ["filter", "count", "all", "others"].map((id) => document.getElementById(id));
const body = table.tBodies[0];
const given = [...body.rows];
const total = Number(table.dataset.count);
const thousands = (number) => number.toLocaleString("en");
const ofAll = Math.max(total, Number(table.dataset.of)); // with the labels that have no row
const MAX_OTHERS = 50;
let index; // of the labels that have no row
let rows = given;
let limit = given.length;
let stop; // the one link that the Tab key reaches

// Upper case, since that also joins ß with ss. Unicode does not take these three for letters with a mark.
const UNMARKED = { Ø: "O", Ł: "L", Đ: "D" };
const folded = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase().replace(/[ØŁĐ]/g, (letter) => UNMARKED[letter]);

function stopAt(row) {
  if (stop) stop.tabIndex = -1;
  stop = row?.querySelector("a");
  if (stop) stop.tabIndex = 0;
}

function describe(found, first, foundOutside = 0) {
  const among = filter.value.trim() ? ofAll : total;
  const of = filter.value.trim() ? `${thousands(found + foundOutside)} of ` : "";
  count.value = `${of}${thousands(among)} ${among === 1 ? "label" : "labels"}`;
  all.hidden = found <= limit;
  all.textContent = `Show all ${thousands(found)}`;
  stopAt(first);
}

function complete() {
  if (given.length === total) return;
  const rest = document.createElement("template");
  rest.innerHTML = document.getElementById("rest").textContent;
  for (const row of rest.content.querySelectorAll("tbody tr")) {
    row.classList.add("later");
    given.push(body.appendChild(row));
  }
}

function indexOfOthers() {
  const views = JSON.parse(document.getElementById("views").textContent);
  const addresses = new Map(Object.entries(views.labels).map(([address, { name }]) => [name, address]));
  return (views.others ?? []).map(([name, ...counts]) => ({ name, counts, text: folded(name), href: addresses.get(name) }));
}

function otherItem({ name, href, counts }) {
  const [positives, yeses, right] = counts.map(thousands);
  const element = (tag, values) => Object.assign(document.createElement(tag), values);
  const item = element("li");
  item.append(
    element(href ? "a" : "bdi", { textContent: name, className: "name", ...(href && { href }) }),
    element("span", { textContent: `Positives: ${positives}. Given a yes: ${yeses}, of which right: ${right}.` }),
  );
  return item;
}

function searchOthers(words) {
  const wanted = words.length > 0 && ofAll > total;
  const found = wanted ? (index ??= indexOfOthers()).filter(({ text }) => words.every((word) => text.includes(word))) : [];
  others.replaceChildren(...found.slice(0, MAX_OTHERS).map(otherItem));
  others.hidden = !found.length;
  return found.length;
}

const isFound = (row) => !row.classList.contains("unmatched");

// A label is found if it holds every word, in any order.
function search() {
  complete();
  const words = folded(filter.value).split(/\s+/).filter(Boolean);
  const phrase = words.join(" ");
  for (const row of rows) {
    const [name, verdict] = [row.cells[0], row.querySelector(".verdict")].map((part) => folded(part.textContent));
    const matches = verdict.includes(phrase) || words.every((word) => name.includes(word));
    row.classList.toggle("unmatched", !matches);
  }
  const found = rows.filter(isFound);
  found.forEach((row, place) => row.classList.toggle("later", place >= limit));
  describe(found.length, found[0], searchOthers(words));
}

function sort() {
  complete();
  const heading = table.querySelector("[aria-sort]");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  const names = new Intl.Collator(undefined, { numeric: true });
  rows = [...given].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (a.dataset.value === undefined) return sign * names.compare(a.textContent, b.textContent);
    // An undefined figure goes last in either direction.
    return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value);
  });
  body.replaceChildren(...rows);
  search();
}

function showAll() {
  limit = Infinity;
  table.parentElement.classList.add("tall");
  search();
}

table.tHead.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading?.querySelector("button")) return;
  const order = heading.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  sort();
});

body.addEventListener("keydown", (event) => {
  complete();
  const found = rows.filter(isFound);
  const here = found.indexOf(event.target.closest("tr"));
  const next = { ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: found.length - 1 }[event.key];
  if (!found[next]) return;
  event.preventDefault();
  if (next >= limit) showAll();
  stopAt(found[next]);
  stop.focus();
});

body.addEventListener("click", (event) => {
  if (!event.target.closest("a") && getSelection().isCollapsed) event.target.closest("tr")?.querySelector("a").click();
});

// The other scripts say when they need every row, and when they have changed them.
table.addEventListener("needed", complete);
table.addEventListener("refilled", sort);
addEventListener("beforeprint", complete);
filter.addEventListener("input", search);
all.addEventListener("click", () => {
  showAll();
  stop.focus({ preventScroll: true });
});
describe(total, rows[0]);
