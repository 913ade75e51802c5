// Small helpers for building the page. Users' text only ever becomes text nodes.

export const part = (id) => document.getElementById(id);

export const NOUNS = { image: "image", audio: "clip", text: "text" };

export const thousands = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;

export const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);

/** An element with these properties and children. Children that are false or missing are left out. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.append(use);
  return svg;
}

/** Show a notice, or hide it where there are no words. A screen reader hears only changes. */
export function say(notice, words) {
  notice.hidden = !words;
  if (notice.textContent !== words) notice.textContent = words;
}

export const showProblem = (error) => say(part("problem"), error.message);

/** The words of a question about one item. */
export function questionAbout(label, kind) {
  const name = make("bdi", {}, label);
  return kind === "text" ? ["Does ", name, " fit this text?"] : [`Does this ${NOUNS[kind]} have `, name, "?"];
}
