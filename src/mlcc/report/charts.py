"""The plots as the panels of a page, with each label linked to its view."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

from mlcc.metrics.comparison import WITHIN_NOISE, Comparison
from mlcc.metrics.evaluation import Evaluation
from mlcc.report import plots
from mlcc.report.drawing import INK, TEXT, drawn, forest, styled
from mlcc.report.evidence import short_range
from mlcc.report.names import label_url, whole
from mlcc.report.page import Panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

_MAX_LABELS_IN_CHART = 12
_CHARACTERS_ABOVE_A_LINE = 56


def reliability(evaluation: Evaluation, heading: str) -> Panel:
    return Panel(drawn(plots.plot_reliability, evaluation.reliability), "Reliability diagram", heading)


def tails(evaluation: Evaluation, heading: str) -> Panel:
    return Panel(
        drawn(plots.plot_reliability, evaluation.tail_reliability, tails=True),
        "Reliability diagram on logit scales",
        heading,
        "A band with no dot is a bin that is all true or all false.",
    )


def claims(evaluation: Evaluation) -> Panel | None:
    if not (names := plots.labels_for_claims_plot(evaluation, _MAX_LABELS_IN_CHART)):
        return None
    figure = drawn(plots.plot_claims, evaluation, height=1.2 + 0.22 * len(names), most=_MAX_LABELS_IN_CHART)
    ranges = [short_range(evaluation.label_results[name]) for name in names]
    set_line_names(figure.axes[0], names, ranges)
    return Panel(figure, "What the worst labels claim and deliver")


def rarity(evaluation: Evaluation) -> Panel:
    figure = drawn(plots.plot_rarity, evaluation, height=3.0)
    for dots, names in zip(
        figure.axes[0].collections, plots.labels_for_rarity_plot(evaluation).values(), strict=True
    ):
        dots.set_urls(list(map(label_url, names)))
    return Panel(
        figure, "Each label's gap against its number of positives", caption="Select a dot for its label."
    )


def differences(comparison: Comparison, metric: str) -> Panel:
    height = 0.8 + 0.3 * len(comparison.differences)
    return Panel(
        drawn(plots.plot_differences, comparison, metric, height=height), "Differences, with intervals"
    )


def changed_labels(comparison: Comparison, model: str) -> list[str]:
    """The labels that differ most, those beyond noise before any other, from worse to better."""
    found = {name: change for name, change in comparison.per_label[model].items() if abs(change.value) > 0}
    largest = sorted(found, key=lambda name: (found[name].verdict == WITHIN_NOISE, -abs(found[name].value)))
    return sorted(largest[:_MAX_LABELS_IN_CHART], key=lambda name: -found[name].value)


def label_changes(comparison: Comparison, model: str, title: str) -> Panel | None:
    if not (names := changed_labels(comparison, model)):
        return None

    def plot(ax: "Axes") -> None:
        forest({name: comparison.per_label[model][name] for name in names}, title, ax=styled(ax))
        set_line_names(ax, names)

    return Panel(
        drawn(plot, height=0.8 + 0.22 * len(names)), "The labels that differ most, with intervals", model
    )


def set_line_names(ax: "Axes", names: Sequence[str], remarks: Sequence[str] = ()) -> None:
    """Link each line's name to its label. If any was cut short, write them all in full above their lines."""
    texts = [
        f"{whole(name)} ({remark})" if remark else whole(name) for name, remark in zip_longest(names, remarks)
    ]
    if all(whole(name) in tick.get_text() for name, tick in zip(names, ax.get_yticklabels(), strict=True)):
        link(ax.get_yticklabels(), names)
        return
    wrapped = [textwrap.wrap(text, _CHARACTERS_ABOVE_A_LINE) or [""] for text in texts]
    ax.set_yticks([])
    ax.set_ylim(len(names) - 0.7, -1)
    for place, (name, lines) in enumerate(zip(names, wrapped, strict=True)):
        ax.annotate(
            "\n".join(lines),
            (0, place),
            xycoords=("axes fraction", "data"),
            xytext=(0, 6),
            textcoords="offset points",
            va="bottom",
            color=INK,
            size=TEXT,
            parse_math=False,
            url=label_url(name),
        ).set_in_layout(False)
    cast("Figure", ax.figure).set_figheight(1.2 + len(names) * (0.2 + 0.15 * max(map(len, wrapped))))


def link(ticks: Sequence["Text"], names: Sequence[str]) -> None:
    for tick, name in zip(ticks, names, strict=True):
        tick.set_url(label_url(name))
