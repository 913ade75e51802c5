// An image, a text or a clip as an element: small for a tile of the grid, or whole.

import { icon, make } from "./dom.js";
import { fetchMedia, mediaAddress } from "./server.js";

const MAGNIFICATION = 2.5;
const speaker = document.body.appendChild(make("audio"));
let playing = 0; // counts the requests to play, so that a slow one does not follow a later one

async function picture(number, view, alt) {
  const response = await fetchMedia(number, view);
  const image = make("img", { src: URL.createObjectURL(await response.blob()), alt, draggable: false });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return { image, axes: JSON.parse(response.headers.get("X-Axes")) };
}

export async function text(number) {
  return make("p", { className: "text", dir: "auto" }, await (await fetchMedia(number, "whole")).text());
}

export async function thumbnail({ number, id }, kind) {
  return kind === "text" ? text(number) : (await picture(number, "thumbnail", id)).image;
}

export function wholeItem(question, kind) {
  return { image: zoomableImage, audio: clip, text: ({ number }) => text(number) }[kind](question);
}

/** A click magnifies the place under the pointer. The magnified image follows a mouse, and scrolls by touch. */
async function zoomableImage({ number, id }) {
  const { image } = await picture(number, "whole", id);
  const frame = make("div", { className: "zoomable" }, image);
  const look = (x, y) => frame.scrollTo(x * (frame.scrollWidth - frame.clientWidth), y * (frame.scrollHeight - frame.clientHeight));
  const follow = ({ clientX, clientY }) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    look((clientX - left) / width, (clientY - top) / height);
  };
  frame.addEventListener("click", (event) => {
    const isMagnified = frame.classList.toggle("magnified");
    frame.style.setProperty("--scale", isMagnified ? MAGNIFICATION : 1);
    if (event.detail) follow(event);
    else look(0.5, 0.5); // by the keyboard
    if (image.src.startsWith("blob:")) image.src = mediaAddress(number, "large");
  });
  frame.addEventListener("pointermove", (event) => event.pointerType === "mouse" && follow(event));
  return frame;
}

export function silence() {
  playing += 1;
  speaker.pause();
}

/** Play a clip ("whole") or its "surroundings". `moved` is told which share of it has been played. */
export async function play(number, view = "whole", moved = () => {}) {
  silence();
  const request = playing;
  const sound = await (await fetchMedia(number, view)).blob();
  if (request !== playing) return;
  URL.revokeObjectURL(speaker.src);
  speaker.src = URL.createObjectURL(sound);
  await speaker.play().catch(() => {}); // a browser plays nothing before the first key or click
  (function follow() {
    if (request !== playing || speaker.paused) return moved(null);
    moved(speaker.currentTime / speaker.duration);
    requestAnimationFrame(follow);
  })();
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** The spectrogram of a clip, lit between its dimmed surroundings. */
async function clip({ number, id }) {
  const { image, axes } = await picture(number, "spectrogram", `The spectrogram of ${id}`);
  const share = (seconds) => (seconds - axes.start) / (axes.end - axes.start);
  const [from, to] = [share(axes.clipStart), share(axes.clipEnd)];
  const playhead = make("i", { className: "playhead", hidden: true });
  const lit = make("div", { className: "lit" });
  Object.assign(lit.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });

  function playButton(words, key, view, start, end) {
    const moved = (played) => {
      playhead.hidden = played === null;
      playhead.style.left = `${100 * (start + played * (end - start))}%`;
    };
    const onclick = () => play(number, view, moved);
    return make("button", { className: `play-${view}`, onclick }, icon("play"), `${words} `, make("kbd", {}, key));
  }

  const kilohertz = (part) => make("span", {}, `${+((part * axes.hertz) / 1000).toFixed(1)} kHz`);
  const times = [clock(axes.start), `Clip: ${clock(axes.clipStart)} to ${clock(axes.clipEnd)}`, clock(axes.end)];
  return make(
    "figure",
    { className: "clip" },
    make("div", { className: "spectrogram" }, image, lit, playhead, make("div", { className: "pitches" }, ...[1, 0.5, 0].map(kilohertz))),
    make("figcaption", {}, ...times.map((time) => make("span", {}, time))),
    make("div", { className: "players" }, playButton("Play the clip", "R", "whole", from, to), playButton("With surroundings", "C", "surroundings", 0, 1)),
  );
}
