"""The thresholds that other goals would give on the same rows, for choosing one by looking."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.measured import Decided, Rate
from mlcc.calibration.thresholds.goals import DEFAULT_CONFIDENCE, Goal
from mlcc.calibration.thresholds.labelled_rows import LabelledRows
from mlcc.calibration.thresholds.rules import GOALS
from mlcc.console import progress
from mlcc.data.array_types import Indices
from mlcc.data.score_set import ScoreSet
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.support import Need

_QUICK_ENTRIES = 500_000


class Outcome(NamedTuple):
    """What `mlcc calibrate` would store for a goal, and the cross-fitted rates that it would print."""

    calibration: Calibration
    rates: dict[str, Rate]


def goals_beside(assessment: CrossValidation) -> list[Goal]:
    """The goals that the report offers beside the stored one, which is among them in order of target.

    There are none where one slider cannot stand for the request, or where weights allow no guarantee.
    """
    calibration, goals = assessment.calibration, []
    stored = calibration.goal
    if stored.own or calibration.refers or assessment.weighted or not assessment.cross_fitted:
        return []
    confidence = stored.confidence if stored.targets else DEFAULT_CONFIDENCE
    for name, rule in GOALS.items():
        if not (rule.targets_to_try and calibration.kind.has(*rule.needs)):
            continue
        targets = set(rule.targets_to_try)
        if name == stored.name:
            targets.add(stored.target)
        for target in sorted(targets):
            other = Goal(name, float(target))
            if rule.label_guarantee:
                other = replace(other, confidence=confidence, fallback=stored.fallback)
            goals.append(stored if (name, target) == (stored.name, stored.target) else other)
    return goals


def swept_labels(scored: ScoreSet, shown: Indices) -> Indices:
    """The labels to sweep: all, or of very large top-k scores only those shown.

    A hierarchy needs all of them, since a label's threshold depends on those of its relatives.
    """
    is_quick = scored.kind.has(Need.EVERY_SCORE) or scored.truth.size <= _QUICK_ENTRIES
    return np.arange(scored.n_labels) if is_quick or scored.hierarchy is not None else np.sort(shown)


def sweep(assessment: CrossValidation, goals: list[Goal], labels: Indices) -> list[Outcome]:
    """Cross-fit each goal with the assessment's folds and curves, for these labels only."""
    if not goals:
        return []
    calibration, every_label = assessment.calibration, assessment.before.scored
    scored = _select_labels(every_label, labels)
    with progress("Trying other goals", len(goals) * (1 + len(assessment.folds))) as advance:
        basis = LabelledRows(scored, calibration.probabilities)
        outcomes = [Outcome(calibration.with_goal(goal, basis), {}) for goal in goals]
        advance(len(goals))
        for rows, fit in assessment.folds:
            basis, held = LabelledRows(scored.without(rows), fit.probabilities), every_label.take(rows)
            # A curve may read a whole row, so the other labels are left out only after it.
            calibrated = held.with_values(fit.probabilities(held.scores), logits=False)
            p = _select_labels(calibrated, labels).entries.values
            held = _select_labels(held, labels)
            for whole, rates in outcomes:
                refit = fit.with_goal(whole.goal, basis).with_guarantees_of(whole)
                decisions = refit.decisions(held.scores, p, to_measure=True)
                for name, rate in Decided(whole, held, decisions).counted(labels).items():
                    rates[name] = rates[name].plus(rate) if name in rates else rate
                advance(1)
    return outcomes


def _select_labels(scored: ScoreSet, labels: Indices) -> ScoreSet:
    return scored if len(labels) == scored.n_labels else cast(SparseScoredLabels, scored).only_labels(labels)
