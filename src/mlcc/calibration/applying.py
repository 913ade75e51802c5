"""Apply a fitted calibrator to new scores, given as one table or chunk after chunk."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.prevalence import check_not_contradicted
from mlcc.calibration.scales import Rows
from mlcc.calibration.score_checks import check_scores_suit, remember_output
from mlcc.console import note
from mlcc.data import Table, checks
from mlcc.data.array_types import Floats
from mlcc.data.clips import per_file
from mlcc.data.entries import entries_of
from mlcc.data.frames import column_names
from mlcc.data.matching import select_labels
from mlcc.data.names import counted
from mlcc.data.objects import as_scores
from mlcc.data.sparse.objects import as_sparse_scores
from mlcc.errors import InputError, listed

_MIN_UNSEEN_ENTRIES_FOR_NOTE = 50


class Applier:
    """Turns chunk after chunk of one source's scores into probabilities or decisions.

    `check` refuses scores that do not suit the calibrator, or that contradict the `prevalence`.
    """

    def __init__(self, fitted: Calibration, prevalence: Floats | None = None, *, check: bool = True) -> None:
        self._fitted, self._prevalence, self._check = fitted, prevalence, check
        self._shifted = fitted if prevalence is None else fitted.shifted(prevalence)
        self.calibration = self._shifted  # for the labels of the latest chunk
        self._rows = 0
        self._unseen: set[str] = set()  # the slices that a note has named
        self._summed_probabilities: Floats | float = 0.0

    def prepare(self, chunk: Table) -> Table:
        """Check a chunk, and put it in the form that `probabilities` and `decisions` take."""
        scores = as_fitted(self._fitted, chunk, self._rows)
        if self._check and not self._rows:
            check_scores_suit(self._fitted, scores)
        self._rows += len(scores)
        self.calibration = for_listed_labels(self._shifted, scores)
        if self._check and self._prevalence is not None:
            self._summed_probabilities += self.calibration.probabilities(scores.values).sum(axis=0)
        return scores

    def probabilities(self, scores: Table) -> Floats:
        values = self.calibration.probabilities(scores.values)
        remember_output(self._fitted, scores.stored, values)
        return values

    def decisions(self, scores: Table, slices: NDArray[np.str_] | None = None) -> Floats:
        if slices is not None:
            if len(slices) != len(scores):
                raise InputError(
                    f"by has {len(slices):,} values. Give one for each of the {len(scores):,} rows."
                )
            if unseen := set(slices.tolist()) - self._fitted.by_slice.keys() - self._unseen:
                self._unseen |= unseen
                names = listed(sorted(unseen), 3)
                note(f"No row of the slice {names} was fitted, so nothing is promised there.")
        return self.calibration.decisions(scores.values, slices=slices)

    def finish(self) -> None:
        if self._check and self._prevalence is not None:
            means = np.asarray(self._summed_probabilities) / self._rows
            check_not_contradicted(self._prevalence, means, self._rows, self._fitted.labels)


def table_of_object(calibration: Calibration, scores: Any, not_labels: Collection[Any] = ()) -> Table:
    """Read an array, a data frame or their like as a table of scores.

    They are read as logits, so that any finite number passes. `as_fitted` checks the range later, and only in
    the columns that the calibrator uses.
    """
    if not calibration.has_every_score:
        return as_sparse_scores(scores, logits=True, not_labels=not_labels)
    inputs = calibration.inputs
    is_array = type(scores) is np.ndarray and scores.dtype in (np.float32, np.float64)
    if is_array and scores.size and scores.shape[1:] == (len(inputs),):
        # A service scores one row at a time, and telling what else an object could be would take longer.
        table = Table(None, inputs, scores, source="the scores", named=calibration.named)
        return checks.checked_scores(table, logits=True)
    if calibration.named and (names := column_names(scores)):
        not_labels = [*not_labels, *set(map(str, names)) - set(inputs)]
    return as_scores(scores, logits=True, not_labels=not_labels)


def checked_scores(calibration: Calibration, scores: Any) -> Floats:
    """The matrix of scores that the calibrator takes, from an array, a data frame or their like."""
    return as_fitted(calibration, table_of_object(calibration, scores)).values


def as_fitted(calibration: Calibration, scores: Table, first_row: int = 0) -> Table:
    """Check new scores, and prepare them as the fitted ones were.

    That selects the calibrator's labels, takes the highest score of each recording if it was fitted so, and
    passes scores up its hierarchy.
    """
    checks.check_gaps(scores, calibration.logits)
    with_its_labels = calibrated_columns if calibration.has_every_score else with_fitted_names
    scores = _on_fitted_scale(calibration, with_its_labels(calibration, scores), first_row)
    if calibration.per_file:
        scores = per_file(scores)
    return scores if calibration.hierarchy is None else calibration.hierarchy.passed_up(scores)


def calibrated_columns(calibration: Calibration, scores: Table, labels: list[str] | None = None) -> Table:
    """The columns that were fitted, in their order: by name where both have names, else by position."""
    labels = labels or calibration.inputs
    if scores.labels is labels:
        return scores
    if scores.named and (calibration.named or set(labels) <= set(scores.labels)):
        return select_labels(scores, labels)
    if len(scores.labels) != len(labels):
        raise InputError(
            f"The calibrator was fitted on {len(labels):,} labels, but there are "
            f"{len(scores.labels):,} in {scores.source}. With no names to match, give a row per sample, and "
            "the same columns in the same order."
        )
    return replace(scores, labels=labels) if calibration.named else scores


def calibrated_positions(
    calibration: Calibration, scores: Table, labels: list[str] | None = None
) -> tuple[Rows, list[str]]:
    """The positions and the names of the columns that `calibrated_columns` selects, with no copy of them."""
    numbered = replace(scores, values=np.arange(len(scores.labels), dtype=np.float64)[None], ids=None)
    selected = calibrated_columns(calibration, numbered, labels)
    return selected.values[0].astype(np.intp), selected.labels


def with_fitted_names(calibration: Calibration, scores: Table) -> Table:
    """A matrix of top-k scores has no names, so its columns must be the ones that were fitted."""
    if scores.named or not calibration.named:
        return scores
    if len(scores.labels) != len(calibration.inputs):
        raise InputError(
            f"The calibrator knows {counted(len(calibration.inputs), 'label')} by name, and {scores.source} "
            f"has {counted(len(scores.labels), 'column')} without names. Give the names with --names FILE, "
            "or in Python give each row as a dict."
        )
    return replace(scores, labels=calibration.inputs, named=True)


def for_listed_labels(calibration: Calibration, scores: Table) -> Calibration:
    """The calibration for just the labels that these top-k scores list, which may include unseen ones."""
    if calibration.has_every_score or scores.labels == calibration.labels:
        return calibration
    places = calibration.positions_of(scores.labels)
    if np.count_nonzero(entries_of(scores.values).from_labels(places < 0)) >= _MIN_UNSEEN_ENTRIES_FOR_NOTE:
        unseen = counted(np.count_nonzero(places < 0), "label")
        note(f"{unseen} of {scores.source} were not fitted, and take the shared curve.")
    return calibration.for_labels(scores.labels, places)


def _on_fitted_scale(calibration: Calibration, scores: Table, first_row: int) -> Table:
    values = scores.stored
    if not calibration.logits and values.size and checks.exceeds_unit_range(values):
        rule = "the calibrator was fitted on probabilities, from 0 to 1"
        checks.check_probabilities(scores, first_row, rule, if_logits="give it their sigmoid")
        if not first_row:
            checks.note_rounding(scores.source)
        return scores.with_stored(values.clip(0, 1))
    return scores
