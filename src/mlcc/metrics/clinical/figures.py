"""A label's calibration slope, calibration intercept, observed over expected positives, and AUROC."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from mlcc.data.score_set import LabelColumn
from mlcc.metrics.arithmetic import Floats, as_json, ratio
from mlcc.metrics.clinical.regression import Observations, Regression
from mlcc.metrics.sorted_scores import SortedScores

Interval = tuple[float, float]
_UNDEFINED = np.nan, np.nan
_LARGEST_USUAL_LOGIT = 40


class ClinicalFigures:
    """NaN stands for a figure or an interval that the rows leave undefined."""

    def __init__(self, column: LabelColumn) -> None:
        self._all, self._finite = Observations(column.known()), Observations.with_finite_logits(column)
        if len(self._all) == len(self._finite):
            self._all = self._finite  # they share their arrays

    def estimates(self) -> dict[str, float]:
        return {
            "slope": float(self._line[1]),
            "intercept": float(self._shift[0]),
            "observed_over_expected": self._observed_over_expected,
        }

    def with_intervals(self) -> dict[str, Any]:
        """The estimates and the AUROC, each with its 95% interval, as JSON holds them."""
        estimates, (auroc, auroc_interval) = self.estimates(), self._auroc_and_interval()
        slope_margin = self._line_model.margins(self._line)[1]
        intercept_margin = self._shift_model.margins(self._shift)[0]
        intervals = {
            "slope": _around(estimates["slope"], slope_margin),
            "intercept": _around(estimates["intercept"], intercept_margin),
            "observed_over_expected": self._ratio_interval(),
            "auroc": auroc_interval,
        }
        figures: dict[str, Any] = {}
        for name, value in (estimates | {"auroc": auroc}).items():
            figures |= {name: value, f"{name}_interval": intervals[name]}
        return as_json(figures | {"without_logit": len(self._all) - len(self._finite)})

    @cached_property
    def _line_model(self) -> Regression:
        return Regression(self._finite, np.array([np.ones(len(self._finite)), self._finite.logit]))

    @cached_property
    def _shift_model(self) -> Regression:
        """The intercept is fitted with the slope held at 1."""
        return Regression(self._finite, self._line_model.features[:1], offset=self._finite.logit)

    @cached_property
    def _line(self) -> Floats:
        if not classes_overlap(self._finite):
            return np.full(2, np.nan)
        # Logits of a huge scale would start the fit where the likelihood is flat.
        return self._line_model.fit([0, min(1, _LARGEST_USUAL_LOGIT / np.abs(self._finite.logit).max())])

    @cached_property
    def _shift(self) -> Floats:
        has_both = 0 < np.count_nonzero(self._finite.is_true) < len(self._finite)
        return self._shift_model.fit([0]) if has_both else np.full(1, np.nan)

    @cached_property
    def _observed_over_expected(self) -> float:
        entries = self._all
        return float(ratio(float(entries.weighted(entries.is_true).sum()), entries.weighted(entries.p).sum()))

    def _ratio_interval(self) -> Interval:
        """On the log scale, as from a Poisson regression with ln p as its offset."""
        entries, estimate = self._all, self._observed_over_expected
        if not estimate > 0:
            return _UNDEFINED
        influence = entries.weighted(entries.is_true - estimate * entries.p)
        (margin,) = entries.margins(influence[None] / entries.weighted(entries.is_true).sum())
        return _around(np.log(estimate), margin, np.exp)

    def _auroc_and_interval(self) -> tuple[float, Interval]:
        """From DeLong's placements, summed by group. The interval is taken on the logit scale."""
        from scipy.special import expit, logit

        entries, scores = self._all, self._all.column.scores
        positives, negatives = (
            SortedScores.of(scores, entries.weights, side) for side in (entries.is_true, ~entries.is_true)
        )
        if not (len(positives) and len(negatives)):
            return np.nan, _UNDEFINED
        placement = np.empty(len(entries))
        placement[entries.is_true] = _share_below(negatives, scores[entries.is_true])
        placement[~entries.is_true] = 1 - _share_below(positives, scores[~entries.is_true])
        auroc = float(entries.weighted(placement)[entries.is_true].sum() / positives.total)
        if not classes_overlap(entries):
            return auroc, _UNDEFINED
        class_size = np.where(entries.is_true, positives.total, negatives.total)
        (margin,) = entries.margins(entries.weighted(placement - auroc)[None] / class_size)
        return auroc, _around(logit(auroc), margin / (auroc * (1 - auroc)), expit)


def classes_overlap(entries: Observations) -> bool:
    """Where one cut separates the positives from the negatives, the slope would be infinite."""
    positives, negatives = (entries.column.scores[side] for side in (entries.is_true, ~entries.is_true))
    if not (len(positives) and len(negatives)):
        return False
    return bool(positives.min() < negatives.max() and negatives.min() < positives.max())


def _share_below(others: SortedScores, scores: Floats) -> Floats:
    """A tie counts as half."""
    return (others.weight_below(scores) + others.weight_below(scores, "right")) / 2 / others.total


def _around(centre: float, margin: float, back: Callable[[float], float] = float) -> Interval:
    return float(back(centre - margin)), float(back(centre + margin))
