"""A fitted calibrator on other rows: its probabilities and decisions, beside the scores that it was given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlcc.data import ScoredLabels, Table
from mlcc.metrics import Evaluation
from mlcc.metrics.decisions import row_recall
from mlcc.metrics.evaluation import plain
from mlcc.posthoc.applying import calibrated_columns
from mlcc.posthoc.fitting import Calibration, smoothed_prevalence
from mlcc.posthoc.scales import Floats
from mlcc.posthoc.score_checks import warn_unless_scores_suit
from mlcc.posthoc.thresholds import Goal

_BEFORE = ("map", "ece", "classwise_ece", "log_loss", "brier", "macro_f1", "flagged")


@dataclass(frozen=True)
class CalibratorEffect:
    before: dict[str, Any]  # figures of the scores as they were given
    goal: Goal
    row_recall: float
    same_rows: bool  # whether these look like the rows that were fitted


def through_calibrator(
    calibration: Calibration, scored: ScoredLabels, bins: int
) -> tuple[ScoredLabels, Floats, CalibratorEffect]:
    """The calibrated scores and the decisions, in the order of the calibrator's labels."""
    scored = in_calibrated_order(calibration, scored)
    warn_unless_scores_suit(calibration, Table(None, scored.labels, scored.scores, source=scored.source))
    decisions, before = calibration.decisions(scored.scores), Evaluation(scored, bins=bins)
    decisions[:, np.isnan(calibration.thresholds.values)] = (
        np.nan
    )  # a yes passed up would look like full recall
    effect = CalibratorEffect(
        before=plain({name: getattr(before, name) for name in _BEFORE}),
        goal=calibration.goal,
        row_recall=row_recall(scored, decisions),
        same_rows=_was_fitted_on(calibration, scored),
    )
    return replace(scored, scores=calibration.probabilities(scored.scores), logits=False), decisions, effect


def in_calibrated_order(calibration: Calibration, scored: ScoredLabels) -> ScoredLabels:
    """The labels that were fitted, in their order."""
    positions = np.arange(scored.n_labels, dtype=np.float64)[None]
    picked = calibrated_columns(
        calibration,
        Table(None, scored.labels, positions, source=scored.source, named=scored.named),
        calibration.labels,
    )
    if np.array_equal(picked.values, positions):
        return replace(scored, labels=picked.labels)
    order = picked.values[0].astype(np.intp)
    scores, truth = (values.take(order, axis=1) for values in (scored.scores, scored.truth))
    return replace(scored, scores=scores, truth=truth, labels=picked.labels)


def _was_fitted_on(calibration: Calibration, scored: ScoredLabels) -> bool:
    """A calibrator keeps no rows, but their number and each label's prevalence are a fair fingerprint."""
    return calibration.rows == len(scored) and np.allclose(
        calibration.prevalence, smoothed_prevalence(scored), rtol=0, atol=1e-9, equal_nan=True
    )
