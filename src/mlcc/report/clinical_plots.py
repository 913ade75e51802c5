"""One label's smooth calibration curve and decision curve. Each plot takes `ax` and returns it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.metrics.clinical.curves import CalibrationCurve, DecisionCurve
from mlcc.metrics.clinical.observations import MIN_GROUPS
from mlcc.report.drawing import ACCENT, DASHES, FAINT, INK, MUTED, OVER, TAIL, TEXT, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RARE = 0.1  # below this prevalence, most scores crowd into the corner of a linear plot
_HISTOGRAM_HEIGHT = 0.07  # of each half, as a share of the plot
_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)
_FINER_TICKS = (3e-4, 3e-3, 0.03, 0.25, 0.75, 0.97)


def plot_calibration_curve(
    curve: CalibrationCurve, *, ax: "Axes | None" = None, tails: bool | None = None
) -> "Axes":
    """Draw one label's smooth calibration curve and its 95% band, over a histogram of its scores.

    The positives' histogram points up and the negatives' down, each on its own scale.

    Parameters
    ----------
    curve : CalibrationCurve
        A result's `calibration_curve(name)`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new pyplot figure.
    tails : bool, optional
        Whether both axes have a logit scale. By default they do for a label in under 10% of the rows.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random(500)
    >>> from mlcc.report import plot_calibration_curve
    >>> ax = plot_calibration_curve(mlcc.evaluate(rng.random(500) < scores**3, scores).calibration_curve(0))
    """
    ax = styled(ax)
    ax.set_box_aspect(1)
    if not len(curve.claimed):
        words = f"A curve needs {MIN_GROUPS} independent positives\nand negatives, with scores that overlap."
        ax.text(0.5, 0.5, words, ha="center", va="center", color=MUTED, size=TEXT, transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    if tails is None:
        tails = bool(curve.positives.sum() < _RARE * (curve.positives + curve.negatives).sum())
    if tails:
        _use_logit_scales(curve, ax)
    else:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.2, 1.02), yticks=np.linspace(0, 1, 6))
    observed, low, high = np.clip([curve.observed, curve.low, curve.high], TAIL**2, 1 - TAIL**2)
    diagonal = np.clip(ax.get_xlim(), 0, 1)
    ax.plot(diagonal, diagonal, label="perfect", **DASHES)
    ax.fill_between(curve.claimed, low, high, color=ACCENT, alpha=0.16, linewidth=0)
    ax.plot(curve.claimed, observed, color=ACCENT, linewidth=1.8, label="observed, with 95% band")
    _draw_histograms(curve, ax, tails)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_percent)
    scale = " (logit scale)" if tails else ""
    ax.set(xlabel=f"Predicted probability{scale}", ylabel=f"Observed share{scale}")
    ax.legend(loc="upper left", frameon=False, fontsize=TEXT, handlelength=1.4)
    return ax


def plot_decision_curve(curve: DecisionCurve, *, ax: "Axes | None" = None) -> "Axes":
    """Draw one label's net benefit against the threshold, beside a yes to all rows and a yes to none.

    Parameters
    ----------
    curve : DecisionCurve
        A result's `decision_curve(name)`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import mlcc
    >>> from mlcc.report import plot_decision_curve
    >>> ax = plot_decision_curve(mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1]).decision_curve(0))
    """
    ax = styled(ax)
    ax.plot(curve.thresholds, curve.net_benefit, color=ACCENT, linewidth=1.8, label="model", zorder=3)
    ax.plot(curve.thresholds, curve.treat_all, label="treat all", **DASHES)
    ax.axhline(0, color=INK, linewidth=1, label="treat none")
    # Treating all falls without bound, so the best benefit sets the scale.
    if (top := np.fmax.reduce([*curve.net_benefit, *curve.treat_all], initial=0)) > 0:
        ax.set_ylim(-0.25 * top, 1.08 * top)
    ax.set_xlim(left=0)
    ax.xaxis.set_major_formatter(_percent)
    ax.set(xlabel="Threshold probability", ylabel="Net benefit")
    ax.legend(loc="upper right", frameon=False, fontsize=TEXT, handlelength=1.4)
    return ax


def _use_logit_scales(curve: CalibrationCurve, ax: "Axes") -> None:
    from scipy.special import expit, logit

    low, high = logit(curve.claimed[[0, -1]])
    reached = logit(np.clip(curve.observed, TAIL, 1 - TAIL))
    bottom, top = min(low, reached.min()), max(high, reached.max())
    room = 0.04 * (top - bottom) + 0.05
    ax.set(xscale="logit", yscale="logit")
    ticks = sorted([*_TICKS, *(_FINER_TICKS if top - bottom < 7 else ())])
    ax.set(xticks=ticks, yticks=[tick for tick in ticks if logit(tick) >= bottom - room])
    ax.minorticks_off()
    # The histograms get the space below the curve.
    ax.set(xlim=expit([low - room, high + room]), ylim=expit([bottom - 5 * room, top + room]))


def _draw_histograms(curve: CalibrationCurve, ax: "Axes", tails: bool) -> None:
    base = _HISTOGRAM_HEIGHT + 0.01
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "linewidth": 2}
    words: dict[str, Any] = {"transform": ax.transAxes, "size": TEXT - 1, "ha": "right"}
    for counts, sign, colour in ((curve.positives, 1, OVER), (curve.negatives, -1, FAINT)):
        places, heights = (curve.claimed, counts) if tails else _in_even_bins(curve.claimed, counts)
        ax.vlines(places, base, base + sign * _HISTOGRAM_HEIGHT * heights / heights.max(), colour, **style)
    ax.text(
        0.99, base + _HISTOGRAM_HEIGHT + 0.01, f"{curve.positives.sum():,.0f} positives", color=OVER, **words
    )
    ax.text(0.99, 0.01, f"{curve.negatives.sum():,.0f} negatives", color=MUTED, **words)


def _in_even_bins(points: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The curve's points are evenly spaced in their logit, which would distort a linear histogram."""
    edges = np.linspace(0, 1, len(points) + 1)
    bounds = np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
    return (edges[1:] + edges[:-1]) / 2, np.diff(np.interp(edges, bounds, np.append(0, counts.cumsum())))


def _percent(share: float, _: float) -> str:
    return f"{100 * share:.4g}%"
