"""A fitted calibration: from checked scores to probabilities and decisions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from mlcc.calibration.curves import Curve
from mlcc.calibration.curves.beta import BetaCurve
from mlcc.calibration.drift import DriftSketch
from mlcc.calibration.ordering import pass_up_yes, put_in_order
from mlcc.calibration.scales import Rows, to_probabilities
from mlcc.calibration.thresholds.choosing import Basis, choose_thresholds, reconciled
from mlcc.calibration.thresholds.cuts import Thresholds, lowest_scores_reaching
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.placing import place_thresholds, threshold_range
from mlcc.calibration.thresholds.rules import THREE_WAY
from mlcc.data.array_types import Floats
from mlcc.data.entries import Edges, entries_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import label_positions
from mlcc.data.slices import Slicing
from mlcc.data.sparse.matrix import Matrix
from mlcc.data.table import Table
from mlcc.errors import InputError, quoted
from mlcc.metrics.decisions import leave_undecided
from mlcc.support import Kind, Need


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a fit learns and a calibrator's file holds.

    Its methods take a matrix of checked scores whose columns are its labels, and give a value for each entry.
    """

    labels: list[str]
    named: bool  # False where the labels are column numbers
    logits: bool
    rows: int  # how many were fitted
    grouped: bool
    prevalence: Floats  # of each label in those rows; NaN where none was known
    curve_name: str
    curve: Curve
    goal: Goal
    thresholds: Thresholds  # with slices, those of a slice that was not fitted
    sparse: bool = False  # whether it is for top-k scores, and so for labels that it has not seen too
    per_file: bool = False  # whether each score fitted was the highest of a recording's clips
    shift: Floats | float = 0.0  # added to the calibrated logits, for a change in prevalence
    moments: Floats | None = None  # the `logit_moments` of the fitted scores, and of their probabilities
    hierarchy: Hierarchy | None = None  # scores are passed up along it before they come here
    added: int = 0  # how many of the last labels the scores have no column for
    sketches: dict[str, DriftSketch] | None = None  # of the fitted scores, by label
    slicing: Slicing | None = None
    by_slice: dict[str, Thresholds] = field(default_factory=dict)
    grouped_by: str | None = None  # the column of the groups, where they had one
    from_answers: bool = False  # whether its promises are about the rows that were scored, not about new ones
    logit_scale: float = 1.0  # logits are divided by it before the curve

    @cached_property
    def kind(self) -> Kind:
        return Kind.of_scores(sparse=self.sparse)

    @cached_property
    def has_every_score(self) -> bool:
        """Whether it takes a score for every label of a row."""
        return self.kind.has(Need.EVERY_SCORE)

    @cached_property
    def inputs(self) -> list[str]:
        """The labels that the model scores."""
        return self.labels[: len(self.labels) - self.added]

    @property
    def monotone(self) -> bool:
        """Whether a label's probability rises with its own score and reads no other."""
        return self.curve.monotone and self.hierarchy is None

    @property
    def keeps_ranking(self) -> bool:
        return self.curve.keeps_ranking and self.hierarchy is None

    def probabilities(self, scores: Matrix) -> Floats:
        entries = entries_of(scores)
        p = np.empty(entries.values.shape)
        for _, span, block in entries.blocks():
            scaled = block.matrix
            if self.logit_scale != 1:
                scaled = block.with_values(block.values.astype(np.float64) / self.logit_scale)
            p[span] = to_probabilities(self.curve(scaled, self.logits) + self.shift, logits=True)
        if self.edges is not None:
            put_in_order(p.reshape(-1), entries.edge_blocks(self.edges))
        return p

    def decisions(
        self,
        scores: Matrix,
        probabilities: Floats | None = None,
        slices: NDArray[np.str_] | None = None,
        *,
        to_measure: bool = False,
    ) -> Floats:
        """Decide each entry as 0 or 1, or NaN where a person must. Passing the `probabilities` saves time.

        A label with no threshold can still get a yes from a child in the hierarchy. `to_measure` leaves such
        a yes out, since a label whose only decisions are yeses would seem to have full recall.
        """
        if self.slicing is not None:
            return self._decisions_by_slice(scores, probabilities, slices, to_measure)
        if (
            isinstance(self.shift, np.ndarray)
            and self.shift.any()
            and any(part.rule.needs_same_prevalence for part in self.goal.parts())
        ):
            raise InputError(
                "These thresholds guarantee a precision, which does not survive a change in "
                "prevalence: where a label is rarer, the same threshold lets more false alarms through for "
                "each true one. Fit again on rows with the new prevalence, or ask for probabilities instead."
            )
        compared = entries_of(scores)
        if self.thresholds.on_calibrated:
            p = self.probabilities(scores) if probabilities is None else probabilities
            if not (reads_calibrated := self.thresholds.reads_calibrated).all():
                p = np.where(compared.from_labels(reads_calibrated), p, compared.values)
            compared = entries_of(compared.with_values(p))
        # C order makes `reshape` below return a view, so that `pass_up_yes` writes into this array.
        decisions = np.ascontiguousarray(self.thresholds.decide(compared))
        if self.edges is not None:
            pass_up_yes(decisions.reshape(-1), compared.edge_blocks(self.edges))
            if to_measure:
                leave_undecided(decisions, compared, self.undecided)
        return decisions

    def for_slice(self, name: str) -> Self:
        """A calibration that gives all rows the thresholds of this slice."""
        return replace(self, thresholds=self.by_slice.get(name, self.thresholds), slicing=None, by_slice={})

    @property
    def fitted_thresholds(self) -> list[Thresholds]:
        """The thresholds of each fitted slice, or without slices the only set."""
        return list(self.by_slice.values()) or [self.thresholds]

    def goal_of(self, label: int) -> Goal:
        return self.goal.of(self.labels[label])

    def promises(self, label: int) -> dict[str, float]:
        """The rates that are in fact guaranteed for the label, such as {"recall": 0.9}."""
        targets, sides = self.goal_of(label).targets.items(), (self.thresholds, self.thresholds.lower)
        return {
            rate: target
            for (rate, target), side in zip(targets, sides, strict=False)
            if side and label not in side.reasons
        }

    def why_not_promised(self, label: int) -> str | None:
        """Why the label lacks all or half of its guarantee, in the first slice where it does."""
        goal = self.goal_of(label)
        for name, thresholds in self.by_slice.items():
            if reason := _reason(thresholds, goal, label):
                return f"{reason} (in the slice {quoted(name)})"
        return None if self.by_slice else _reason(self.thresholds, goal, label)

    @cached_property
    def asks_guarantee(self) -> NDArray[np.bool_]:
        """Which labels have a guarantee for their goal."""
        asks = np.zeros(len(self.labels), bool)
        for part, labels in self.goal.labels_by_part(self.labels).items():
            asks[labels] = part.has_guarantee
        return asks

    @cached_property
    def lacks_promise(self) -> NDArray[np.bool_]:
        """Which labels lack the guarantee that they ask for, or a half of it, if only in some slice."""
        sides = (side for each in self.fitted_thresholds for side in (each, each.lower) if side)
        return np.logical_or.reduce([side.lacking for side in sides])

    @property
    def fully_promised(self) -> NDArray[np.bool_]:
        return self.asks_guarantee & ~self.lacks_promise

    @cached_property
    def not_promised(self) -> dict[str, str]:
        """`why_not_promised`, by name, for the labels that have a reason."""
        labels = np.flatnonzero(self.lacks_promise).tolist()
        return {self.labels[label]: str(self.why_not_promised(label)) for label in labels}

    @property
    def undecided(self) -> NDArray[np.bool_]:
        """Which labels have no threshold at all, whatever the slice."""
        return np.logical_and.reduce([each.undecided for each in self.fitted_thresholds])

    @property
    def no_threshold(self) -> dict[str, str]:
        """The reason, for each label that has no threshold, if only in some slice."""
        labels = np.flatnonzero(np.any([each.undecided for each in self.fitted_thresholds], axis=0))
        return {self.labels[label]: str(self.why_not_promised(label)) for label in labels.tolist()}

    @property
    def refers(self) -> bool:
        return self.goal.refers

    @property
    def threshold_scale(self) -> str:
        reads_calibrated = self.thresholds.reads_calibrated
        if reads_calibrated.all():
            return "calibrated"
        return "mixed" if reads_calibrated.any() else "scores"

    @property
    def calibrated_thresholds(self) -> Floats:
        """The calibrated probabilities at which the thresholds cut. NaN where none would decide alike."""
        values = self.thresholds.values
        cuts = np.full(len(values), np.nan) if self.thresholds.cuts is None else self.thresholds.cuts
        if self.keeps_ranking and np.isnan(cuts).any():
            return np.where(np.isnan(cuts), self.probabilities(values[None])[0], cuts)
        return cuts

    def always_yes(self, scores: Matrix | None = None, slices: NDArray[np.str_] | None = None) -> list[str]:
        """The labels that get a yes in all these rows, or, given no rows, for every possible score.

        Labels that always get a yes because the fallback asks for it are left out.
        """
        if not self.has_every_score:
            return []  # an unlisted pair never gets a yes
        if scores is None:
            lowest = threshold_range(self.logits)[0]
            always = np.all([each.values <= lowest for each in self.fitted_thresholds], axis=0)
        else:
            always = np.ones(len(self.labels), bool)
            for rows, _, block in entries_of(scores).blocks():
                decisions = self.decisions(block.matrix, slices=None if slices is None else slices[rows])
                if not (always := always & (decisions == 1).all(axis=0)).any():
                    break
        if self.goal.fallback == "yes":
            always = always & ~np.any([each.lacking for each in self.fitted_thresholds], axis=0)
        return [self.labels[label] for label in np.flatnonzero(always)]

    @cached_property
    def yes_for_any_score(self) -> list[str]:
        """`always_yes()`, cached since every call to `predict` needs it."""
        return self.always_yes()

    def with_goal(self, goal: Goal, basis: Basis) -> Self:
        """A copy with thresholds for this goal. `basis` is the data that the curve was fitted to."""
        uncut = replace(self, goal=goal)
        thresholds, by_slice = choose_thresholds(uncut, basis)
        return replace(uncut, thresholds=thresholds, by_slice=by_slice)

    def with_guarantees_of(self, whole: "Calibration") -> Self:
        """Make this fit to some folds guarantee the same labels as `whole`, the fit to all rows.

        Cross-fitting then measures the labels that the stored calibrator makes promises for.
        """
        if not self.goal.has_guarantee:
            return self

        def completed(own: Thresholds, of_all_rows: Thresholds) -> Thresholds:
            return reconciled(self, own.with_guarantees_of(of_all_rows))

        by_slice = {
            name: completed(self.for_slice(name).thresholds, each) for name, each in whole.by_slice.items()
        }
        return replace(self, thresholds=completed(self.thresholds, whole.thresholds), by_slice=by_slice)

    def lacks_guarantees_of(self, whole: "Calibration") -> NDArray[np.bool_]:
        """Which labels have a guarantee in `whole`, the fit to all rows, but not in this fit."""
        lacks = np.zeros(len(self.labels), bool)
        for name in whole.by_slice or [""]:
            own, other = self.for_slice(name).thresholds, whole.for_slice(name).thresholds
            for mine, theirs in ((own, other), (own.lower or own, other.lower or other)):
                lacks |= mine.lacking & ~theirs.lacking
        return lacks

    def shifted(self, prevalence: Floats) -> Self:
        """Adjust for rows in which the labels have this prevalence. NaN leaves a label as it was fitted."""
        moved = replace(self, shift=np.nan_to_num(logit(prevalence) - logit(self.prevalence)))

        def shift_thresholds(fitted: Thresholds) -> Thresholds:
            if fitted.cuts is None or fitted.on_calibrated:
                return fitted
            follows = (moved.shift != 0) & ~np.isnan(fitted.cuts)
            values = np.where(follows, moved.scores_reaching(fitted.cuts, None), fitted.values)
            return replace(fitted, values=values)

        return moved._with_all_thresholds(shift_thresholds)

    def positions_of(self, labels: list[str]) -> Rows:
        """Each label's position among the fitted labels, or −1 for one that was not fitted."""
        places = label_positions(Table(None, self.labels, np.empty((0, 0))), labels)
        return np.array([-1 if place is None else place for place in places], np.intp)

    def for_labels(self, labels: list[str], places: Rows) -> Self:
        """The calibration for top-k scores with these labels. `places` comes from `positions_of`.

        A label that was not fitted takes the shared curve.
        """
        assert isinstance(self.curve, BetaCurve)
        fitted_names = [*self.labels, None]
        own = {
            name: self.goal.own[fitted]
            for name, place in zip(labels, places.tolist(), strict=True)
            if (fitted := fitted_names[place]) in self.goal.own
        }
        unseen_is_cut = self.goal.rule.cuts is not None
        return replace(
            self._with_all_thresholds(lambda each: each.for_labels(places, unseen_is_cut=unseen_is_cut)),
            labels=labels,
            added=0,
            prevalence=np.append(self.prevalence, np.nan)[places],
            curve=self.curve.for_labels(places),
            goal=replace(self.goal, own=own),
        )

    def scores_reaching(self, cuts: Floats, scores: Floats | None) -> Floats:
        """The score thresholds for these calibrated probabilities, clear of ties in `scores`."""
        exact = lowest_scores_reaching(cuts, self.probabilities, self.logits)
        return place_thresholds(exact, scores, self.logits)

    @cached_property
    def edges(self) -> Edges | None:
        return None if self.hierarchy is None else self.hierarchy.edges(self.labels)

    def _with_all_thresholds(self, change: Callable[[Thresholds], Thresholds]) -> Self:
        by_slice = {name: change(each) for name, each in self.by_slice.items()}
        return replace(self, thresholds=change(self.thresholds), by_slice=by_slice)

    def _decisions_by_slice(
        self, scores: Matrix, probabilities: Floats | None, slices: NDArray[np.str_] | None, to_measure: bool
    ) -> Floats:
        if slices is None:
            raise InputError(
                "This calibrator has thresholds for each slice, and these rows do not say which slice they "
                "are in. Give it with --by."
            )
        entries = entries_of(scores)
        decisions = np.empty(entries.values.shape, np.float32)
        for name in np.unique(slices).tolist():
            rows = np.flatnonzero(slices == name)
            at = entries.of_rows(rows)
            p = None if probabilities is None else probabilities[at]
            decisions[at] = self.for_slice(name).decisions(scores[rows], p, to_measure=to_measure)
        return decisions


def _reason(thresholds: Thresholds, goal: Goal, label: int) -> str | None:
    if thresholds.lower is None or goal.name != THREE_WAY:
        return thresholds.reasons.get(label)
    reasons = {"precision": thresholds.reasons.get(label), "recall": thresholds.lower.reasons.get(label)}
    return "; ".join(f"for {rate}, {reason}" for rate, reason in reasons.items() if reason) or None
