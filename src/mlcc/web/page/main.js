// Starts the page, and connects its buttons and keys.

import * as asking from "./asking.js";
import { part, say } from "./dom.js";
import { select, setMenu, showLabels } from "./labels.js";
import { editGoal, editLabel, finish, showGoal } from "./settings.js";
import { refresh, state, whenChanged } from "./state.js";

const POLL = 1500; // milliseconds between looks at what others have answered

const CLICKS = {
  back: asking.back,
  skip: asking.skip,
  confirm: asking.confirm,
  all: () => asking.grid.toggleAll(),
  "view-grid": () => asking.setView(true),
  "view-single": () => asking.setView(false),
  menu: () => setMenu(true),
  "close-menu": () => setMenu(false),
  "every-label": () => select(null),
  "show-keys": () => part("keys").showModal(),
  add: () => editLabel(),
  "edit-goal": editGoal,
  finish() {
    setMenu(false);
    finish();
  },
};

const ANSWERS = { y: "1", 1: "1", n: "0", 0: "0", u: "?", "?": "?" };
// These work on the enlarged item too.
const ITEM_KEYS = {
  ...Object.fromEntries(Object.entries(ANSWERS).map(([key, value]) => [key, () => asking.answer(value)])),
  z: asking.zoom,
  r: () => asking.play("whole"),
  c: () => asking.play("surroundings"),
};
const KEYS = {
  ...ITEM_KEYS,
  b: asking.back,
  backspace: asking.back,
  s: asking.skip,
  a: () => asking.grid?.toggleAll(),
  g: () => asking.setView(!asking.choice.isGrid),
  h: CLICKS["show-keys"],
  escape: () => setMenu(false),
};
const SINGLE_KEYS = { ...KEYS, arrowleft: asking.back, arrowright: asking.skip };
const GRID_KEYS = {
  ...KEYS,
  enter: asking.confirm,
  arrowleft: () => asking.grid.move(-1, 0),
  arrowright: () => asking.grid.move(1, 0),
  arrowup: () => asking.grid.move(0, -1),
  arrowdown: () => asking.grid.move(0, 1),
};

/** On a layout with no Latin letters, a key stands for the letter that it has on a US keyboard. */
function keyOf({ key, code }) {
  return (/^[ -~]+$/.test(key) ? key : code.replace(/^(Key|Digit)/, "")).toLowerCase();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const key = keyOf(event);
  const dialog = document.querySelector("dialog[open]");
  let keys = asking.grid ? GRID_KEYS : SINGLE_KEYS;
  if (dialog) keys = dialog === part("zoom") ? ITEM_KEYS : {};
  else if (document.body.classList.contains("menu-open")) keys = { escape: KEYS.escape };
  // Enter still presses a button that was reached by Tab.
  if (!keys[key] || (key === "enter" && event.target.matches("button:not(.tile *)"))) return;
  event.preventDefault();
  if (!event.repeat || (asking.grid && key.startsWith("arrow"))) keys[key]();
}

function start() {
  Object.assign(document.body.dataset, { command: state.command, kind: state.kind });
  document.title = `${state.title} · mlcc ${state.command}`;
  part("command").textContent = state.command;
  part("title").textContent = state.title;
  part("who").value = state.who;
  // A clip must be heard, and a ranked list changes its label with every question.
  asking.choice.isGrid = state.kind !== "audio" && !state.ranked;

  for (const [id, action] of Object.entries(CLICKS)) part(id).addEventListener("click", () => action());
  for (const button of document.querySelectorAll(".choices button")) {
    button.addEventListener("click", () => asking.answer(button.dataset.answer));
  }
  for (const button of document.querySelectorAll("[data-close]")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  // After a click, Enter must confirm the grid, and not press the same button again.
  part("all").addEventListener("click", (event) => event.detail && asking.grid.focus());
  part("filter").addEventListener("input", showLabels);
  addEventListener("keydown", onKey);
  addEventListener("screenchange", showLabels);
  matchMedia("(max-width: 820px)").addEventListener("change", () => setMenu(false));
  asking.next();
}

whenChanged((before) => {
  if (!before) start();
  showLabels();
  if (state.command === "tag") showGoal();
  const isLag = state.problem && state.command === "review";
  say(part("lag"), isLag ? `${state.problem} Your answers are still saved, and reach the table once that is put right.` : state.problem);
  // While nothing is asked, a change may bring questions. The result of Finish stays until it is left.
  if (document.body.dataset.status === "idle") asking.choice.isPaused ? asking.rest() : asking.next();
});

async function poll() {
  await refresh();
  setTimeout(poll, POLL);
}
poll();
