// A grid of questions. Whatever is not marked when it is confirmed is a no.

import { icon, make, part, questionAbout } from "./dom.js";
import { play, silence, thumbnail, wholeItem } from "./items.js";
import { ServerStopped } from "./server.js";

const CHECKED = { 1: "true", 0: "false", "?": "mixed" };

export class Grid {
  /** `marks` maps a question's number to its answer, and `changed` is called after each change to it. */
  constructor(questions, kind, marks, changed) {
    Object.assign(this, { questions, kind, marks, changed, at: 0, failed: new Set() });
    this.isMixed = questions.some(({ label }) => label !== questions[0].label);
    this.tiles = questions.map((question, place) => this.#tile(question, place));
    this.element = make("ul", { className: "grid" }, ...this.tiles);
    this.unseen = new Set(this.tiles);
    this.tiles.forEach((_, place) => this.#paint(place));
  }

  /** Resolves once every tile shows its item, or why it has none. */
  async load() {
    await Promise.all(this.questions.map((question, place) => this.#fill(question, place)));
    // A tile counts as seen once its middle has been on the screen.
    const watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) this.unseen.delete(target.parentElement);
      if (!this.unseen.size || !this.element.isConnected) watcher.disconnect();
      this.changed();
    });
    for (const tile of this.tiles) watcher.observe(tile.querySelector(".middle"));
  }

  get values() {
    return this.questions.map(({ number }) => (this.failed.has(number) ? "?" : (this.marks.get(number) ?? "0")));
  }

  focus(place = this.at) {
    this.tiles[place]?.querySelector(".pick").focus();
  }

  move(across, down) {
    const columns = getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    this.focus(this.at + across + down * columns);
  }

  /** Answer for the tile in focus, or the one that is enlarged, and go on to the next. */
  answer(value) {
    part("zoom").close();
    this.#mark(this.at, value);
    this.focus(Math.min(this.at + 1, this.tiles.length - 1));
  }

  get isAllSelected() {
    return !this.values.includes("0");
  }

  toggleAll() {
    const [from, to] = this.isAllSelected ? ["1", "0"] : ["0", "1"];
    this.values.forEach((value, place) => value === from && this.#mark(place, to));
  }

  showUnseen() {
    const [tile] = this.unseen;
    tile.scrollIntoView({ block: "start" });
    this.focus(this.tiles.indexOf(tile));
  }

  play(view) {
    if (part("zoom").open) part("zoom").querySelector(`.play-${view}`)?.click();
    else if (this.kind === "audio") play(this.questions[this.at].number, view);
  }

  async zoom() {
    const dialog = part("zoom");
    if (dialog.open) return dialog.close();
    const question = this.questions[this.at];
    if (this.failed.has(question.number)) return;
    part("zoomed").replaceChildren(await wholeItem(question, this.kind));
    part("zoom-question").replaceChildren(...questionAbout(question.label, this.kind));
    dialog.onclose = silence;
    dialog.showModal();
    this.play("whole");
  }

  #tile({ label, conflict }, place) {
    const toggle = (value) => () => this.#mark(place, this.values[place] === value ? "0" : value);
    const tool = (name, words, content, onclick) => make("button", { className: name, title: words, ariaLabel: words, tabIndex: -1, onclick }, content);
    const tile = make(
      "li",
      { className: "tile" },
      make(
        "button",
        { className: "pick", role: "checkbox", tabIndex: place ? -1 : 0, onclick: toggle("1") },
        make("span", { className: "badge", ariaHidden: true }, icon("tick")),
        this.isMixed && make("bdi", { className: "caption" }, label),
        conflict.length > 0 && make("span", { className: "caption conflict" }, `Answered ${conflict.join(", then ")}`),
      ),
      make(
        "div",
        { className: "tools" },
        this.kind === "audio" && tool("listen", "Play (R)", icon("play"), () => this.play("whole")),
        tool("doubt", "Unsure (U)", "?", toggle("?")),
        tool("enlarge", "Look closer (Z)", icon("zoom"), () => this.zoom()),
      ),
      make("i", { className: "middle" }),
    );
    // Safari gives a clicked button no focus, so a click counts too.
    for (const event of ["focusin", "click"]) tile.addEventListener(event, () => this.#moveTo(place), true);
    return tile;
  }

  #moveTo(place) {
    this.tiles[this.at].querySelector(".pick").tabIndex = -1;
    this.tiles[place].querySelector(".pick").tabIndex = 0;
    this.at = place;
  }

  async #fill(question, place) {
    const item = await thumbnail(question, this.kind).catch((error) => {
      if (error instanceof ServerStopped) throw error;
      this.failed.add(question.number); // what nobody could see is never a no
      return make("p", { className: "failure" }, error.message);
    });
    this.tiles[place].querySelector(".badge").after(item);
    this.#paint(place);
  }

  #mark(place, value) {
    this.marks.set(this.questions[place].number, value);
    this.#paint(place);
    this.changed();
  }

  #paint(place) {
    const value = this.values[place];
    this.tiles[place].dataset.answer = value;
    this.tiles[place].querySelector(".pick").ariaChecked = CHECKED[value];
  }
}
