"""New scores meet a fitted calibrator, as one table or as a file in chunks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.prevalence import check_not_contradicted
from mlcc.calibration.scales import Floats
from mlcc.calibration.score_checks import check_scores_suit, remember_output
from mlcc.calibration.thresholds.cuts import describe_always_yes
from mlcc.console import note, warn
from mlcc.data import Table, checks
from mlcc.data.entries import entries_of
from mlcc.data.frames import column_names
from mlcc.data.matching import select_labels
from mlcc.data.names import counted
from mlcc.data.objects import as_scores
from mlcc.data.options import ReadOptions
from mlcc.data.reading import check_options, iter_scores, read_scores
from mlcc.data.sparse.matching import per_file
from mlcc.data.sparse.objects import as_sparse_scores
from mlcc.errors import InputError, listed

_ENTRIES_BETWEEN_NOTES = 20_000_000
_MOSTLY_UNSEEN = 0.8  # of the entries
_ENOUGH_TO_SUSPECT = 50


class Applier:
    """Turns chunk after chunk of one source's scores into probabilities or decisions.

    `check` refuses scores that do not suit the calibrator, or that contradict the `prevalence`.
    """

    def __init__(
        self, fitted: Calibration, prevalence: Floats | None, *, decisions: bool, check: bool
    ) -> None:
        self._fitted, self._prevalence, self._decisions, self._check = fitted, prevalence, decisions, check
        self._shifted = fitted if prevalence is None else fitted.shifted(prevalence)
        self.calibration = self._shifted  # for the labels of the latest chunk
        self._rows, self._summed_probabilities = 0, np.zeros(len(fitted.labels))

    def __call__(self, chunk: Table) -> Table:
        scores = as_fitted(self._fitted, chunk, self._rows)
        if self._check and not self._rows:
            check_scores_suit(self._fitted, scores)
        self._rows += len(scores)
        self.calibration = for_listed_labels(self._shifted, scores)
        entries = entries_of(scores.values)
        if self._decisions:
            values = self.calibration.decisions(scores.values)
        else:
            values = self.calibration.probabilities(scores.values)
            remember_output(self._fitted, entries.values, values)
        if self._prevalence is not None:
            p = self.calibration.probabilities(scores.values) if self._decisions else values
            self._summed_probabilities += p.sum(axis=0)
        return replace(scores, values=entries.with_values(values))

    def finish(self) -> None:
        if self._check and self._prevalence is not None:
            means = self._summed_probabilities / self._rows
            check_not_contradicted(self._prevalence, means, self._rows, self._fitted.labels)


def apply_to_file(
    fitted: Calibration,
    path: Path,
    options: ReadOptions,
    *,
    decisions: bool,
    prevalence: Floats | None = None,
    check: bool = True,
) -> Iterator[Table]:
    """Top-k scores come as one chunk."""
    applier = Applier(fitted, prevalence, decisions=decisions, check=check)
    yield from map(applier, _chunks(fitted, path, options))
    applier.finish()
    if decisions and (missing := applier.calibration.no_threshold):
        note(f"Decisions are left empty for {listed(missing)}: the calibrator has no threshold there.")
    if decisions and (always := applier.calibration.always_yes()):
        warn(describe_always_yes(listed(always)))


def table_of_object(calibration: Calibration, scores: Any) -> Table:
    """Any finite number passes as a logit here. `as_fitted` checks the range, in the columns that count."""
    if calibration.sparse:
        return as_sparse_scores(scores, logits=True)
    others = set(map(str, column_names(scores))) - set(calibration.inputs) if calibration.named else ()
    return as_scores(scores, logits=True, not_labels=others)


def checked_scores(calibration: Calibration, scores: Any) -> Floats:
    """From an array, a data frame or their like."""
    return as_fitted(calibration, table_of_object(calibration, scores)).values


def as_fitted(calibration: Calibration, scores: Table, first_row: int = 0) -> Table:
    """Checked, and then chosen, gathered and passed up the hierarchy as the fitted scores were."""
    checks.check_gaps(scores, calibration.logits)
    with_its_labels = with_fitted_names if calibration.sparse else calibrated_columns
    scores = _on_fitted_scale(calibration, with_its_labels(calibration, scores), first_row)
    if calibration.per_file:
        scores = per_file(scores)
    return scores if calibration.hierarchy is None else calibration.hierarchy.passed_up(scores)


def calibrated_columns(calibration: Calibration, scores: Table, labels: list[str] | None = None) -> Table:
    """The columns that were fitted, in their order: by name where both have names, else by position."""
    labels = labels or calibration.inputs
    if scores.named and (calibration.named or set(labels) <= set(scores.labels)):
        return select_labels(scores, labels)
    if len(scores.labels) != len(labels):
        raise InputError(
            f"The calibrator was fitted on {len(labels):,} labels, but there are "
            f"{len(scores.labels):,} in {scores.source}. With no names to match, give a row per sample, and "
            "the same columns in the same order."
        )
    return replace(scores, labels=labels) if calibration.named else scores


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
    """Top-k scores may list any labels. If nearly all are new, they are spelt differently."""
    if not calibration.sparse or scores.labels == calibration.labels:
        return calibration
    places = calibration.places_of(scores.labels)
    unseen = np.count_nonzero((places < 0)[scores.values.indices])
    names = [scores.labels[label] for label in np.flatnonzero(places < 0)]
    if unseen > _MOSTLY_UNSEEN * scores.values.nnz and unseen >= _ENOUGH_TO_SUSPECT:
        warn(
            f"the calibrator was not fitted on most labels of {scores.source}, such as {listed(names, 2)}. "
            f"Its own are {listed(calibration.labels, 2)}. Check that they are written alike."
        )
    elif unseen >= _ENOUGH_TO_SUSPECT:
        note(f"{counted(len(names), 'label')} of {scores.source} were not fitted, and take the shared curve.")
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


def _chunks(calibration: Calibration, path: Path, options: ReadOptions) -> Iterator[Table]:
    """Any finite number passes as a logit here. `as_fitted` checks the range, in the columns that count."""
    if calibration.sparse:
        scores = read_scores(path, replace(options, sparse=True), logits=True)
        check_options(options, scores)
        yield scores
        return
    done, next_note = 0, _ENTRIES_BETWEEN_NOTES
    for chunk in iter_scores(path, options, logits=True):
        if not done:
            check_options(options, chunk)
            _note_columns(calibration, chunk)
        yield chunk
        done += len(chunk)
        if done * len(calibration.labels) >= next_note:  # a stream has no total for a progress bar
            note(f"Applying: {done:,} rows so far")
            next_note += _ENTRIES_BETWEEN_NOTES


def _note_columns(calibration: Calibration, chunk: Table) -> None:
    used = calibrated_columns(calibration, chunk).labels
    if len(used) < len(chunk.labels):
        others = sorted(set(chunk.labels) - set(used))
        note(f"{chunk.source}: left out {listed(others)}, which the calibrator was not fitted on.")
    elif chunk.named != calibration.named and set(chunk.labels) != set(calibration.inputs):
        note("Labels are matched by position, since the calibrator and the scores do not both name them.")
