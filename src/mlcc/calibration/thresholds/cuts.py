"""A calibrator's thresholds, and how cuts turn into them.

A *cut* is a calibrated probability from which a goal says yes. A *threshold* is what is stored and compared,
usually on the scale of the model's own scores.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.placing import threshold_range
from mlcc.data.array_types import Floats
from mlcc.data.entries import Entries
from mlcc.metrics.decisions import decide


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A decision is yes from `values`, no below `no_below`, and otherwise left to a person."""

    values: Floats  # NaN where a label has none
    on_calibrated: bool = False  # whether the labels with `cuts` compare the calibrated probability
    cuts: Floats | None = None  # the calibrated probabilities that `values` stand for; NaN for a guarantee
    reasons: dict[int, str] = field(default_factory=dict)  # why a label's guarantee cannot be given
    unseen: float = np.nan  # the value for a label of top-k scores that was not fitted
    lower: "Thresholds | None" = None  # where some label has two thresholds, those that say no

    @property
    def no_below(self) -> Floats:
        return (self.lower or self).values

    @cached_property
    def undecided(self) -> NDArray[np.bool_]:
        """Which labels get neither a yes nor a no."""
        return np.isnan(self.values) & np.isnan(self.no_below)

    @cached_property
    def reads_calibrated(self) -> NDArray[np.bool_]:
        """Which labels compare the calibrated probability instead of the score."""
        if self.cuts is None or not self.on_calibrated:
            return np.zeros(len(self.values), bool)
        return ~np.isnan(self.cuts)

    @property
    def lacking(self) -> NDArray[np.bool_]:
        """Which labels lack the guarantee of `values`."""
        lacking = np.zeros(len(self.values), bool)
        lacking[list(self.reasons)] = True
        return lacking

    def decide(self, compared: Entries) -> NDArray[np.float32]:
        if self.lower is None:
            return decide(compared, self.values)
        no = compared.values < compared.from_labels(self.no_below)
        decisions = np.where(no, np.float32(0), np.float32(np.nan))
        decisions[compared.values >= compared.from_labels(self.values)] = 1
        return decisions

    def for_labels(self, places: Rows, *, unseen_is_cut: bool) -> Self:
        """The thresholds for the labels at these positions, where −1 is a label that was not fitted."""
        unseen_cut = self.unseen if unseen_is_cut else np.nan
        known = self.reasons | ({} if unseen_is_cut else {-1: "it was not fitted"})
        return replace(
            self,
            values=np.append(self.values, self.unseen)[places],
            cuts=None if self.cuts is None else np.append(self.cuts, unseen_cut)[places],
            reasons={label: known[place] for label, place in enumerate(places.tolist()) if place in known},
            lower=self.lower and self.lower.for_labels(places, unseen_is_cut=unseen_is_cut),
        )

    def with_guarantees_of(self, whole: "Thresholds") -> Self:
        """Take the threshold of `whole`, the fit to all rows, where only one of the two has a guarantee."""
        differ = self.lacking != whole.lacking
        return replace(
            self,
            values=np.where(differ, whole.values, self.values),
            reasons=whole.reasons,
            lower=self.lower and whole.lower and self.lower.with_guarantees_of(whole.lower),
        )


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
        """Round to six significant digits, so that the cuts can be printed in full."""
        return Cuts(
            float(f"{self.common:.6g}"), {label: float(f"{cut:.6g}") for label, cut in self.own.items()}
        )


def describe_always_yes(names: str) -> str:
    return (
        f"every score reaches the threshold for {names}, so the answer there is always yes. If you need some "
        "rows turned down, choose a goal that allows more misses."
    )


def f1_cut(p: Floats, weights: Floats | None, missed: float = 0) -> float:
    """The cut that maximises the expected F1, which is half of that maximum.

    Half of F1 is TP / (predicted + positives). `missed` counts the positives that no cut can find.
    """
    if not len(p):
        return 0.5
    if weights is None:
        true_positives, denominator = np.sort(p)[::-1].cumsum(), np.arange(1.0, len(p) + 1)
    else:
        order = np.argsort(-p)
        true_positives, denominator = np.cumsum((weights * p)[order]), np.cumsum(weights[order])
    denominator += true_positives[-1] + missed
    return float(np.max(np.divide(true_positives, denominator, out=denominator)))


def lowest_scores_reaching(cuts: Floats, calibrate: Callable[[Floats], Floats], logits: bool) -> Floats:
    """Invert a rising curve to the last bit, by bisection over the float64 values in their order."""
    ends = _float_order(np.array(threshold_range(logits)).view(np.int64))
    low, high = (np.full(len(cuts), end) for end in ends)
    while (low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)  # this is (low + high) // 2 without overflow
        reached = calibrate(_float_order(middle).view(np.float64)[None])[0] >= cuts
        low, high = np.where(reached, low, np.minimum(middle + 1, high)), np.where(reached, middle, high)
    return _float_order(high).view(np.float64)


def _float_order(bits: np.ndarray) -> np.ndarray:
    """Turn a float's bits into an integer that sorts as the float does, or such an integer back."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
