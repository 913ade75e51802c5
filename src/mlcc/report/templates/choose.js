// The calibration page: fills the table with the thresholds of the goal that is chosen.
const kinds = JSON.parse(document.getElementById("choices").textContent);
const part = (id) => document.getElementById(id);
const [kind, target, table] = ["kind", "target", "labels"].map(part);
const FIRST_FIGURE = 3;

function fill(row, choice) {
  const place = Number(row.dataset.place);
  const [promise, ...texts] = choice.rows[place].split(" ");
  const [words, tone, goesLast, reason] = choice.promises[promise];
  row.cells[2].dataset.value = place + (goesLast ? choice.rows.length : 0);
  row.className = tone;
  row.querySelector(".verdict").textContent = words;
  row.querySelector("small")?.remove();
  if (reason) row.cells[2].append(Object.assign(document.createElement("small"), { textContent: reason }));
  // The label's view marks this cut, as a calibrated probability.
  delete row.dataset.cut;
  delete row.dataset.otherGoal;
  if (!choice.stored) Object.assign(row.dataset, { otherGoal: "1", cut: Number.isNaN(parseFloat(texts[1])) ? "" : texts[1] });
  texts.forEach((text, column) => {
    const [cell, value] = [row.cells[FIRST_FIGURE + column], parseFloat(text)];
    cell.textContent = text;
    cell.dataset.value = Number.isNaN(value) ? "" : value;
  });
}

function describe() {
  const choice = kinds[kind.selectedIndex].choices[target.value];
  part("target-text").value = choice.target;
  target.setAttribute("aria-valuetext", choice.target);
  part("summary").textContent = choice.summary;
  part("state").textContent = choice.stored
    ? "This is the goal that the calibrator holds."
    : "The calibrator does not hold this goal yet. This stores it:";
  document.querySelectorAll(".wording dd").forEach((text, place) => (text.textContent = choice.wording[place]));
  const words = choice.command.split(" ").map((word) => Object.assign(document.createElement("span"), { textContent: word }));
  part("store").replaceChildren(...words.flatMap((word) => [" ", word]).slice(1));
  part("of-stored").hidden = !choice.stored;
  return choice;
}

function choose() {
  const choice = describe();
  table.dispatchEvent(new Event("needed"));
  for (const row of table.tBodies[0].rows) fill(row, choice);
  table.dispatchEvent(new Event("refilled"));
}

function offerTargets() {
  const { choices } = kinds[kind.selectedIndex];
  const stored = choices.findIndex((choice) => choice.stored);
  target.max = choices.length - 1;
  target.value = stored < 0 ? choices.length >> 1 : stored;
  part("target-field").hidden = choices.length === 1;
}

kind.append(...kinds.map(({ title }) => new Option(title)));
kind.addEventListener("change", () => {
  offerTargets();
  choose();
});
target.addEventListener("input", choose);
offerTargets();
describe();
