"""The same steps for dense and for top-k scores, for callers that take both."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mlcc.data import ScoredLabels, Table, as_scored
from mlcc.data.frames import is_frame
from mlcc.data.population import Population, Scores
from mlcc.data.sparse.objects import as_sparse_scored
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.errors import InputError, check_choice
from mlcc.posthoc.assess import Assessment
from mlcc.posthoc.curves import CURVES, RANKED
from mlcc.posthoc.fitting import Calibration, fit_calibration
from mlcc.posthoc.sketches import Sketch, sketches_of
from mlcc.posthoc.sparse.assess import SparseAssessment
from mlcc.posthoc.sparse.fitting import SparseCalibration, check_sparse_request, fit_sparse
from mlcc.posthoc.thresholds import Goal

_ENTRIES_FOR_SKETCHES = 2_000_000


def check_request(curve: str, goal: Goal, *, sparse: bool) -> None:
    if sparse:
        check_sparse_request(curve, goal)
    elif curve == RANKED:
        raise InputError(f"The curve {RANKED!r} is for top-k scores, with --sparse. Try 'joint' for these.")
    else:
        check_choice("curve", curve, CURVES)


def as_sparse(calibration: Calibration, said: bool) -> SparseCalibration | None:
    """The calibration, if it is for top-k scores. `said` is whether the user says so of the scores."""
    if said and not isinstance(calibration, SparseCalibration):
        raise InputError(
            "The scores are said to be sparse, but the calibrator was fitted on a score for every label. Fit "
            "one on top-k scores, with --sparse."
        )
    return calibration if isinstance(calibration, SparseCalibration) else None


def fit_any(scored: ScoredLabels | SparseScoredLabels, curve: str, goal: Goal) -> Calibration:
    fit: Any = fit_sparse if isinstance(scored, SparseScoredLabels) else fit_calibration
    return replace(fit(scored, curve, goal), sketches=sketches_of_scored(scored))


def assess_any(scored: ScoredLabels | SparseScoredLabels, curve: str, goal: Goal) -> Assessment:
    kind: Any = SparseAssessment if isinstance(scored, SparseScoredLabels) else Assessment
    return kind(fit_any(scored, curve, goal), scored)


def sketches_of_scored(scored: ScoredLabels | SparseScoredLabels) -> dict[str, Sketch] | None:
    """Weighted rows are no sample of the rows to come, so they give none."""
    if getattr(scored, "weights", None) is not None:
        return None
    step = 1 + scored.scores.size // _ENTRIES_FOR_SKETCHES
    table = Table(None, scored.labels, scored.scores[::step] if step > 1 else scored.scores)
    # The size of an average row's group, since a few large groups can move a share a long way.
    sizes = np.ones(1) if scored.groups is None else np.bincount(scored.groups)
    errors = np.sqrt(len(scored) / scored.n_independent / np.maximum(scored.positives(), 1)).tolist()
    population = Population.from_scores(Scores.of_table(table, scored.logits))
    return sketches_of(population, errors, float(sizes @ sizes / sizes.sum()))


def scored_for(
    calibration: Calibration, y: Any, scores: Any, labels: Iterable[str] | None = None, **rows: Any
) -> Any:
    """Python objects, read as this calibrator's own were. `rows` are `groups` and its like."""
    is_bare = not is_frame(scores) and hasattr(scores, "shape")
    sparse = isinstance(calibration, SparseCalibration)
    # Both need the columns' names before they meet the true labels.
    if labels is None and is_bare and calibration.named and (sparse or calibration.hierarchy is not None):
        labels = calibration.inputs
    read = as_sparse_scored if sparse else as_scored
    return read(y, scores, labels, logits=calibration.logits, hierarchy=calibration.hierarchy, **rows)
