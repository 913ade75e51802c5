"""A fitted calibration: from checked scores to probabilities and decisions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from mlcc.calibration.curves import Curve
from mlcc.calibration.curves.beta import BetaCurve
from mlcc.calibration.drift import Sketch
from mlcc.calibration.ordering import (
    Block,
    Edges,
    dense_blocks,
    pass_up_yes,
    put_in_order,
    raised_to_ancestors,
    sparse_blocks,
)
from mlcc.calibration.scales import Floats, Rows, to_probabilities
from mlcc.calibration.thresholds.cuts import Cuts, Thresholds, lowest_scores_reaching
from mlcc.calibration.thresholds.goals import Basis, Goal
from mlcc.calibration.thresholds.placing import all_placed, threshold_range
from mlcc.data.entries import entries_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import label_positions
from mlcc.data.sparse.matrix import Matrix
from mlcc.data.table import Table
from mlcc.errors import InputError
from mlcc.metrics.decisions import decide
from mlcc.support import Kind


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
    thresholds: Thresholds
    sparse: bool = False  # whether it is for top-k scores, and so for labels that it has not seen too
    per_file: bool = False  # whether each score fitted was the highest of a recording's clips
    shift: Floats | float = 0.0  # added to the calibrated logits, for a change in prevalence
    moments: Floats | None = None  # the `logit_moments` of the fitted scores, and of their probabilities
    hierarchy: Hierarchy | None = None  # scores are passed up along it before they come here
    added: int = 0  # how many of the last labels the scores have no column for
    sketches: dict[str, Sketch] | None = None  # of the fitted scores, by label

    @property
    def kind(self) -> Kind:
        return Kind.of_scores(sparse=self.sparse)

    @property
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
            p[span] = to_probabilities(self.curve(block.matrix, self.logits) + self.shift, logits=True)
        put_in_order(p.reshape(-1), self._hierarchy_blocks(scores))
        return p

    def decisions(self, scores: Matrix, probabilities: Floats | None = None) -> Floats:
        """0 or 1, and NaN for a label with no threshold. The `probabilities`, if at hand, save time."""
        if self.goal.rule.needs_same_prevalence and np.any(self.shift):
            raise InputError(
                f"These thresholds guarantee a {self.goal.name}, which does not survive a change in "
                "prevalence: where a label is rarer, the same threshold lets more false alarms through for "
                "each true one. Fit again on rows with the new prevalence, or ask for probabilities instead."
            )
        compared = entries_of(scores)
        if self.thresholds.on_calibrated:
            p = self.probabilities(scores) if probabilities is None else probabilities
            compared = entries_of(compared.with_values(p))
        # Row by row in memory, so that the flat view below writes into it and not into a copy.
        decisions = np.ascontiguousarray(decide(compared, self.thresholds.values))
        pass_up_yes(decisions.reshape(-1), self._hierarchy_blocks(scores))
        return decisions

    @property
    def undecided(self) -> NDArray[np.bool_]:
        """Which labels have no threshold."""
        return np.isnan(self.thresholds.values)

    @property
    def no_threshold(self) -> dict[str, str]:
        """The reason, for each label that has no threshold."""
        return {self.labels[label]: reason for label, reason in self.thresholds.reasons.items()}

    @property
    def threshold_scale(self) -> str:
        return "calibrated" if self.thresholds.on_calibrated else "scores"

    @property
    def calibrated_thresholds(self) -> Floats:
        """The calibrated probabilities at which the thresholds cut. NaN where none would decide alike."""
        values, cuts = self.thresholds.values, self.thresholds.cuts
        if cuts is not None:
            return cuts
        return self.probabilities(values[None])[0] if self.keeps_ranking else np.full(len(values), np.nan)

    def always_yes(self, scores: Matrix | None = None) -> list[str]:
        """The labels that are a yes for all these rows, or else for any score that there could be."""
        if self.sparse:
            return []  # an unlisted pair never is
        always = self.thresholds.values <= threshold_range(self.logits)[0]
        if scores is not None:
            always = np.ones(len(self.labels), bool)
            for *_, block in entries_of(scores).blocks():
                if not (always := always & (self.decisions(block.matrix) == 1).all(axis=0)).any():
                    break
        return [self.labels[label] for label in np.flatnonzero(always)]

    def with_goal(self, goal: Goal, basis: Basis) -> Self:
        """With thresholds for this goal, chosen from what the curve was fitted to."""
        uncut = replace(self, goal=goal)
        if goal.rule.cuts is None:
            return uncut._with_guaranteed_thresholds(basis.guaranteed(goal))
        return uncut._cut_at(goal.rule.cuts(goal, basis), basis.scores)

    def completed_by(self, whole: "Calibration") -> Self:
        """For a fit to some rows: where those are too few for a guarantee, with that of all the rows."""
        if not self.thresholds.reasons:
            return self
        values = np.where(self.undecided, whole.thresholds.values, self.thresholds.values)
        return self._with_guaranteed_thresholds(replace(self.thresholds, values=values))

    def shifted(self, prevalence: Floats) -> Self:
        """For rows in which the labels have this prevalence; NaN leaves a label as it was fitted."""
        moved = replace(self, shift=np.nan_to_num(logit(prevalence) - logit(self.prevalence)))
        fitted = self.thresholds
        if fitted.cuts is None or fitted.on_calibrated:
            return moved
        values = np.where(moved.shift, moved._scores_reaching(fitted.cuts, None), fitted.values)
        return replace(moved, thresholds=replace(fitted, values=values))

    def places_of(self, labels: list[str]) -> Rows:
        """Each label's position among its own, or −1 for one that it has not seen."""
        places = label_positions(Table(None, self.labels, np.empty((0, 0))), labels)
        return np.array([-1 if place is None else place for place in places], np.intp)

    def for_labels(self, labels: list[str], places: Rows) -> Self:
        """For top-k scores with these labels, at these `places_of`. An unseen one takes the shared curve."""
        assert isinstance(self.curve, BetaCurve)
        return replace(
            self,
            labels=labels,
            added=0,
            prevalence=np.append(self.prevalence, np.nan)[places],
            curve=self.curve.for_labels(places),
            thresholds=self.thresholds.for_labels(places),
        )

    def _cut_at(self, wanted: Cuts, scores: Matrix | None) -> Self:
        """With thresholds that say yes from these calibrated probabilities."""
        wanted = wanted.shortened() if self.sparse else wanted
        cuts = wanted.of_labels(len(self.labels))
        if self.sparse:  # its labels are too many to invert each one's curve
            thresholds = Thresholds(cuts, on_calibrated=True, cuts=cuts, unseen=wanted.common)
        elif self.monotone:
            thresholds = Thresholds(self._scores_reaching(cuts, scores), cuts=cuts)
        else:
            thresholds = Thresholds(all_placed(cuts, None, logits=False), on_calibrated=True, cuts=cuts)
        return replace(self, thresholds=thresholds)

    def _scores_reaching(self, cuts: Floats, scores: Floats | None) -> Floats:
        """Thresholds on the scores that stand for these probabilities, clear of the ties in `scores`."""
        return all_placed(lowest_scores_reaching(cuts, self.probabilities, self.logits), scores, self.logits)

    def _with_guaranteed_thresholds(self, thresholds: Thresholds) -> Self:
        """A yes that is passed up a hierarchy would void a guarantee against false alarms."""
        if self._edges is not None and self.goal.rule.limits_false_alarms:
            thresholds = replace(thresholds, values=raised_to_ancestors(thresholds.values, self._edges))
        return replace(self, thresholds=thresholds)

    @cached_property
    def _edges(self) -> Edges | None:
        return None if self.hierarchy is None else Edges(*self.hierarchy.edges(self.labels))

    def _hierarchy_blocks(self, scores: Matrix) -> Iterator[Block]:
        if self._edges is None:
            return iter(())
        return sparse_blocks(scores, self._edges) if self.sparse else dense_blocks(scores.shape, self._edges)
