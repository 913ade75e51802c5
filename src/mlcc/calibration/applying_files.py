"""Apply a fitted calibrator to a file of new scores, in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.applying import Applier, calibrated_positions
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.cuts import describe_always_yes
from mlcc.console import note, silenced, warn
from mlcc.data import Table
from mlcc.data.array_types import Floats
from mlcc.data.entries import entries_of
from mlcc.data.ids import match_ids
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.questions import Questions
from mlcc.data.reading import check_options, iter_scores, read_scores, read_without_labels
from mlcc.data.slices import Slicing
from mlcc.data.sparse import matrix
from mlcc.errors import InputError, listed, quoted

_ENTRIES_BETWEEN_NOTES = 20_000_000


@dataclass(frozen=True)
class Request:
    """What `mlcc apply` is asked for."""

    decisions: bool = False
    accepted: bool = False  # only the entries that get a yes, with their probabilities
    keep_columns: bool = False
    slices: Path | None = None  # a table that says each row's slice, where the scores do not
    answers: Questions | None = None  # which fill in the empty decisions
    prevalence: Floats | None = None
    check: bool = True


class AppliedFile:
    """Iterating gives the output's chunks. After that, `referred` has the entries with no decision."""

    def __init__(
        self, fitted: Calibration, path: Path, options: ReadOptions, request: Request, *, refer: bool = False
    ) -> None:
        self._fitted, self._path, self._options, self._request = fitted, path, options, request
        self._refer = refer
        self._applier = Applier(fitted, request.prevalence, check=request.check)
        self._answers = {} if request.answers is None else _answers_by_id(request.answers)
        self.referred: dict[str, list[str]] = {"id": [], "label": [], "answer": []}
        self.rows = self.empty = self.rows_with_empty = self.entries = 0

    def __iter__(self) -> Iterator[Table]:
        applier, request = self._applier, self._request
        slicing = self._fitted.slicing if request.decisions else None
        slices_of = _slice_reader(request.slices, slicing, self._options) if slicing else lambda _: None
        for chunk in self._chunks():
            scores = applier.prepare(chunk)
            entries = entries_of(scores.values)
            if request.decisions:
                values = self._with_answers(scores, applier.decisions(scores, slices_of(scores)))
            else:
                values = applier.probabilities(scores)
            if request.accepted:
                output = _select_entries(scores, applier.probabilities(scores), values == 1)
            else:
                output = replace(scores, values=entries.with_values(values))
            self.rows += len(scores)
            yield output
        applier.finish()
        if self._answers:
            raise InputError(
                f"There are answers about {listed(self._answers, 3)}, and {self._path} has no such row. "
                "Give --answers the questions that were written for these scores."
            )
        if request.decisions and (always := applier.calibration.always_yes()):
            warn(describe_always_yes(listed(always)))

    def about_empty_decisions(self) -> str:
        if not self.empty:
            return ""
        missing = self._applier.calibration.no_threshold
        return (
            f"Left for a person to decide: {self.empty:,} of {self.entries:,} entries, in "
            f"{self.rows_with_empty:,} of {counted(self.rows, 'row')}."
            + (f" There is no threshold for {listed(missing, 3)}." if missing else "")
        )

    def _with_answers(self, scores: Table, decisions: Floats) -> Floats:
        """Fill in empty decisions from the answers. Count those that stay empty, and keep them if asked."""
        entries, empty = entries_of(scores.values), np.isnan(decisions)
        if self._refer or self._request.answers is not None:
            ids = scores.ids or [str(self.rows + row) for row in range(len(scores))]
            pairs = [
                (ids[row], scores.labels[label]) for row, label in zip(*entries.locate(empty), strict=True)
            ]
            answered = {key: self._answers.pop(key) for key in ids if key in self._answers}
            decisions[empty] = filled = [answered.get(key, {}).get(label, np.nan) for key, label in pairs]
            for (key, label), answer in zip(pairs, filled, strict=True):
                if self._refer and np.isnan(answer):
                    self.referred["id"].append(key)
                    self.referred["label"].append(label)
                    self.referred["answer"].append("")
            empty = np.isnan(decisions)
        self.entries += empty.size
        self.empty += int(empty.sum())
        self.rows_with_empty += int(np.count_nonzero(entries.sum_by_row(empty)))
        return decisions

    def _chunks(self) -> Iterator[Table]:
        """The scores are read as logits, so that any finite number passes. `as_fitted` checks their range."""
        fitted = self._fitted
        options = replace(self._options, sparse=fitted.sparse, keep=self._columns_to_keep())
        if not fitted.has_every_score:  # top-k scores are read in one piece
            scores = read_scores(self._path, options, logits=True)
            check_options(self._options, scores)
            yield scores
            return
        next_note = _ENTRIES_BETWEEN_NOTES
        for chunk in iter_scores(self._path, options, logits=True):
            if not self.rows:
                check_options(self._options, chunk)
                _note_columns(fitted, chunk)
            yield chunk
            if self.rows * len(fitted.labels) >= next_note:  # a stream has no total for a progress bar
                note(f"Applying: {self.rows:,} rows so far")
                next_note += _ENTRIES_BETWEEN_NOTES

    def _columns_to_keep(self) -> tuple[str, ...]:
        """A column of numbers would otherwise be read as the scores of a label that was not fitted."""
        fitted = self._fitted
        options = self._options.keeping(fitted.slicing)
        if not (self._request.keep_columns and fitted.has_every_score):
            return options.keep
        with silenced():
            first = next(iter_scores(self._path, options, logits=True))
            return (*options.keep, *_other_labels(fitted, first))


def _select_entries(scores: Table, values: Floats, which: NDArray[np.bool_]) -> Table:
    pairs = entries_of(scores.values).locate(which)
    return replace(scores, values=matrix.from_pairs(*pairs, values[which], scores.values.shape))


def _answers_by_id(questions: Questions) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {}
    for (key, label), answer in zip(questions.pairs, questions.answers()[1].tolist(), strict=True):
        found.setdefault(key, {})[label] = answer
    return found


def _slice_reader(path: Path | None, slicing: Slicing, options: ReadOptions) -> Callable[[Table], NDArray]:
    """A function that gives the slice of each row of a chunk, from its own columns or the table at `path`."""

    def of_own_columns(scores: Table) -> NDArray:
        if missing := [name for name in slicing.columns if name not in (*scores.columns, scores.id_column)]:
            raise InputError(
                f"The thresholds differ by {listed(missing)}, and {scores.source} has no such column. Add "
                "it there, or give a table with the ids and that column as --slices TABLE."
            )
        return slicing.names(scores)

    if path is None:
        return of_own_columns
    table = read_without_labels(path, ReadOptions(id=options.id, encoding=options.encoding).keeping(slicing))
    names, keys = slicing.names(table), table.ids or []
    row_of = {key: row for row, key in enumerate(keys)}

    def of_table(scores: Table) -> NDArray:
        if not (keys and scores.ids):
            raise InputError(f"{path} and {scores.source} meet by their ids. Name that column with --id.")
        rows = list(map(row_of.get, scores.ids))
        if None in rows:
            rows = match_ids(scores.ids, keys, scores.source, str(path))
        if None in rows:
            raise InputError(f"{path} has no row for {quoted(scores.ids[rows.index(None)])}. Add its slice.")
        return names[np.array(rows)]

    return of_table


def _other_labels(calibration: Calibration, chunk: Table) -> list[str]:
    """The columns of numbers that the calibrator does not read."""
    used = set(calibrated_positions(calibration, chunk)[0].tolist())
    return [label for column, label in enumerate(chunk.labels) if column not in used]


def _note_columns(calibration: Calibration, chunk: Table) -> None:
    if others := _other_labels(calibration, chunk):
        note(f"{chunk.source}: left out {listed(others)}, which the calibrator was not fitted on.")
    elif chunk.named != calibration.named and set(chunk.labels) != set(calibration.inputs):
        note("Labels are matched by position, since the calibrator and the scores do not both name them.")
