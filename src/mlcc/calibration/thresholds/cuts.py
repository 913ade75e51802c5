"""The thresholds of a calibrator, and the cuts that follow its calibrated probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mlcc.calibration.scales import Floats, Rows
from mlcc.calibration.thresholds.placing import threshold_range


@dataclass(frozen=True, eq=False)
class Thresholds:
    values: Floats  # yes where score ≥ value; NaN where a label has none
    on_calibrated: bool = False  # compare the calibrated probability instead of the score
    cuts: Floats | None = None  # the calibrated probabilities that `values` stand for; None for a guarantee
    reasons: dict[int, str] = field(default_factory=dict)  # why a label has none
    unseen: float = np.nan  # the value for a label of top-k scores that was not fitted

    def for_labels(self, places: Rows) -> Self:
        """For the labels at these places, with −1 for one that was not fitted."""
        values = np.append(self.values, self.unseen)[places]
        lacking = np.flatnonzero(np.isnan(values)).tolist()
        reasons = {label: self.reasons.get(places[label], "it was not fitted") for label in lacking}
        return replace(self, values=values, cuts=None if self.cuts is None else values, reasons=reasons)


@dataclass(frozen=True)
class Cuts:
    """The calibrated probabilities from which a goal says yes."""

    common: float  # for a label that has none of its own
    own: dict[int, float] = field(default_factory=dict)

    def of_labels(self, n_labels: int) -> Floats:
        cuts = np.full(n_labels, self.common, np.float64)
        cuts[list(self.own)] = list(self.own.values())
        return cuts

    def shortened(self) -> "Cuts":
        """To six digits, which can be printed in full."""
        return Cuts(
            float(f"{self.common:.6g}"), {label: float(f"{cut:.6g}") for label, cut in self.own.items()}
        )


def describe_always_yes(names: str) -> str:
    return (
        f"every score reaches the threshold for {names}, so the answer there is always yes. If you need some "
        "rows turned down, choose a goal that allows more misses."
    )


def f1_cut(p: Floats, weights: Floats | None, missed: float = 0) -> float:
    """The cut with the best expected F1. It is half of that F1: a yes below it costs more than it gains.

    `missed` counts positives that no cut finds.
    """
    if not len(p):
        return 0.5
    if weights is None:
        found, said = np.sort(p)[::-1].cumsum(), np.arange(1.0, len(p) + 1)
    else:
        order = np.argsort(-p)
        found, said = np.cumsum((weights * p)[order]), np.cumsum(weights[order])
    said += found[-1] + missed
    return float(np.max(np.divide(found, said, out=said)))


def lowest_scores_reaching(cuts: Floats, calibrate: Callable[[Floats], Floats], logits: bool) -> Floats:
    """Invert a rising curve to the last bit, by bisection over the float64 values in their order."""
    ends = _float_order(np.array(threshold_range(logits)).view(np.int64))
    low, high = (np.full(len(cuts), end) for end in ends)
    while (low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)  # their sum would overflow
        reached = calibrate(_float_order(middle).view(np.float64)[None])[0] >= cuts
        low, high = np.where(reached, low, np.minimum(middle + 1, high)), np.where(reached, middle, high)
    return _float_order(high).view(np.float64)


def _float_order(bits: np.ndarray) -> np.ndarray:
    """Turn a float's bits into an integer that sorts as the float does, or such an integer back."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
