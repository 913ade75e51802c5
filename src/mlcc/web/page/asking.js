// Asks the questions, as a grid or one at a time. The page moves on only once the server has saved the answers.

import { counted, make, NOUNS, part, questionAbout, say, showProblem } from "./dom.js";
import { Grid } from "./grid.js";
import { silence, wholeItem } from "./items.js";
import { fetchQuestions, saveAnswers } from "./server.js";
import { refresh, setState, state } from "./state.js";
import { showSummary } from "./summary.js";

// Milliseconds for which new questions take no answer. A double tap would answer them unseen, and
// someone in full swing would answer the old label's question.
const PAUSE = 350;
const PAUSE_FOR_A_NEW_LABEL = 800;
const SCREENS_KEPT = 100;

/** What this tab asks for. With no label, the server gives the labels turns. A paused tab stays on its summary. */
export const choice = { label: null, checks: null, isGrid: true, isPaused: false };

const marks = new Map(); // by question number, until they are saved
const skipped = new Set();
// A screen is the questions that were shown together. Each keeps the answer that this tab gave.
const earlier = JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]");
let stepsBack = 0;
let screen = [];
let hasFailed = false; // whether the single question has nothing to show
let turn = 0; // counts the screens, so that a slow reply for an old one is dropped
export let grid = null;

const status = () => document.body.dataset.status;
const setStatus = (name) => (document.body.dataset.status = name); // "loading", "ready", "saving" or "idle"
export const shownLabel = () => screen[0]?.label;

function gridSize() {
  const style = getComputedStyle(part("stage"));
  return style.getPropertyValue("--columns") * style.getPropertyValue("--rows");
}

/** Show the next open questions, or the summary where there are none. A label that runs out gives way to the others. */
export async function next({ isJustChosen = false } = {}) {
  if (status() === "saving") return; // which ends by calling this
  const mine = ++turn;
  choice.isPaused = false;
  setStatus("loading");
  try {
    const size = choice.isGrid ? gridSize() : 1;
    const reply = await fetchQuestions({ size, label: choice.label, checks: choice.checks, skipped: [...skipped] });
    if (mine !== turn) return;
    setState(reply.state);
    stepsBack = 0;
    if (reply.questions.length) return show(reply.questions, choice.isGrid);
    const hasRunOut = choice.label !== null && !state.reading && !state.finishing;
    if (hasRunOut && !isJustChosen) return choose(null);
    choice.isPaused = hasRunOut;
    rest();
  } catch (error) {
    showProblem(error);
    setStatus("idle");
  }
}

export function choose(label, checks = null) {
  Object.assign(choice, { label, checks });
  return next({ isJustChosen: true });
}

export function setView(isGrid) {
  choice.isGrid = isGrid;
  return next();
}

/** Put the questions away, and show what is done. */
export function rest() {
  turn += 1;
  [screen, grid] = [[], null];
  silence();
  document.body.dataset.view = "summary";
  showSummary({
    label: choice.isPaused ? choice.label : null,
    skipped: skipped.size,
    goOn() {
      skipped.clear();
      choose(null);
    },
  });
  updateControls();
  dispatchEvent(new Event("screenchange"));
  setStatus("idle");
}

async function show(questions, isGrid) {
  const mine = ++turn;
  const isNewLabel = screen.length > 0 && shownLabel() !== questions[0].label && !state.ranked;
  [screen, hasFailed] = [questions, false];
  for (const { number, answer } of questions) if (answer) marks.set(number, answer);
  grid = isGrid ? new Grid(questions, state.kind, marks, updateControls) : null;
  setStatus("loading");
  silence();
  say(part("problem"), "");
  document.body.dataset.view = isGrid ? "grid" : "single";
  part("stage").replaceChildren(...(grid ? [grid.element] : []));
  part("stage").scrollTop = 0;
  showHeading(isNewLabel);
  updateControls();
  dispatchEvent(new Event("screenchange"));
  try {
    await (grid ? grid.load() : showSingle(questions[0], mine));
  } catch (error) {
    return showProblem(error);
  }
  if (mine !== turn) return;
  updateControls();
  if (!document.querySelector("dialog[open], input:focus")) grid ? grid.focus() : part("stage").firstChild.focus();
  await new Promise((done) => setTimeout(done, isNewLabel ? PAUSE_FOR_A_NEW_LABEL : PAUSE));
  if (mine === turn) setStatus("ready");
}

async function showSingle(question, mine) {
  const item = await wholeItem(question, state.kind).catch((error) => error);
  if (mine !== turn) return;
  hasFailed = item instanceof Error;
  const conflict = `The answers differ: ${question.conflict.join(", then ")}. Which is right?`;
  part("stage").replaceChildren(
    make(
      "div",
      { className: "single", tabIndex: -1 }, // a screen reader reads it when it gets the focus
      question.conflict.length > 0 && make("p", { className: "notice conflict", role: "alert" }, conflict),
      hasFailed ? make("p", { className: "failure" }, `${item.message} Mark it unsure, or skip it.`) : item,
      make("p", { className: "id", dir: "auto" }, question.id),
    ),
  );
  play("whole");
}

function showHeading(isNewLabel) {
  const [{ label, checks }] = screen;
  const noun = NOUNS[state.kind];
  const verb = state.kind === "text" ? "that fits" : "that has";
  let words = questionAbout(label, state.kind);
  if (grid) words = [`Select each ${noun} ${verb} `, grid.isMixed ? "its label" : make("bdi", {}, label)];
  part("question").replaceChildren(...words);
  part("question").classList.toggle("new", isNewLabel);

  const { description, shortage } = state.labels.find(({ name }) => name === label) ?? {};
  let purpose = state.command === "tag" ? (checks ? "Checking" : "Teaching") : "";
  if (stepsBack) purpose = "Your earlier answers";
  if (screen.some(({ conflict }) => conflict.length)) purpose = "In conflict";
  const remarks = [description && make("bdi", {}, description), checks && shortage && make("span", { className: "shortage" }, shortage)];
  part("purpose").replaceChildren(...[purpose && make("b", {}, purpose), ...remarks].filter(Boolean));
}

function updateControls() {
  part("back").disabled = stepsBack >= earlier.length;
  part("skip").disabled = Boolean(screen[0]?.checks) && !stepsBack; // no check after a gap would count
  part("view-grid").ariaPressed = choice.isGrid;
  part("view-single").ariaPressed = !choice.isGrid;
  for (const button of part("choices").children) {
    button.ariaPressed = button.dataset.answer === screen[0]?.answer;
    button.disabled = hasFailed && button.dataset.answer !== "?";
  }
  if (!grid) return;
  const count = (value) => grid.values.filter((each) => each === value).length;
  const tally = [`${count("1")} yes`, `${count("0")} no`, count("?") && `${count("?")} unsure`];
  part("hint").textContent = tally.filter(Boolean).join(" · ");
  part("all").firstChild.textContent = grid.isAllSelected ? "Clear all" : "Select all";
  let words = count("1") ? `Confirm ${counted(count("1"), NOUNS[state.kind])}` : "None of these";
  if (grid.unseen.size && grid.unseen.size < screen.length) words = `Show ${grid.unseen.size} more`;
  part("confirm").firstChild.textContent = words;
}

function remember(questions) {
  if (!stepsBack) earlier.push({ questions, isGrid: grid !== null });
  earlier.splice(0, earlier.length - SCREENS_KEPT);
  sessionStorage.setItem(location.pathname, JSON.stringify(earlier));
}

async function save(values) {
  const questions = screen;
  const answers = questions
    .map(({ number, newest, answer }, place) => values[place] !== answer && { number, value: values[place], seen: newest })
    .filter(Boolean);
  const mine = turn;
  setStatus("saving");
  let reply;
  try {
    reply = await saveAnswers(answers, part("who").value.trim());
  } catch (error) {
    say(part("problem"), `That was not saved. ${error.message}`);
    return setStatus("ready");
  }
  const saved = new Map(reply.questions.map((question) => [question.number, question]));
  questions.forEach((question, place) => {
    Object.assign(question, saved.get(question.number), { answer: values[place] });
    marks.delete(question.number);
    skipped.delete(question.number);
  });
  // An answer in conflict settles nothing, so the question is shown again with none.
  const conflicts = questions.filter(({ conflict }) => conflict.length).map((question) => ({ ...question, answer: undefined }));
  for (const question of questions) question.conflict = [];
  remember(questions);
  if (mine !== turn) return;
  setStatus("loading");
  if (!conflicts.length) return next();
  stepsBack = 0;
  refresh();
  show(conflicts, conflicts.length > 1);
}

export function answer(value) {
  if (grid) grid.answer(value);
  else if (status() === "ready" && (!hasFailed || value === "?")) save([value]);
}

export function confirm() {
  if (!grid || status() !== "ready") return;
  if (grid.unseen.size) grid.showUnseen();
  else save(grid.values);
}

function showEarlier(steps) {
  stepsBack = steps;
  const { questions, isGrid } = earlier.at(-steps);
  return show(questions, isGrid);
}

export function back() {
  if (stepsBack < earlier.length && status() !== "saving") showEarlier(stepsBack + 1);
}

export function skip() {
  if (grid || status() !== "ready" || part("skip").disabled) return;
  if (stepsBack > 1) return showEarlier(stepsBack - 1);
  if (!stepsBack) skipped.add(screen[0].number);
  remember(screen);
  next();
}

export function play(view) {
  if (grid) grid.play(view);
  else part("stage").querySelector(`.play-${view}`)?.click();
}

export function zoom() {
  if (grid) grid.zoom().catch(showProblem);
  else part("stage").querySelector(".zoomable")?.click();
}
