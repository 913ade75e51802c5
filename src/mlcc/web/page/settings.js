// A tagger's labels, its goal, and Finish.

import { choice, choose, next, rest } from "./asking.js";
import { part, say, showProblem } from "./dom.js";
import { act } from "./server.js";
import { setState, state } from "./state.js";

const SHARES = ["precision", "recall"];
const percent = (share) => +(100 * share).toFixed(4);

/** Do what a dialog asks for. It stays open, with the reason, if the server refuses. */
async function submit(dialog, action, keywords, after) {
  const notice = dialog.querySelector(".notice");
  if (dialog.ariaBusy === "true") return;
  dialog.ariaBusy = true;
  try {
    setState(await act(action, keywords));
    dialog.close();
    after();
  } catch (error) {
    say(notice, error.message);
  } finally {
    dialog.ariaBusy = false;
  }
}

function open(dialog, submitted) {
  say(dialog.querySelector(".notice"), "");
  dialog.querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    submitted();
  };
  dialog.showModal();
}

/** With no label, it adds one. */
export function editLabel(label) {
  const dialog = part("label-dialog");
  const fields = dialog.querySelector("form").elements;
  part("label-heading").textContent = label ? "Edit this label" : "Add a label";
  Object.assign(fields.label, { value: label?.name ?? "", disabled: Boolean(label) });
  fields.description.value = label?.description ?? "";
  part("remove").hidden = !label;
  part("remove").onclick = () => submit(dialog, "remove", { label: label.name }, () => choose(null));
  open(dialog, () => {
    const [name, description] = [fields.label.value.trim(), fields.description.value.trim()];
    if (label) submit(dialog, "describe", { label: name, description }, next);
    else submit(dialog, "add", { name, description }, () => choose(null));
  });
}

export function editGoal() {
  const dialog = part("goal-dialog");
  const form = dialog.querySelector("form");
  const fields = form.elements;
  const { goals, confidence, fallback, ...common } = state.goal;
  const chosen = () => fields.goal.value.split(" ").filter(Boolean);
  form.reset();
  fields.goal.value = Object.keys(common).sort().join(" ");
  for (const key of SHARES) fields[key].value = percent(common[key] ?? 0.9);
  fields.estimate.checked = fallback === "estimate";
  form.onchange = () => {
    for (const key of SHARES) fields[key].parentElement.hidden = fields[key].disabled = !chosen().includes(key);
    fields.estimate.parentElement.hidden = !SHARES.some((key) => chosen().includes(key));
  };
  form.onchange();
  open(dialog, () => {
    const keywords = Object.fromEntries(chosen().map((key) => [key, SHARES.includes(key) ? +(fields[key].value / 100).toFixed(6) : true]));
    // What only the command line can set stays as it was.
    const isGuarantee = SHARES.some((key) => key in keywords);
    const otherFallback = fallback === "estimate" ? undefined : fallback;
    const ofGuarantee = { confidence, fallback: fields.estimate.checked ? "estimate" : otherFallback };
    submit(dialog, "goal", { ...keywords, goals, ...(isGuarantee && ofGuarantee) }, next);
  });
}

export function showGoal() {
  const { goals, confidence, fallback, ...common } = state.goal;
  const words = Object.entries(common).map(([key, value]) => {
    const name = key.replaceAll("_", " ").replace("f1", "F1");
    return value === true ? `best ${name}` : `${name} ${state.targets[key]}`;
  });
  if (goals) words.push("some labels' own");
  part("goal").textContent = words.join(", ") || "none yet";
  part("finish").disabled = Boolean(state.finishing || state.reading || !state.labels.length);
}

export async function finish() {
  try {
    setState(await act("finish"));
    Object.assign(choice, { label: null, checks: null, isPaused: true });
    rest();
  } catch (error) {
    showProblem(error);
  }
}
