"""Fitting a curve and thresholds to scores with their true labels."""

from dataclasses import replace

import numpy as np

from mlcc.calibration.curves import CURVES, Curve, curve_needs, fit_curve
from mlcc.calibration.drift import sketches_of_scored
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.scales import logit_moments
from mlcc.calibration.thresholds.cuts import Thresholds
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.labelled_rows import LabelledRows, check_equal_weights
from mlcc.data.array_types import Floats
from mlcc.data.checks import logit_scale
from mlcc.data.score_set import ScoreSet
from mlcc.errors import check_choice
from mlcc.support import Kind, Need, require

_ENTRIES_FOR_MOMENTS = 500_000


def check_request(curve: str, goal: Goal, kind: Kind) -> None:
    check_choice("curve", curve, CURVES)
    offered = ", ".join(name for name in CURVES if kind.has(*curve_needs(name)))
    require(kind, f"The curve {curve!r}", *curve_needs(curve), advice=f"Choose from: {offered}.")
    for part in goal.parts():
        require(kind, f"--{part.name.replace('_', '-')}", *part.rule.needs, advice=part.rule.instead)


def fit_calibration(scored: ScoreSet, curve: str, goal: Goal) -> Calibration:
    """Fit the curve and the thresholds, and summarise the scores so that new ones can be checked."""
    check_equal_weights(scored, goal)
    goal.labels_by_part(scored.labels)  # this refuses a goal for an unknown label before the slow fit
    scored.check_encoding()
    scale, scaled = on_logit_scale(scored)
    calibration = with_thresholds(scored, curve, fit_curve(curve, scaled), goal, scale)
    return replace(calibration, moments=_moments(calibration, scored), sketches=sketches_of_scored(scored))


def on_logit_scale(scored: ScoreSet) -> tuple[float, ScoreSet]:
    """The factor that shrinks very large logits, and the scores divided by it. It reads no true label."""
    values = scored.entries.values
    scale = logit_scale(values) if scored.logits else 1.0
    return scale, scored if scale == 1 else scored.with_values(values.astype(np.float64) / scale, logits=True)


def with_thresholds(scored: ScoreSet, curve_name: str, curve: Curve, goal: Goal, scale: float) -> Calibration:
    """Build the calibration for a curve fitted to these rows, whose logits were divided by `scale`."""
    uncut = Calibration(
        labels=list(scored.labels),
        named=scored.named,
        logits=scored.logits,
        logit_scale=scale,
        rows=len(scored),
        grouped=scored.groups is not None,
        grouped_by=scored.grouped_by,
        prevalence=smoothed_prevalence(*scored.weighted_counts()),
        curve_name=curve_name,
        curve=curve,
        goal=goal,
        thresholds=Thresholds(np.full(scored.n_labels, np.nan)),
        sparse=scored.sparse,
        per_file=scored.per_file,
        hierarchy=scored.hierarchy,
        added=scored.added,
        slicing=scored.slicing,
    )
    return uncut.with_goal(goal, LabelledRows(scored, uncut.probabilities))


def smoothed_prevalence(negatives: Floats, positives: Floats) -> Floats:
    """The share of positives, with half a row in place of a count of 0, so that its logit is finite."""
    known = np.where(negatives + positives, negatives + positives, np.nan)
    half = np.minimum(0.5, known / 2)  # weights can add up to less than one row
    return np.clip(positives, half, known - half) / known


def _moments(calibration: Calibration, scored: ScoreSet) -> Floats | None:
    if not scored.kind.has(Need.EVERY_SCORE):
        return None
    some = scored.scores[:: 1 + scored.scores.size // _ENTRIES_FOR_MOMENTS]
    moments = logit_moments(some, scored.logits), logit_moments(calibration.probabilities(some), logits=False)
    return np.round(moments, 4)
