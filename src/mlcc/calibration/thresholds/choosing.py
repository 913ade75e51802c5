"""From a goal to each label's thresholds: its own goal or the common one, then the fallback."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mlcc.calibration.ordering import raised_to_ancestors
from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.cuts import Cuts, Thresholds
from mlcc.calibration.thresholds.estimates import Tally, estimated_threshold
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.placing import place_thresholds, threshold_range
from mlcc.calibration.thresholds.rules import THREE_WAY
from mlcc.data.array_types import Floats
from mlcc.data.entries import Edges
from mlcc.data.sparse.matrix import Matrix
from mlcc.errors import InputError, quoted

if TYPE_CHECKING:
    from mlcc.calibration.fitted import Calibration

_UNSEEN_SLICE = "no row of this slice was fitted"


class Basis(Protocol):
    """What thresholds are chosen from: labelled rows, or answers about a sample."""

    @property
    def scores(self) -> Matrix | None:
        """The scores whose ties a threshold must keep clear of."""

    def micro_f1_cut(self) -> Cuts: ...

    def f1_cuts(self) -> Cuts: ...

    def guaranteed(self, goal: Goal, labels: Rows | None = None) -> Thresholds:
        """The thresholds for a plain goal with one threshold, for at least these labels or else for all."""

    def tallies(self, labels: Rows) -> Iterator[Tally]: ...

    def slices(self) -> Iterator[tuple[str, "Basis"]]: ...


def choose_thresholds(calibration: "Calibration", basis: Basis) -> tuple[Thresholds, dict[str, Thresholds]]:
    """The thresholds for the calibration's goal, and those of each slice.

    With slices, the first are for a slice that was not fitted, and promise nothing.
    """
    if calibration.slicing is None:
        return _Chooser(calibration, basis).thresholds(), {}
    unseen = _Chooser(calibration, basis, may_promise=False).thresholds()
    return unseen, {name: _Chooser(calibration, rows).thresholds(unseen) for name, rows in basis.slices()}


class _Chooser:
    def __init__(self, calibration: "Calibration", basis: Basis, *, may_promise: bool = True) -> None:
        self.calibration, self.basis, self.may_promise = calibration, basis, may_promise
        self.goal, self.n_labels = calibration.goal, len(calibration.labels)
        by_part = self.goal.labels_by_part(calibration.labels)
        self.parts = {part: np.array(labels, np.intp) for part, labels in by_part.items()}
        self.always, self.never = threshold_range(calibration.logits)

    def thresholds(self, of_all_rows: Thresholds | None = None) -> Thresholds:
        """`of_all_rows` has the thresholds to fall back on where a slice says nothing of a label."""
        upper = self._cuts()
        lower = Thresholds(upper.values.copy(), unseen=upper.unseen)
        for part, labels in self.parts.items():
            if part.rule.cuts is not None:
                continue
            halves = part.halves()
            found = [self._guaranteed(half, labels) for half in halves]
            found = self._with_fallback(found, halves, labels, of_all_rows)
            is_common = part is self.goal.common
            upper = _overwritten(upper, found[0], labels, is_common=is_common)
            lower = _overwritten(lower, found[-1], labels, is_common=is_common)
        return reconciled(self.calibration, replace(upper, lower=lower if self.calibration.refers else None))

    def _cuts(self) -> Thresholds:
        """The thresholds of the labels whose goal is a cut on the calibrated probability.

        The others get NaN.
        """
        calibration, cuts, unseen = self.calibration, np.full(self.n_labels, np.nan), np.nan
        if all(part.rule.cuts is None for part in self.parts):
            return Thresholds(cuts)
        # Top-k scores have too many labels to invert each curve, so their thresholds stay probabilities.
        is_top_k = not calibration.has_every_score
        for part, labels in self.parts.items():
            if part.rule.cuts is not None:
                wanted = part.rule.cuts(part, self.basis)
                wanted = wanted if isinstance(wanted, Cuts) else Cuts(wanted)
                if is_top_k:
                    wanted = wanted.shortened()
                cuts[labels] = wanted.of_labels(self.n_labels)[labels]
                if part is self.goal.common:
                    unseen = wanted.common
        if is_top_k:
            return Thresholds(cuts.copy(), on_calibrated=True, cuts=cuts, unseen=unseen)
        if calibration.monotone:
            return Thresholds(calibration.scores_reaching(cuts, self.basis.scores), cuts=cuts)
        return Thresholds(place_thresholds(cuts, None, logits=False), on_calibrated=True, cuts=cuts)

    def _guaranteed(self, goal: Goal, labels: Rows) -> Thresholds:
        if not self.may_promise:
            reasons = dict.fromkeys(labels.tolist(), _UNSEEN_SLICE)
            return Thresholds(np.full(self.n_labels, np.nan), reasons=reasons)
        return self.basis.guaranteed(goal, labels)

    def _with_fallback(
        self, found: list[Thresholds], halves: tuple[Goal, ...], labels: Rows, of_all_rows: Thresholds | None
    ) -> list[Thresholds]:
        """Fill in the fallback where a guarantee is missing. `found` has the thresholds of each of `halves`.

        "no" and "yes" apply only where every half is missing, since they would void a half that is promised.
        """
        if (fallback := self.goal.fallback) is None:
            return found
        default = self.always if fallback == "yes" else self.never
        lacks_all = np.all([each.lacking for each in found], axis=0)
        stand_ins = [None, None] if of_all_rows is None else [of_all_rows.values, of_all_rows.no_below]
        filled = []
        for each, half, stand_in in zip(found, halves, stand_ins, strict=False):
            values = each.values.copy()
            needs_fallback = each.lacking if fallback == "estimate" else lacks_all
            lacking = labels[needs_fallback[labels]]
            values[lacking] = default if stand_in is None else stand_in[lacking]
            if fallback == "estimate":
                self._estimate(values, half, lacking)
            filled.append(replace(each, values=values, unseen=float(np.nan_to_num(each.unseen, nan=default))))
        return filled

    def _estimate(self, values: Floats, goal: Goal, labels: Rows) -> None:
        for tally in self.basis.tallies(labels):
            if not np.isnan(value := estimated_threshold(tally, goal, self.calibration.logits)):
                values[tally.label] = value


def _overwritten(thresholds: Thresholds, other: Thresholds, labels: Rows, *, is_common: bool) -> Thresholds:
    """A copy of `thresholds` in which these labels have the values and the reasons of `other`."""
    values = thresholds.values.copy()
    values[labels] = other.values[labels]
    reasons = {label: other.reasons[label] for label in labels[other.lacking[labels]].tolist()}
    unseen = other.unseen if is_common else thresholds.unseen
    return replace(thresholds, values=values, reasons=thresholds.reasons | reasons, unseen=unseen)


def reconciled(calibration: "Calibration", thresholds: Thresholds) -> Thresholds:
    """Make the thresholds consistent with the hierarchy, and each lower one no higher than its upper one."""
    if calibration.edges is not None:
        thresholds = _in_hierarchy(thresholds, calibration.goal, calibration.labels, calibration.edges)
    if (lower := thresholds.lower) is None:
        return thresholds
    # Where a label's two thresholds cross, that of its precision meets its recall too.
    has_one = np.array([calibration.goal.of(label).name != THREE_WAY for label in calibration.labels])
    only_one = has_one | (lower.values > thresholds.values)
    values = np.where(only_one, thresholds.values, lower.values)
    return replace(thresholds, lower=replace(lower, values=values))


def _in_hierarchy(thresholds: Thresholds, goal: Goal, labels: list[str], edges: Edges) -> Thresholds:
    """A yes that is passed up must not void a guarantee against false alarms."""
    limited = np.array([goal.of(label).rule.limits_false_alarms for label in labels])
    if not limited.any():
        return thresholds
    if len(clashes := np.flatnonzero(limited[edges.parents] & ~limited[edges.children])):
        child, parent = (quoted(labels[ends[clashes[0]]]) for ends in edges)
        raise InputError(
            f"A yes for {child} is a yes for {parent}, whose goal limits its false alarms, and the goal of "
            f"{child} does not. Give {child} a precision or a specificity too, or {parent} another goal."
        )
    promised = limited & ~thresholds.lacking
    return replace(thresholds, values=raised_to_ancestors(thresholds.values, promised, edges))
