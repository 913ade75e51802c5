// What the server last said of the labels and their progress.

import { part, say, showProblem } from "./dom.js";
import { fetchState } from "./server.js";

export let state = null;
const listeners = [];
let wasUnreachable = false;

/** `listener` is given the state from before the change. */
export const whenChanged = (listener) => listeners.push(listener);

export function setState(news) {
  const before = state;
  if (JSON.stringify(news) === JSON.stringify(before)) return;
  state = news;
  for (const listener of listeners) listener(before);
}

export async function refresh() {
  try {
    setState(await fetchState());
    if (wasUnreachable) say(part("problem"), "");
    wasUnreachable = false;
  } catch (error) {
    if (part("problem").hidden) showProblem(error);
    wasUnreachable = true;
  }
}
