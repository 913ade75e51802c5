"""New top-k scores meet a calibrator that was fitted on such."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note, warn
from mlcc.data import ReadOptions, Table, check_options, read_scores
from mlcc.data.names import counted
from mlcc.data.sparse.matching import per_file
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.data.writing import write_sparse
from mlcc.errors import InputError, listed
from mlcc.posthoc.applying import on_fitted_scale
from mlcc.posthoc.fitting import Calibration, prevalence_of
from mlcc.posthoc.score_checks import check_scores_suit, remember_output
from mlcc.posthoc.sparse.fitting import Applied, SparseCalibration

_MOSTLY_UNSEEN = 0.8  # of the entries
_ENOUGH_TO_SUSPECT = 50


def apply_to_sparse_file(
    calibration: SparseCalibration,
    path: Path,
    out: Path,
    options: ReadOptions,
    *,
    decisions: bool,
    prevalence: object,
    check: bool,
) -> None:
    check_no_prevalence(prevalence)
    # Any finite number passes as a logit. The range is checked next.
    scores = read_scores(path, replace(options, sparse=True), logits=True)
    check_options(options, scores)
    applied = apply_sparse(calibration, scores, decisions=decisions, check=check)
    write_sparse(out, applied, value_header(decisions), "calibrated scores")


def check_no_prevalence(prevalence: object) -> None:
    if prevalence is not None:
        raise InputError(
            "A prevalence cannot be applied to top-k scores: the model lists other pairs when it changes. "
            "Fit a calibrator on labelled rows of the new kind."
        )


def value_header(decisions: bool) -> str:
    return "decision" if decisions else "probability"


def apply_sparse(calibration: SparseCalibration, scores: Table, *, decisions: bool, check: bool) -> Table:
    """The listed entries with their probabilities or decisions; with a hierarchy, their ancestors too."""
    if check:
        check_scores_suit(calibration, scores)
    scores = as_fitted(calibration, scores)
    applied = checked(calibration.applied_to(scores.values, scores.labels), scores.source)
    remember_output(calibration, scores.stored, applied.probabilities)
    values = applied.decisions if decisions else applied.probabilities
    if empty := np.count_nonzero(np.isnan(values)):
        note(f"{counted(empty, 'decision')} left empty: the calibrator has no threshold for those labels.")
    return scores.with_stored(values[:, None])


def as_fitted(calibration: SparseCalibration, scores: Table) -> Table:
    """Checked, and gathered and passed up as the fitted scores were."""
    scores = on_fitted_scale(calibration, named_as_fitted(calibration, scores))
    if calibration.per_file:
        scores = per_file(scores)
    return scores if calibration.hierarchy is None else calibration.hierarchy.passed_up(scores)


def through_calibrator(calibration: Calibration, scored: SparseScoredLabels) -> Applied:
    assert isinstance(calibration, SparseCalibration)  # the calibrator says how its scores are read
    if scored.per_file != calibration.per_file:
        given, fitted = (
            ("recordings", "single clips") if scored.per_file else ("single rows", "whole recordings")
        )
        warn(f"these scores are for {given}, and the calibrator was fitted on {fitted}.")
    table = Table(None, scored.labels, scored.scores, source=scored.source, named=scored.named)
    return checked(
        calibration.applied_to(scored.scores, named_as_fitted(calibration, table).labels), scored.source
    )


def named_as_fitted(calibration: SparseCalibration, scores: Table) -> Table:
    """A matrix has no names, so its columns must be the ones that were fitted."""
    if scores.named or not calibration.named:
        return scores
    if len(scores.labels) != len(calibration.inputs):
        raise InputError(
            f"The calibrator knows {counted(len(calibration.inputs), 'label')} by name, and {scores.source} "
            f"has {counted(len(scores.labels), 'column')} without names. Give the names with --names FILE, "
            "or in Python give each row as a dict."
        )
    return replace(scores, labels=calibration.inputs, named=True)


def checked(applied: Applied, source: str) -> Applied:
    """With a word on the labels that take the shared curve. If nearly all do, they are spelt differently."""
    unseen = np.count_nonzero((applied.places < 0)[applied.scores.indices])
    names = [applied.labels[label] for label in np.flatnonzero(applied.places < 0)]
    if unseen > _MOSTLY_UNSEEN * applied.scores.nnz and unseen >= _ENOUGH_TO_SUSPECT:
        warn(
            f"the calibrator was not fitted on most labels of {source}, such as {listed(names, 2)}. Its own "
            f"are {listed(applied.calibration.labels, 2)}. Check that they are written alike."
        )
    elif unseen >= _ENOUGH_TO_SUSPECT:
        note(f"{counted(len(names), 'label')} of {source} were not fitted, and take the shared curve.")
    return applied


def was_fitted_on(calibration: SparseCalibration, scored: SparseScoredLabels) -> bool:
    """A calibrator keeps no rows, but their number and each label's prevalence are a fair fingerprint."""
    if (calibration.rows, calibration.labels) != (len(scored), scored.labels):
        return False
    positives = scored.positives()
    return np.allclose(
        calibration.prevalence, prevalence_of(len(scored) - positives, positives), rtol=0, atol=1e-9
    )
