// A label's view. Its data is read when the first one opens, so that a page of many labels opens quickly.
const dialog = document.getElementById("view");
const SVG = "http://www.w3.org/2000/svg";
const [LEFT, TOP, SIDE] = [54, 34, 232]; // of a plot's square, within a picture of 304 × 312
const SLICE_HEADINGS = ["Slice", "Verdict", "Claims", "Delivers", "Positives", "Precision", "Recall"];
const AXIS_ENDS = [0.04, 0.08, 0.2, 0.4, 1]; // whose quarters are whole percentages
let views;

const thousands = (number) => number.toLocaleString("en");
const percent = (share) => (Number.isFinite(share) ? `${Math.round(100 * share)}%` : "–");
const compact = (number) => number.toLocaleString("en", { notation: "compact" }).replace("K", "k");
const x = (share) => LEFT + SIDE * share;
const y = (share) => TOP + SIDE * (1 - share);
const points = (xs, ys) => xs.flatMap((at, i) => (Number.isFinite(ys[i]) ? [`${x(at)},${y(ys[i])}`] : []));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);

function plot(title, across, up, tick, tickUp, ...marks) {
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((at) => [
    svg("path", { class: "grid", d: `M${x(0)} ${y(at)}H${x(1)}M${x(at)} ${y(0)}V${y(1)}` }),
    svg("text", { x: x(at), y: y(0) + 17, "text-anchor": "middle" }, tick(at)),
    svg("text", { x: LEFT - 5, y: y(at) + 4, "text-anchor": "end" }, tickUp(at)),
  ]);
  return svg(
    "svg",
    { class: "plot", viewBox: "0 0 304 312", role: "img", "aria-label": title },
    grid,
    svg("text", { class: "axis", x: x(0.5), y: y(0) + 36, "text-anchor": "middle" }, across),
    svg("text", { class: "axis", transform: `translate(11 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, up),
    ...marks,
  );
}

function diagram({ bins, smooth, counts, estimated }) {
  // A rare label's scores are all low, so the axes end just above the last of them.
  const line = smooth ?? bins;
  const highest = Math.max(...line[0], ...line[1]);
  const top = (smooth && AXIS_ENDS.find((end) => end >= highest)) || 1;
  const [claimed, observed, low, high] = line.map((values) => values.map((value) => Math.min(value / top, 1)));
  const shown = bins[0].map((_, bin) => bin).filter((bin) => Math.max(bins[0][bin], bins[1][bin]) <= top);
  let last = -Infinity;
  const count = (bin) => {
    if (x(bins[0][bin] / top) - last < 11) return null; // no room; the dot's tooltip has it
    last = x(bins[0][bin] / top);
    return svg("text", { transform: `translate(${last + 4} ${TOP - 4}) rotate(-90)` }, compact(counts[bin]));
  };
  const dot = (bin) => {
    const [claim, delivery] = [bins[0][bin], bins[1][bin]];
    const words = `${thousands(counts[bin])} ${estimated ? "answers: scores" : "entries"} claim ${percent(claim)} and deliver ${percent(delivery)}`;
    return svg("circle", { cx: x(claim / top), cy: y(delivery / top), r: 3.2 }, svg("title", {}, words));
  };
  const tick = (at) => percent(at * top);
  const picture = plot(
    "Reliability diagram",
    "Claimed probability",
    "Share that is true",
    tick,
    tick,
    svg("path", { d: `M${x(0)} ${y(0)}L${x(1)} ${y(1)}` }),
    svg("polygon", { points: [...points(claimed, high), ...points(claimed, low).reverse()].join(" ") }),
    svg("polyline", { points: points(claimed, observed).join(" ") }),
    shown.map(dot),
    shown.map(count),
  );
  const caption = `Honest scores lie on the dashed line. The band is a 95% interval. The dots are bins, with their counts${estimated ? " of answers" : ""} on top.`;
  return html("figure", {}, picture, html("figcaption", {}, caption));
}

function tradeOff({ curve: [cuts, predicted, hits], positives, cut, estimated }) {
  const top = cuts.at(-1);
  const across = cuts.map((each) => each / top);
  const lines = { precision: hits.map((hit, i) => hit / predicted[i]), recall: hits.map((hit) => hit / positives) };
  const marker = svg("path", {});
  const picture = plot(
    "Precision and recall against the threshold",
    "Threshold, as a probability",
    "",
    (at) => `${Number((at * top).toPrecision(3))}`,
    percent,
    marker,
    Object.entries(lines).flatMap(([name, values], place) => [
      svg("polyline", { class: name, points: points(across, values).join(" ") }),
      svg("polyline", { class: name, points: `${x(0.1 + 0.45 * place)},18 ${x(0.2 + 0.45 * place)},18` }),
      svg("text", { class: "axis", x: x(0.22 + 0.45 * place), y: 22 }, name),
    ]),
  );
  const nearest = (to) => cuts.reduce((best, each, i) => (Math.abs(each - to) < Math.abs(cuts[best] - to) ? i : best), 0);
  const slider = html("input", { type: "range", max: cuts.length - 1, value: nearest(cut ?? 0.5), "aria-label": "Threshold" });
  const reading = html("output", {});
  const read = () => {
    const i = slider.value;
    marker.setAttribute("d", `M${x(across[i])} ${y(0)}V${y(1)}`);
    reading.value =
      `${estimated ? "Estimated" : "Measured"} from ${cuts[i]}: precision ${percent(lines.precision[i])} ` +
      `(${thousands(hits[i])} of ${thousands(predicted[i])}), recall ${percent(lines.recall[i])}.`;
    slider.setAttribute("aria-valuetext", reading.value);
  };
  slider.addEventListener("input", read);
  picture.addEventListener("pointermove", (event) => {
    const place = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    slider.value = nearest((top * (place.x - LEFT)) / SIDE);
    read();
  });
  read();
  return html("figure", { class: "trade-off" }, picture, slider, html("figcaption", {}, reading));
}

function mistakes(heading, entries) {
  const item = ([row, score]) => {
    const [id, trueLabels, picture, text] = views.rows[row];
    return html(
      "li",
      {},
      picture && html("img", { src: picture, alt: id }),
      html("b", {}, score),
      text && html("q", { dir: "auto" }, text),
      html("span", { dir: "auto" }, id),
      trueLabels && html("span", {}, `True: ${trueLabels}`),
    );
  };
  const pictured = entries.some(([row]) => views.rows[row][2]);
  const list = html("ul", { class: pictured ? "gallery" : "entries" }, entries.map(item));
  return html("div", {}, html("h4", {}, heading), entries.length ? list : html("p", { class: "note" }, "There are none."));
}

function side(scores, place, { cut, otherGoal } = {}) {
  const { title, thresholds } = views.sides[place];
  const heading = title && html("h3", { dir: "auto" }, title);
  if (!scores) return html("section", {}, heading, html("p", { class: "note" }, "It never lists this label."));
  // On the calibration page, the row holds the threshold of the goal that is chosen.
  const isMoved = thresholds && otherGoal;
  const atGoal = isMoved ? { ...scores, cut: cut ? Number(cut) : null } : scores;
  const stored = isMoved ? " at the stored goal" : "";
  const [from, below] = thresholds ? [`A yes${stored}`, `A no${stored}`] : ["Scored 0.5 or more", "Scored under 0.5"];
  const lists = [mistakes(`${from}, but marked absent`, scores.mistakes[0]), mistakes(`${below}, but marked present`, scores.mistakes[1])];
  return html(
    "section",
    { class: title ? "fine" : "" }, // the verdict's colour belongs to none of several sides
    heading,
    html("div", { class: "columns" }, diagram(scores), tradeOff(atGoal)),
    html("div", { class: lists.some((list) => list.querySelector("img")) ? "" : "columns" }, lists),
  );
}

function slices(rows) {
  const cell = (tag) => (text, column) =>
    html(tag, { class: column > 1 ? "n" : "", "data-heading": SLICE_HEADINGS[column] }, text);
  const some = rows.length < views.slices && `The flagged and the largest ${rows.length} of ${views.slices}.`;
  const head = html("thead", {}, html("tr", {}, SLICE_HEADINGS.map(cell("th"))));
  const body = html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell("td")))));
  return html("section", {}, html("h3", {}, "Slices"), some && html("p", { class: "note" }, some), html("table", { class: "wide" }, head, body));
}

// What the table says of it now, which on the calibration page follows the goal.
function summary(row) {
  const figures = [...row.querySelectorAll("[data-heading]")].map((cell) =>
    html("div", {}, html("dt", {}, cell.dataset.heading), html("dd", {}, cell.textContent)),
  );
  return [html("p", {}, [...row.cells[2].cloneNode(true).children]), html("dl", { class: "figures" }, figures)];
}

function open(address) {
  views ??= JSON.parse(document.getElementById("views").textContent);
  const label = views.labels[address];
  if (!label) return;
  document.getElementById("labels").dispatchEvent(new Event("needed"));
  const row = document.querySelector(`#labels a[href="${address}"]`)?.closest("tr");
  dialog.className = row?.classList[0] ?? "";
  dialog.querySelector("h2").textContent = label.name;
  const parts = [...(row ? summary(row) : []), ...label.sides.map((scores, place) => side(scores, place, row?.dataset))];
  dialog.lastElementChild.replaceChildren(...parts, ...(label.slices.length ? [slices(label.slices)] : []));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

// The address names the label, so it can be shared, and the Back button closes the view.
const isLabel = () => location.hash.startsWith("#label=");
let cameFromPage = false;
addEventListener("hashchange", () => {
  cameFromPage = isLabel();
  if (isLabel()) open(location.hash);
  else dialog.close();
});
dialog.addEventListener("close", () => {
  if (dialog.open || !isLabel()) return;
  if (cameFromPage) history.back();
  else history.replaceState(null, "", "#");
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
if (isLabel()) open(location.hash);
