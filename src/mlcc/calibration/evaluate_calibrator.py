"""A fitted calibrator on labelled rows: its probabilities and decisions, beside the raw scores."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.applying import calibrated_positions, for_listed_labels, with_fitted_names
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import smoothed_prevalence
from mlcc.calibration.measured import Decided
from mlcc.calibration.score_checks import warn_unless_scores_suit
from mlcc.console import warn
from mlcc.data import Table
from mlcc.data.array_types import Floats
from mlcc.data.frames import is_frame
from mlcc.data.object_pairs import as_scored
from mlcc.data.score_set import ScoreSet
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.evaluation import Evaluation
from mlcc.support import Kind, Need

_FIGURES_BEFORE = {
    Kind.DENSE: ("map", "ece", "classwise_ece", "log_loss", "brier", "macro_f1", "flagged"),
    Kind.TOP_K: ("ece", "log_loss", "brier", "precision_at_5", "ndcg_at_5", "micro_f1", "best_micro_f1"),
}


@dataclass(frozen=True)
class CalibratorEffect:
    calibration: Calibration
    before: dict[str, Any]  # figures of the scores as they were given
    same_rows: bool  # whether these look like the rows that were fitted
    referred: tuple[float, float]  # the shares of the entries and of the rows that have no decision


def scored_for(
    calibration: Calibration, y: Any, scores: Any, labels: Iterable[str] | None = None, **per_row: Any
) -> ScoreSet:
    """Read Python objects with the options that this calibrator was fitted with.

    `per_row` holds `groups`, `sample_weight` and their like.
    """
    sparse, hierarchy = calibration.sparse, calibration.hierarchy
    is_unnamed_array = not is_frame(scores) and hasattr(scores, "shape")
    # Top-k scores and hierarchies need the columns' names before the scores are matched to the true labels.
    if labels is None and is_unnamed_array and calibration.named and (sparse or hierarchy is not None):
        labels = calibration.inputs
    return as_scored(
        y, scores, labels, logits=calibration.logits, sparse=sparse, hierarchy=hierarchy, **per_row
    )


def with_same_labels(calibration: Calibration, scored: ScoreSet) -> tuple[Calibration, ScoreSet]:
    """Align their labels. Dense scores are reordered, while for top-k scores the calibration is."""
    if scored.per_file != calibration.per_file:
        given, fitted = (
            ("recordings", "single clips") if scored.per_file else ("single rows", "whole recordings")
        )
        warn(f"these scores are for {given}, and the calibrator was fitted on {fitted}.")
    table = _as_table(scored)
    if calibration.kind.has(Need.LISTS):
        return for_listed_labels(calibration, with_fitted_names(calibration, table)), scored
    order, labels = calibrated_positions(calibration, table, calibration.labels)
    if np.array_equal(order, np.arange(scored.n_labels)):
        return calibration, replace(scored, labels=labels)
    scores, truth = (values.take(order, axis=1) for values in (scored.scores, scored.truth))
    return calibration, replace(scored, scores=scores, truth=truth, labels=labels)


def evaluate_calibrator(
    fitted: Calibration, scored: ScoreSet, bins: int, slices: NDArray[np.str_] | None = None
) -> tuple[ScoreSet, Floats, np.ndarray, CalibratorEffect]:
    """Return the calibrated scores, the decisions, the labels with no threshold, and the effect to report."""
    calibration, scored = with_same_labels(fitted, scored)
    warn_unless_scores_suit(fitted, _as_table(scored))
    before = Evaluation(scored, bins=bins)
    figures = as_json({name: getattr(before, name) for name in _FIGURES_BEFORE[scored.kind]})
    p = calibration.probabilities(scored.scores)
    decisions = calibration.decisions(
        scored.scores, p, scored.slices if slices is None else slices, to_measure=True
    )
    referred = Decided(calibration, scored, decisions).referred
    effect = CalibratorEffect(fitted, figures, _was_fitted_on(fitted, scored), referred)
    return scored.with_values(p, logits=False), decisions, calibration.undecided, effect


def _as_table(scored: ScoreSet) -> Table:
    return Table(None, scored.labels, scored.scores, source=scored.source, named=scored.named)


def _was_fitted_on(calibration: Calibration, scored: ScoreSet) -> bool:
    """A calibrator keeps no rows, but their number and each label's prevalence are a fair fingerprint."""
    if (calibration.rows, len(calibration.labels)) != (len(scored), scored.n_labels):
        return False
    prevalence = smoothed_prevalence(*scored.weighted_counts())
    return np.allclose(calibration.prevalence, prevalence, rtol=0, atol=1e-9, equal_nan=True)
