"""New scores meet a fitted calibrator, as one table or as a file in chunks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import note, warn
from mlcc.data import ReadOptions, Table, as_scores, check_options, checks, iter_scores, select_labels
from mlcc.data.frames import column_names
from mlcc.errors import InputError, listed
from mlcc.posthoc.fitting import Calibration
from mlcc.posthoc.prevalence import check_not_contradicted
from mlcc.posthoc.scales import Floats
from mlcc.posthoc.score_checks import check_scores_suit
from mlcc.posthoc.thresholds import describe_always_yes

_ENTRIES_BETWEEN_NOTES = 20_000_000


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


def checked_chunks(calibration: Calibration, chunks: Iterable[Table]) -> Iterator[Table]:
    """The calibrator's columns of each chunk, checked and passed up along its hierarchy."""
    first_row = 0
    for chunk in chunks:
        checks.check_gaps(chunk, calibration.logits)
        scores = on_fitted_scale(calibration, calibrated_columns(calibration, chunk), first_row)
        first_row += len(scores)
        yield scores if calibration.hierarchy is None else calibration.hierarchy.passed_up(scores)


def on_fitted_scale(calibration: Calibration, scores: Table, first_row: int = 0) -> Table:
    values = scores.stored
    if not calibration.logits and values.size and checks.exceeds_unit_range(values):
        rule = "the calibrator was fitted on probabilities, from 0 to 1"
        checks.check_probabilities(scores, first_row, rule, if_logits="give it their sigmoid")
        if not first_row:
            checks.note_rounding(scores.source)
        return scores.with_stored(values.clip(0, 1))
    return scores


def checked_scores(calibration: Calibration, scores: Any, *, check: bool = False) -> Floats:
    """From an array, a data frame or their like. `check` refuses scores that do not suit the calibrator."""
    others = set(map(str, column_names(scores))) - set(calibration.inputs) if calibration.named else ()
    # Any finite number passes as a logit. The range is checked next, in the columns that count.
    table = next(checked_chunks(calibration, [as_scores(scores, logits=True, not_labels=others)]))
    if check:
        check_scores_suit(calibration, table)
    return table.values


def apply_to_file(
    fitted: Calibration,
    path: Path,
    options: ReadOptions,
    *,
    decisions: bool,
    prevalence: Floats | None = None,
    check: bool = True,
) -> Iterator[Table]:
    calibration = fitted if prevalence is None else fitted.shifted(prevalence)
    convert = calibration.decisions if decisions else calibration.probabilities
    rows, sums = 0, np.zeros(len(fitted.labels))
    for scores in checked_chunks(calibration, _chunks(calibration, path, options)):
        if check and not rows:
            check_scores_suit(fitted, scores)
        values = convert(scores.values)
        rows += len(values)
        if prevalence is not None:
            sums += (calibration.probabilities(scores.values) if decisions else values).sum(axis=0)
        yield replace(scores, values=values)
    if check and prevalence is not None:
        check_not_contradicted(prevalence, sums / rows, rows, fitted.labels)
    if decisions and (missing := calibration.no_threshold):
        note(f"Decisions are left empty for {listed(missing)}: the calibrator has no threshold there.")
    if decisions and (always := calibration.always_yes()):
        warn(describe_always_yes(listed(always)))


def _chunks(calibration: Calibration, path: Path, options: ReadOptions) -> Iterator[Table]:
    done, next_note = 0, _ENTRIES_BETWEEN_NOTES
    # Any finite number passes as a logit. The range is checked later, in the columns that count.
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
