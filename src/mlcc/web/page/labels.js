// The side of the page: overall progress, and each label with its answers, best finds and next step.

import { choice, choose, shownLabel } from "./asking.js";
import { counted, make, NOUNS, part, sum, thousands } from "./dom.js";
import { text } from "./items.js";
import { mediaAddress } from "./server.js";
import { editLabel } from "./settings.js";
import { state } from "./state.js";

const LABELS_WITHOUT_A_FILTER = 12;
const STEPS = { teach: "Teach", check: "Check", done: "Checked" };
let rows = new Map(); // by name: the element, and what it was made from

export function setMenu(isOpen) {
  if (document.body.classList.contains("menu-open") === isOpen) return;
  document.body.classList.toggle("menu-open", isOpen);
  part("menu").ariaExpanded = isOpen;
  document.querySelector("main").inert = isOpen;
  part(isOpen ? "close-menu" : "menu").focus();
}

export function select(label, checks) {
  setMenu(false);
  choose(label, checks);
  showLabels();
}

const answered = ({ yes, no, unsure }) => yes + no + unsure;

function bar(label) {
  const piece = (key) => {
    const element = make("i", { className: key });
    element.style.flexGrow = label[key];
    return element;
  };
  return make("span", { className: "bar" }, ...["yes", "unsure", "no", "conflicts", "open"].map(piece));
}

function reviewRow(label) {
  const total = answered(label) + label.open + label.conflicts;
  const count = make("small", {}, `${thousands(answered(label))} of ${thousands(total)}`);
  return [make("button", { onclick: () => select(label.name) }, make("bdi", {}, label.name), count, bar(label))];
}

function bestFinds({ finds }) {
  const box = make("span", { className: "finds", ariaHidden: true, title: "Its best finds" });
  if (state.kind === "image") box.append(...finds.map((number) => make("img", { loading: "lazy", src: mediaAddress(number, "thumbnail"), alt: "" })));
  else Promise.all(finds.slice(0, 2).map(text)).then((texts) => box.append(...texts), () => {});
  return box;
}

function tagRow(label) {
  const { name, yes, no, checked } = label;
  const counts = [`${thousands(yes)} yes`, `${thousands(no)} no`, checked && `${thousands(checked)} checked`].filter(Boolean);
  const action = (words, onclick) => make("button", { ariaLabel: `${words} ${name}`, onclick }, words);
  return [
    make(
      "button",
      { onclick: () => select(name) },
      make("bdi", {}, name),
      make("small", { className: `step ${label.next}` }, STEPS[label.next]),
      make("small", { className: "counts" }, answered(label) + checked ? counts.join(" · ") : "No answers yet"),
      bestFinds(label),
    ),
    make(
      "div",
      { className: "more" },
      make("p", {}, label.advice),
      action("Teach", () => select(name, false)),
      action("Check", () => select(name, true)),
      action("Edit", () => editLabel(label)),
    ),
  ];
}

function showTotal() {
  const done = state.labels.reduce((total, label) => total + answered(label) + (label.checked ?? 0), 0);
  let words, progress;
  if (state.command === "review") {
    const conflicts = sum(state.labels, "conflicts");
    progress = { max: done + conflicts + sum(state.labels, "open"), value: done };
    words = `${thousands(done)} of ${thousands(progress.max)} answered${conflicts ? `, ${thousands(conflicts)} in conflict` : ""}`;
  } else if (state.reading) {
    progress = { max: state.reading.total || 1, value: state.reading.done };
    words = `Read ${thousands(progress.value)} of ${counted(state.reading.total, NOUNS[state.kind])}`;
  } else {
    const left = sum(state.labels, "to_teach") + sum(state.labels, "to_check");
    progress = { max: done + left || 1, value: done };
    words = counted(done, "answer") + (left ? `, about ${thousands(left)} to go` : "");
  }
  part("total").textContent = words;
  Object.assign(part("progress"), progress);
  document.body.style.setProperty("--progress", progress.value / progress.max);
}

/** Only the rows that changed are made again, so that focus and loaded pictures stay. */
export function showLabels() {
  showTotal();
  const before = rows;
  rows = new Map();
  const wanted = part("filter").value.trim().toLowerCase();
  for (const label of state.labels) {
    const row = before.get(label.name) ?? { element: make("li") };
    const basis = JSON.stringify(label);
    if (row.basis !== basis) row.element.replaceChildren(...(state.command === "tag" ? tagRow : reviewRow)(label));
    rows.set(label.name, { ...row, basis });
    const isShown = label.name === (choice.label ?? shownLabel());
    const wasShown = row.element.classList.contains("shown");
    row.element.hidden = !label.name.toLowerCase().includes(wanted);
    row.element.classList.toggle("shown", isShown);
    row.element.firstChild.ariaPressed = label.name === choice.label;
    if (isShown && !wasShown) requestAnimationFrame(() => row.element.scrollIntoView({ block: "nearest" }));
  }
  const elements = [...rows.values()].map(({ element }) => element);
  const list = part("labels");
  if (elements.length !== list.children.length || elements.some((each, place) => each !== list.children[place])) list.replaceChildren(...elements);
  part("filter").hidden = rows.size <= LABELS_WITHOUT_A_FILTER;
  part("every-label").hidden = rows.size < 2;
  part("every-label").textContent = state.ranked ? "The whole list, in order" : "All labels, in turns";
  part("every-label").ariaPressed = choice.label === null;
}
