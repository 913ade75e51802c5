"""The thresholds that other goals would give on the same rows, for choosing one by looking."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.goals import DEFAULT_CONFIDENCE, GOALS, Goal
from mlcc.calibration.thresholds.labelled_rows import LabelledRows
from mlcc.console import progress
from mlcc.data.score_set import ScoreSet
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics.arithmetic import Floats, Indices
from mlcc.metrics.decisions import Counts
from mlcc.metrics.evaluation import Evaluation
from mlcc.support import Need

_QUICK_ENTRIES = 500_000


class Outcome(NamedTuple):
    """What `mlcc calibrate` would store for a goal, and how it does on the rows that it was fitted to."""

    calibration: Calibration
    counts: Counts
    specificities: Floats


def goals_beside(calibration: Calibration) -> list[Goal]:
    """Each kind's targets in rising order, with the calibration's own in its place."""
    own, goals = calibration.goal, []
    confidence = own.confidence if own.rule.label_guarantee else DEFAULT_CONFIDENCE
    for name, rule in GOALS.items():
        if not (rule.targets_to_try and calibration.kind.has(*rule.needs)):
            continue
        for target in sorted({*rule.targets_to_try, own.target} if name == own.name else rule.targets_to_try):
            other = Goal(name, float(target), confidence if rule.label_guarantee else math.nan)
            goals.append(own if (name, target) == (own.name, own.target) else other)
    return goals


def covers_all(scored: ScoreSet) -> bool:
    """In a hierarchy it must, since a label's threshold depends on its relatives'."""
    return (
        scored.kind.has(Need.EVERY_SCORE)
        or scored.hierarchy is not None
        or scored.truth.size <= _QUICK_ENTRIES
    )


def sweep(
    calibration: Calibration, scored: ScoreSet, goals: list[Goal], labels: Indices
) -> Iterator[Outcome]:
    """Unless it `covers_all` labels, only these get their thresholds and counts."""
    whole = basis = LabelledRows(scored, calibration.probabilities)
    if not covers_all(scored):
        assert isinstance(scored, SparseScoredLabels)
        basis = LabelledRows(scored.only_labels(labels), calibration.probabilities)
    with progress("Trying other goals", len(goals)) as advance:
        for goal in goals:
            other = calibration.with_goal(goal, basis)
            on_calibrated = other.thresholds.on_calibrated
            rows = whole if on_calibrated and not other.monotone else basis  # the curve reads whole rows
            decisions = other.decisions(rows.scores, rows.probabilities if on_calibrated else None)
            statistics = Evaluation(rows.scored, decisions=decisions).statistics
            has_specificity = scored.kind.has(Need.EVERY_SCORE)
            specificities = statistics.specificities if has_specificity else np.full(scored.n_labels, np.nan)
            yield Outcome(other, statistics.micro_counts, specificities)
            advance(1)
