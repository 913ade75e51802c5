// What the page shows when it has no question: the start, a wait, the tally, or a finished tagger.

import { counted, icon, make, NOUNS, part, showProblem, sum, thousands } from "./dom.js";
import { act } from "./server.js";
import { state } from "./state.js";

const paragraph = (words) => make("p", {}, words);
const button = (words, onclick, className = "primary") => make("button", { className, onclick }, words);
const press = (id) => () => part(id).click();
const finishWithEstimates = () => act("goal", { fallback: "estimate" }).then(press("finish"), showProblem);

function table(headings, rows) {
  const cell = (content) => (typeof content === "number" ? make("td", { className: "number" }, thousands(content)) : make("td", {}, content));
  const heading = (words, place) => make("th", { scope: "col", className: typeof rows[0][place] === "number" ? "number" : "" }, words);
  const row = ([name, ...cells]) => make("tr", {}, make("th", { scope: "row", dir: "auto" }, name), ...cells.map(cell));
  return make("table", {}, make("thead", {}, make("tr", {}, ...headings.map(heading))), make("tbody", {}, ...rows.map(row)));
}

function tally(keys) {
  const headings = keys.map((key) => key[0].toUpperCase() + key.slice(1));
  return table(["Label", ...headings], state.labels.map((label) => [label.name, ...keys.map((key) => label[key])]));
}

function commandToRun(command) {
  const copy = button("Copy", () => navigator.clipboard.writeText(command).then(() => (copy.textContent = "Copied")), "");
  return command && make("div", { className: "command" }, make("small", {}, "Next, in the terminal"), make("code", {}, command), copy);
}

function endOfReview({ skipped, goOn }) {
  const left = sum(state.labels, "open") + sum(state.labels, "conflicts");
  const answers = ["yes", "no", "unsure"];
  const total = counted(answers.reduce((count, key) => count + sum(state.labels, key), 0), "answer");
  if (!left) {
    const saved = `${state.title} has all ${total}. ${state.outcome}`;
    return { title: "All done", isDone: true, content: [paragraph(saved), commandToRun(state.nextCommand), tally(answers)] };
  }
  const why = skipped && !state.ranked ? "A skipped question counts as unsure until it has an answer." : "";
  return {
    title: `${counted(left, "question")} left`,
    content: [paragraph(`${state.title} has ${total}. ${why}`), button("Go through them", goOn), tally([...answers, "open"])],
  };
}

function finishedTagger({ error, labels, tags, advice, canFallBack, nextCommand }, goOn) {
  const again = button("Go on answering", goOn, "");
  if (error) return { title: "The tagger is not finished", content: [paragraph(error), again] };
  const lacking = labels.filter(({ needs }) => needs).length;
  const hasNeeds = lacking > 0;
  const cells = labels.map(({ name, tagged, needs }) => [name, tagged, ...(hasNeeds ? [needs] : [])]);
  return {
    title: hasNeeds ? `Saved, with more to do for ${lacking} of ${counted(labels.length, "label")}` : "Your tagger is ready",
    isDone: !hasNeeds,
    content: [
      paragraph(`The tags are in ${tags}, where your answers overrule the model. ${advice}`),
      commandToRun(nextCommand),
      table(["Label", "Tagged", ...(hasNeeds ? ["What it still needs"] : [])], cells),
      canFallBack && button("Tag the rest by an estimate, with no promise", finishWithEstimates),
      again,
    ],
  };
}

function restOfTagging({ skipped, goOn }) {
  const noun = NOUNS[state.kind];
  if (state.finishing) return { title: "Finishing", content: [paragraph(`Calibrating the model, and tagging every ${noun}.`), make("progress")] };
  if (state.outcome) return finishedTagger(state.outcome, goOn);
  if (!state.labels.length) {
    const words = `Name something to find in your ${noun}s. The model starts from the name, and learns from each of your answers.`;
    return { title: "What are you looking for?", content: [paragraph(words), button("Add your first label", press("add"))] };
  }
  if (state.reading) {
    const { stage, done, total } = state.reading;
    const bar = make("progress", done ? { max: total, value: done } : {});
    return { title: stage, content: [paragraph("The questions appear by themselves. Meanwhile you can add labels, and set the goal."), bar] };
  }
  if (state.problem) return { title: "The model cannot go on", content: [] };
  return {
    title: "Ready to finish",
    content: [
      paragraph("No more questions are open. Finish now, or choose a label to teach it further."),
      button("Finish and write the tags", press("finish")),
      skipped > 0 && button(`Go through ${thousands(skipped)} skipped`, goOn, ""),
      tally(["yes", "no", "unsure", "checked"]),
    ],
  };
}

function endOfLabel({ label, goOn }) {
  const words = state.command === "tag" ? "You can still teach it, check it or edit it among the labels." : "";
  return { title: `No questions are open for ${label}`, content: [words && paragraph(words), button("Go on with all labels", goOn)] };
}

/** `label` is a chosen one that has no questions, `skipped` a count, and `goOn` returns to the questions. */
export function showSummary(options) {
  const general = state.command === "tag" ? restOfTagging : endOfReview;
  const { title, isDone, content } = (options.label === null ? general : endOfLabel)(options);
  part("purpose").replaceChildren();
  if (part("question").textContent !== title) part("question").replaceChildren(title);
  const seal = isDone && make("div", { className: "seal" }, icon("tick"));
  part("stage").replaceChildren(make("div", { className: "summary" }, seal, make("h2", { ariaHidden: true }, title), ...content));
}
