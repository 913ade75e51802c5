// One question at a time. The page moves on only once the server has saved the answer.
const part = (id) => document.getElementById(id);
const { kind, table, questions } = await (await fetch("questions")).json();
const NOUN = { image: "image", audio: "clip", text: "text" }[kind];
const KEYS = { y: "1", 1: "1", n: "0", 0: "0", u: "?", "?": "?" };
const AHEAD = 3;
const PAUSE = 700; // milliseconds, for someone in full swing to notice that something is different
const POLL = 1500; // milliseconds between looks at what others have answered

const labels = [...new Set(questions.map(([, label]) => label))];
const all = questions.map(([id, label], number) => ({ id, label, number, answer: "", newest: 0, conflict: [] }));
const byLabel = Map.groupBy(all, ({ label }) => label);
const order = [...byLabel.values()].flat();
const loading = new Map();
let at = 0;
let since = 0; // the number of the newest answer that this page knows of
let seen = 0; // that of the newest one to the shown question, when it was shown
let state = "waiting"; // or "ready", or "failed" where there is nothing to judge

const thousands = (number) => number.toLocaleString("en");
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const isOpen = ({ answer, conflict }) => !answer || conflict.length > 0;
const open = (from) => order.findIndex((question, place) => place >= from && isOpen(question));
const pause = () => new Promise((done) => setTimeout(done, PAUSE));

function say(id, words) {
  part(id).hidden = !words;
  part(id).textContent = words;
}
const complain = (words) => say("problem", words);

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error(`mlcc review has stopped. Your earlier answers are saved: start it again to go on.`);
  });
  if (!response.ok) throw new Error(response.status === 409 ? await response.text() : "Open the address that mlcc review printed last.");
  return response;
}

// Takes in what the server says of the answers. Replies may overtake each other.
async function learn(response) {
  const { answers, problem } = await response.json();
  for (const { place, ...news } of answers) {
    if (news.newest > all[place].newest) Object.assign(all[place], news);
    since = Math.max(since, news.newest);
  }
  say("lag", problem && `${problem} Your answers are still saved, and will reach the table once that is put right.`);
}

async function load(number) {
  const content = await (await ask(`media/${number}`)).blob();
  if (kind === "text") return make("p", { dir: "auto", textContent: await content.text() });
  const src = URL.createObjectURL(content);
  if (kind === "audio") return make("audio", { src, controls: true });
  const image = make("img", { src, alt: "The image in question" });
  await image.decode();
  return image;
}

// Keeps this question's media and the next few, and lets the rest go.
function prepared(place) {
  const wanted = order.slice(Math.max(0, place - 1)).filter((question, step) => step < 2 || isOpen(question)).slice(0, AHEAD + 2);
  for (const [number, node] of loading) {
    if (wanted.some((each) => each.number === number)) continue;
    node.then(({ src }) => URL.revokeObjectURL(src), () => {});
    loading.delete(number);
  }
  for (const { number } of [order[place], ...wanted]) {
    if (loading.has(number)) continue;
    loading.set(number, load(number));
    loading.get(number).catch(() => {});
  }
  return loading.get(order[place].number);
}

function showProgress() {
  const done = all.filter((question) => !isOpen(question)).length;
  const conflicts = all.filter(({ conflict }) => conflict.length).length;
  const question = order[at];
  Object.assign(part("progress"), { max: all.length, value: done });
  part("place").textContent = `${thousands(done)} of ${thousands(all.length)} answered${conflicts ? `, ${thousands(conflicts)} in conflict` : ""}`;
  if (!question) {
    const left = [[all.length - done - conflicts, "skipped"], [conflicts, "in conflict"]].filter(([count]) => count).map(([count, why]) => `${thousands(count)} ${why}`);
    part("question").textContent = left.length ? `${left.join(" and ")}. Skip goes through those.` : `All done. The answers are in ${table}.`;
    return;
  }
  const own = byLabel.get(question.label);
  part("place").textContent += ` · label ${labels.indexOf(question.label) + 1} of ${thousands(labels.length)}, question ${own.indexOf(question) + 1} of ${own.length}`;
}

// An answer that arrives later stays unseen, so that it neither sways this one nor is replaced by it.
function describe() {
  const question = order[at];
  const conflict = question?.conflict ?? [];
  seen = question?.newest ?? 0;
  showProgress();
  part("id").textContent = question?.id ?? "";
  say("conflict", conflict.length ? `The answers differ: ${conflict.join(", then ")}. Which is right?` : "");
  for (const button of document.querySelectorAll("[data-answer]")) {
    button.setAttribute("aria-pressed", !conflict.length && button.dataset.answer === question?.answer);
  }
  if (question) part("question").replaceChildren("Is ", make("bdi", { textContent: question.label }), ` in this ${NOUN}?`);
}

async function show(place) {
  const isNewLabel = order[at] && order[place] && order[at].label !== order[place].label;
  at = place < 0 ? order.length : place;
  state = "waiting";
  complain("");
  part("shown").replaceChildren();
  describe();
  if (order[at]) {
    const asked = at;
    // Someone in full swing would answer the old question about the new label's first entry.
    if (isNewLabel) await pause();
    try {
      const node = await prepared(asked);
      if (at !== asked) return;
      part("shown").replaceChildren(node);
      play();
      state = "ready";
    } catch (error) {
      if (at !== asked) return;
      loading.delete(order[asked].number);
      complain(`${error.message} Skip goes to the next question.`);
      state = "failed";
    }
  }
  document.body.dataset.shown = at;
}

function play() {
  const audio = document.querySelector("audio");
  if (!audio) return;
  audio.currentTime = 0;
  audio.play().catch(() => {}); // a browser plays nothing before the first key
}

async function answer(value) {
  if (state !== "ready") return;
  const asked = at;
  state = "waiting";
  try {
    await learn(await ask(`answers/${order[asked].number}?seen=${seen}&since=${since}`, { method: "PUT", body: value }));
  } catch (error) {
    state = "ready";
    complain(`That answer was not saved. ${error.message}`);
    return;
  }
  order[asked].answer ||= value; // the server no longer reports a question that was deleted from the table
  if (at !== asked) return;
  if (!order[asked].conflict.length) return show(open(asked + 1));
  describe();
  await pause();
  if (at === asked) state = "ready";
}

async function poll() {
  await ask(`answers?since=${since}`).then(learn).then(showProgress, () => {}); // the next answer says why it failed
  setTimeout(poll, POLL);
}

const back = () => show(Math.max(0, at - 1));
const skip = () => show(at < order.length ? at + 1 : open(0));

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const action = key in KEYS ? () => answer(KEYS[key]) : { b: back, backspace: back, arrowleft: back, s: skip, arrowright: skip, r: play }[key];
  if (!action) return;
  event.preventDefault();
  action();
});
for (const button of document.querySelectorAll("[data-answer]")) {
  button.addEventListener("click", () => answer(button.dataset.answer));
}
part("back").addEventListener("click", back);
part("skip").addEventListener("click", skip);
await poll();
at = open(0);
show(at);
