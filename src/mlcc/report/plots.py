"""The report's plots. Each takes `ax` and returns it; without one it draws on a new pyplot figure."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.errors import check_choice
from mlcc.metrics.bins import Reliability
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import Comparison
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.drawing import (
    COLOURS,
    DASHES,
    INK,
    MUTED,
    NAME_WIDTH,
    TAIL,
    TEXT,
    forest,
    legend,
    reliability_curve,
    styled,
)
from mlcc.report.evidence import claim_and_delivery, short_range
from mlcc.report.names import distinct_short_names, shortened
from mlcc.report.numbers import compact

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BINS_WITH_COUNTS = 20


def plot_reliability(bins: Reliability, *, ax: "Axes | None" = None, tails: bool = False) -> "Axes":
    """Draw the observed rate against the claimed one, with 95% bands and each bin's count on top.

    Parameters
    ----------
    bins : Reliability
        A result's `reliability`, `tail_reliability` or `label_reliability(name)`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new pyplot figure.
    tails : bool, default=False
        Stretch both ends of the scale, which suits `tail_reliability`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> from mlcc.report import plot_reliability
    >>> ax = plot_reliability(mlcc.evaluate(y, scores).reliability)
    """
    ax, end = styled(ax), TAIL if tails else 0.0
    reliability_curve(bins, ax=ax, tails=tails)
    for x, y, words, side in ((0.04, 0.96, "too low", "left"), (0.96, 0.04, "too high", "right")):
        ax.text(x, y, f"scores {words}", ha=side, va="center", transform=ax.transAxes, color=MUTED, size=TEXT)
    if len(bins.count) <= _MAX_BINS_WITH_COUNTS:
        scale = ax.xaxis.get_transform()
        edges = [scale.transform(np.clip(edge, end, 1 - end)) for edge in (bins.left, bins.right)]
        middles = scale.inverted().transform(np.mean(edges, axis=0))
        above: dict[str, Any] = {
            "transform": ax.get_xaxis_transform(),
            "rotation": 90,
            "ha": "center",
            "va": "bottom",
        }
        for x, count in zip(middles, bins.count, strict=True):
            ax.text(x, 1.015, compact(count), color=MUTED, size=TEXT, **above)
    ax.set(xlabel="Claimed probability", ylabel="Share that is true")
    return ax


def plot_claims(evaluation: Evaluation, *, ax: "Axes | None" = None, most: int = 12) -> "Axes":
    """Draw what the worst labels' scores of 0.5 and above claim (ring) and deliver (dot).

    A label whose verdict rests on another range of its scores is drawn with that range, named in brackets.

    Parameters
    ----------
    evaluation : EvaluationResult
        What `mlcc.evaluate` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new pyplot figure.
    most : int, default=12
        The most labels to show.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> from mlcc.report import plot_claims
    >>> ax = plot_claims(mlcc.evaluate(y, scores, labels=["cat", "dog"]))
    """
    ax = styled(ax)
    shown = [(name, evaluation.label_results[name]) for name in labels_for_claims_plot(evaluation, most)]
    for place, (_, row) in enumerate(shown):
        ends, colour = np.array(claim_and_delivery(row)), COLOURS[row["verdict"]]
        ax.plot(ends, [place, place], color=colour, linewidth=2.5, alpha=0.45)
        ax.plot(ends[0], place, "o", color=colour, markerfacecolor="white", markeredgewidth=1.4)
        ax.plot(ends[1], place, "o", color=colour)
    ax.plot([], [], "o", color=MUTED, markerfacecolor="white", markeredgewidth=1.4, label="claims")
    ax.plot([], [], "o", color=MUTED, label="delivers")
    for verdict in dict.fromkeys(row["verdict"] for _, row in shown):
        ax.plot([], [], color=COLOURS[verdict], linewidth=2.5, label=verdict)
    ranges = [f" ({where})" if (where := short_range(row)) else "" for _, row in shown]
    widths = {width: distinct_short_names([name for name, _ in shown], width) for width in (12, NAME_WIDTH)}
    names = [widths[12 if where else NAME_WIDTH][at] + where for at, where in enumerate(ranges)]
    ax.set_yticks(range(len(shown)), names, parse_math=False, color=INK)
    among = "Among scores of 0.5 and above" + (",\nor those in brackets" if any(ranges) else "")
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    ax.set_xlabel(among, loc="right")
    ax.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    legend(ax)
    return ax


def plot_rarity(evaluation: Evaluation, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each label's gap between claim and delivery against its number of positives.

    Parameters
    ----------
    evaluation : EvaluationResult
        What `mlcc.evaluate` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> from mlcc.report import plot_rarity
    >>> ax = plot_rarity(mlcc.evaluate(y, scores))
    """
    ax = styled(ax)
    ax.axhline(0, **DASHES)
    for verdict, names in labels_for_rarity_plot(evaluation).items():
        rows: list[Any] = [evaluation.label_results[name] for name in names]
        x, y = np.transpose([(row["positives"], 100 * (row["claimed"] - row["observed"])) for row in rows])
        size = 30 if len(evaluation.labels) <= 200 else 10
        ax.scatter(x, y, s=size, color=COLOURS[verdict], alpha=0.8, linewidths=0, label=verdict)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    counts = [row["positives"] for row in evaluation.label_results.values()]
    left, right = 0.7 * min(counts) - 0.3, 1.4 * max(counts) + 1
    steps = (1, 2, 5) if right < 100 * left else (1,)
    ticks = [0, *(step * 10**power for power in range(10) for step in steps)]
    ax.set_xticks(ticks, [compact(tick) for tick in ticks])
    ax.minorticks_off()
    ax.set(xlim=(left, right), xlabel="Positives of the label", ylabel="Claims minus delivers, in points")
    legend(ax)
    return ax


def plot_differences(comparison: Comparison, metric: str, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each model's difference from the baseline in one metric, with its paired 95% interval.

    Parameters
    ----------
    comparison : ComparisonResult
        What `mlcc.compare` returned.
    metric : str
        The name of a metric that has an interval, such as "ece" or "map".
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> from mlcc.report import plot_differences
    >>> ax = plot_differences(mlcc.compare(y, {"old": scores, "new": scores**3}), "ece")
    """
    check_choice("metric", metric, next(iter(comparison.differences.values())))
    ax = styled(ax)
    title = f"{METRICS[metric].title}, minus that of {shortened(comparison.baseline, NAME_WIDTH)}"
    forest({name: found[metric] for name, found in comparison.differences.items()}, title, ax=ax)
    return ax


def labels_for_claims_plot(evaluation: Evaluation, most: int) -> list[str]:
    """The lines of `plot_claims`."""
    names = [name for name, row in evaluation.label_results.items() if row["confident"] or row["evidence"]]
    return names[:most]


def labels_for_rarity_plot(evaluation: Evaluation) -> dict[str, list[str]]:
    """The dots of `plot_rarity` by verdict, in the order that puts the faults on top."""
    rows = [
        (name, row["verdict"]) for name, row in evaluation.label_results.items() if row["claimed"] is not None
    ]
    dots = {verdict: [name for name, its in rows if its == verdict] for verdict in reversed(COLOURS)}
    return {verdict: names for verdict, names in dots.items() if names}
