"""The colours and the strokes that all plots share."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.metrics.bins import Reliability
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Difference
from mlcc.metrics.verdicts import NO_FAULT, OVERCONFIDENT, POSSIBLE_FAULT, TOO_FEW, UNDERCONFIDENT
from mlcc.report.names import distinct_short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, RULE, ACCENT = "#1c2430", "#5d6877", "#dde2e8", "#0b6e75"
OVER, UNDER, DOUBT, FAINT = "#c2410c", "#1d4ed8", "#a16207", "#8b95a3"
# A page swaps these for its own variables, which change with its theme.
CSS_NAMES = {INK: "ink", MUTED: "muted", RULE: "rule", ACCENT: "accent", OVER: "over", UNDER: "under"}
CSS_NAMES |= {DOUBT: "doubt", "#000000": "ink", "#ffffff": "paper"}
COLOURS = {
    OVERCONFIDENT: OVER,
    UNDERCONFIDENT: UNDER,
    POSSIBLE_FAULT: DOUBT,
    NO_FAULT: ACCENT,
    TOO_FEW: FAINT,
}
_DIFFERENCE_COLOURS = {BETTER: ACCENT, WORSE: OVER, WITHIN_NOISE: FAINT}

# In inches and points. On a phone, such a figure has text of 10 pixels.
WIDTH, HALF_WIDTH, TEXT = 3.9, 1.9, 9
DASHES: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": (0, (4, 3))}
NAME_WIDTH = 18
TAIL = 1e-5
_TAIL_TICKS = {1e-4: "0.01%", 0.01: "1%", 0.5: "50%", 0.99: "99%", 0.9999: "99.99%"}


def drawn(
    plot: Callable[..., Any], *arguments: Any, height: float = 4.0, width: float = WIDTH, **options: Any
) -> "Figure":
    """Run a plotting function on a new figure that pyplot does not know of, and return the figure."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    plot(*arguments, ax=figure.add_subplot(), **options)
    return figure


def styled(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(4.6, 4.6), layout="constrained")[1]
    ax.spines[:].set_visible(False)
    ax.grid(color=RULE, linewidth=0.7)
    ax.set_axisbelow(True)
    ax.tick_params(length=0, labelcolor=MUTED, labelsize=TEXT)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=INK, size=TEXT + 0.5)
    return ax


def legend(ax: "Axes") -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=2,
            frameon=False,
            fontsize=TEXT,
            handlelength=1,
            columnspacing=1,
            borderaxespad=0,
        )


def reliability_curve(bins: Reliability, *, ax: "Axes", tails: bool = False, ticks: int = 5) -> None:
    """Draw the diagonal, the band and the line of a reliability diagram, with no text."""
    end = TAIL if tails else 0.0
    claimed, observed, low, high = np.clip([bins.claimed, bins.observed, bins.low, bins.high], end, 1 - end)
    if tails:
        ax.set(xscale="logit", yscale="logit", xlim=(end / 2, 1 - end / 2), ylim=(end / 2, 1 - end / 2))
    else:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    marks = _TAIL_TICKS if tails else {share: f"{share:.0%}" for share in np.linspace(0, 1, ticks)}
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(list(marks), list(marks.values()))
    ax.minorticks_off()
    ax.plot([end, 1 - end], [end, 1 - end], **DASHES)
    if tails:
        ax.vlines(claimed, low, high, color=ACCENT, alpha=0.2, linewidth=7)
        # A share of exactly 0 or 1 lies off this scale, so only its band is drawn.
        observed = np.where(bins.observed % 1 == 0, np.nan, observed)
    else:
        ax.fill_between(claimed, low, high, color=ACCENT, alpha=0.16, linewidth=0)
    ax.plot(claimed, observed, "o-", color=ACCENT, markersize=0.8 * ticks, linewidth=1.6)
    ax.set_box_aspect(1)


def forest(differences: Mapping[str, Difference], title: str, *, ax: "Axes") -> None:
    """Draw a forest plot: for each name, its difference and the interval around it."""
    ax.axvline(0, **DASHES)
    for place, difference in enumerate(differences.values()):
        colour = _DIFFERENCE_COLOURS[difference.verdict]
        ax.plot([difference.low, difference.high], [place, place], color=colour, linewidth=2.5, alpha=0.5)
        ax.plot(difference.value, place, "o", color=colour)
    names = distinct_short_names(list(differences), NAME_WIDTH)
    ax.set_yticks(range(len(names)), names, parse_math=False, color=INK)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=3)
    ax.set_xlabel(title, parse_math=False, loc="right")
