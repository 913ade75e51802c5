"""How a training run went, in words and plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlcc.data.names import counted
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.skill import POOR, UNSURE
from mlcc.report import charts
from mlcc.report.answer import Answer
from mlcc.report.drawing import ACCENT, INK, TEXT, drawn, styled
from mlcc.report.names import Labels, distinct_short_names, for_a_page, mention
from mlcc.report.numbers import number, percent
from mlcc.report.page import Panel, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

History = Sequence[Mapping[str, float]]  # a row for each epoch
_MIN_POSITIVES_FOR_CALIBRATOR = 50
_MIN_MAP_CHANGE = 0.02  # a smaller change between epochs counts as noise
_CURVES = {"loss": "Training loss", "map": "Held-out mAP", "ece": "Held-out ECE, before the calibrator"}
_LABELS_IN_HEATMAP, _PAIRS_IN_TABLE = 14, 8


def calibrator_warning(held_out: np.ndarray) -> str | None:
    """Warn if the rows that the calibrator was fitted on have too few positives in `held_out`."""
    if (positives := int((held_out == 1).sum())) >= _MIN_POSITIVES_FOR_CALIBRATOR:
        return None
    return f"Do not rely on the calibrator: the held-out rows have only {counted(positives, 'true label')}."


def training_answer(
    history: History, raw: Evaluation, said_of_calibrator: Sequence[str], noun: str = "image"
) -> Answer:
    """Judge a training run. `raw` evaluates the final, uncalibrated scores of the held-out rows."""
    epochs, first, last = len(history), history[0], history[-1]
    skill = (
        f"mAP is {number(raw.map, 3)} on held-out {noun}s, where guessing gives {number(raw.map_chance, 3)}"
    )
    findings = list(said_of_calibrator)
    if epochs > 1:
        progress = (
            f"Over {counted(epochs, 'epoch')}, the training loss went from {number(first['loss'])} to "
            f"{number(last['loss'])}"
        )
        if "map" in last:
            progress += f", and held-out mAP from {number(first['map'], 3)} to {number(last['map'], 3)}"
        findings.insert(0, f"{progress}.")
    if raw.skill in POOR:
        check = (
            f"Check that each {noun} has its own labels. If so, train for more epochs or on another backbone."
        )
        return Answer("fault", f"Training did not work: {skill}.", findings, check)
    if raw.skill == UNSURE:
        headline = f"Too few {noun}s were held out to tell whether training worked: {skill}."
        return Answer("unsure", headline, findings, f"Label more {noun}s.")
    if "map" in last:
        maps = np.nan_to_num([row["map"] for row in history])
        best, quarter = int(maps.argmax()), max(1, epochs // 4)
        noise = max(_MIN_MAP_CHANGE, np.nan_to_num(np.ptp(raw.intervals["map"])) / 2)
        if maps[best] - maps[-1] > noise:
            findings.insert(1, f"It was highest after epoch {best + 1}, at {number(maps[best], 3)}.")
            fewer = f"Train again with about {counted(best + 1, 'epoch')}, or on more {noun}s."
            return Answer("unsure", f"Training went on too long: {skill}.", findings, fewer)
        if epochs > 1 and maps[-1] - maps[-1 - quarter] > noise:
            more = "Train again with more epochs, or use the model as it is."
            return Answer("unsure", f"Training stopped while it still helped: {skill}.", findings, more)
    return Answer(
        "fine", f"Training worked: {skill}.", findings, f"Read the verdicts below, and score new {noun}s."
    )


def history_panels(history: History) -> list[Panel]:
    def plot(name: str, ax: "Axes") -> None:
        from matplotlib.ticker import MaxNLocator

        epochs, values = ([row[key] for row in history] for key in ("epoch", name))
        styled(ax).plot(epochs, values, "o-", color=ACCENT, markersize=3)
        ax.set_xlabel("Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    return [
        Panel(drawn(plot, name, height=2.2), f"{title}, by epoch", title)
        for name, title in _CURVES.items()
        if name in history[0]
    ]


def correlations_section(matrix: np.ndarray, labels: Sequence[str]) -> Section:
    """`matrix` holds the share of each row's smoothing that DCLR hands to each column."""
    pairs = [divmod(int(at), len(labels)) for at in np.argsort(-matrix, axis=None, kind="stable")]
    pairs = [pair for pair in pairs[: 4 * _LABELS_IN_HEATMAP**2] if pair[0] != pair[1]] or [(0, 0)]
    shown = list(dict.fromkeys(label for pair in pairs for label in pair))[:_LABELS_IN_HEATMAP]
    with for_a_page():
        giver, taker = (mention(labels[label]) for label in pairs[0])
    text = (
        "Where a row has one label, DCLR shares that label's smoothing among the others, by how alike "
        f"their features are. The largest share is the {percent(matrix[pairs[0]])} that {giver} hands to "
        f"{taker}, where an even spread would give "
        f"{percent(1 / max(1, len(labels) - 1), int(len(labels) > 20))}."
    )

    def plot(ax: "Axes") -> None:
        from matplotlib.colors import LinearSegmentedColormap, to_rgba

        # From clear to solid, so that it suits a dark page too.
        colours = LinearSegmentedColormap.from_list("shares", [to_rgba("#17939c", alpha) for alpha in (0, 1)])
        styled(ax).grid(False)
        ax.imshow(matrix[np.ix_(shown, shown)], cmap=colours, vmin=0, interpolation="none")
        names = [labels[label] for label in shown]
        for axis, rotation in ((ax.xaxis, 90), (ax.yaxis, 0)):
            ticks = range(len(shown)), distinct_short_names(names, 14)
            axis.set_ticks(*ticks, rotation=rotation, parse_math=False, color=INK, size=TEXT)
            charts.link(axis.get_ticklabels(), names)

    some = f"The {len(shown)} labels with the largest shares. " if len(shown) < len(labels) else ""
    panel = Panel(
        drawn(plot, height=3.9), "The shares as a map", caption=f"{some}A row hands its share to a column."
    )
    rows = [
        [Labels(labels[a]), Labels(labels[b]), percent(matrix[a, b], 1)] for a, b in pairs[:_PAIRS_IN_TABLE]
    ]
    return Section(
        "Learned label correlations",
        text,
        table=[["From", "To", "Share"], *rows],
        panels=[panel],
        link="Correlations",
    )
