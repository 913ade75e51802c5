"""Scores from files and from Python objects, to be passed over in chunks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import note, silenced
from mlcc.data import checks
from mlcc.data.frame_tables import FrameTable, other_column, with_group_columns
from mlcc.data.objects import as_scores, label_names
from mlcc.data.options import ReadOptions
from mlcc.data.per_row import slices_of_rows
from mlcc.data.population import SLICE_NAMES, Scores, ids_of
from mlcc.data.questions import Questions
from mlcc.data.reading import iter_scores, read_scores
from mlcc.data.slices import Slicing, slicing_of
from mlcc.data.sources import open_source
from mlcc.data.sparse.objects import as_sparse_scores
from mlcc.data.table import Table
from mlcc.data.tables.infer import infer
from mlcc.errors import InputError
from mlcc.flags import switched_off


def scores_of_file(
    path: Path,
    options: ReadOptions,
    logits: bool,
    sparse: bool,
    *,
    by: Sequence[str] | None = None,
    questions: Questions | None = None,
) -> Scores:
    """Open a file of scores for streaming.

    `by` holds the values of --by. The columns of slices and groups that `questions` names are read too.
    """
    stored, group = (None, None) if questions is None else (questions.slicing, questions.group)
    slicing = Slicing.parse(by) or stored
    if slicing and stored and slicing.columns == stored.columns and not any(slicing.edges):
        slicing = stored
    scores = _streamed(path, options.keeping(slicing, group), logits, sparse)
    if slicing is not None and None in slicing.edges:
        cells: list[list[str]] = [[] for _ in slicing.columns]
        for _, chunk in scores.iter_chunks("Finding the slices"):
            for column, more in zip(cells, slicing.values_in(chunk), strict=True):
                column += more
        slicing = slicing.fitted(dict(zip(slicing.columns, cells, strict=True)))
    return replace(scores, slicing=slicing)


def _streamed(path: Path, options: ReadOptions, logits: bool, sparse: bool) -> Scores:
    """A column for each label streams. Top-k scores are held, at a few bytes for each listed pair."""
    if sparse:
        table = read_scores(path, replace(options, sparse=True), logits=logits)
        return _of_table(table, logits)
    is_first_pass = True

    def chunks() -> Iterator[Table]:
        nonlocal is_first_pass
        found = iter_scores(path, options, logits=logits)
        if is_first_pass:
            is_first_pass = False
            first = next(found)
            note(f"{path}: read as {first.read_as}.")
        else:
            with silenced():  # the first pass has given the notes
                first = next(found)
        yield _checked(first, logits)
        yield from (_checked(chunk, logits) for chunk in found)

    return Scores(chunks, logits)


def lists_pairs(path: Path, options: ReadOptions) -> bool:
    """Whether it has a row for each id and label, as a table of detections does."""
    with silenced(), suppress(InputError):
        source = open_source(path, options, truth=False)
        if isinstance(source, Table):
            return source.is_sparse
        return infer(source, replace(options, sparse=True), truth=False, logits=True).layout == "long"
    return False


def scores_of_object(
    given: Any,
    labels: Iterable[str] | None,
    logits: bool,
    sparse: bool,
    *,
    by: Any = None,
    questions: Questions | None = None,
    group: str | None = None,
) -> Scores:
    """As `scores_of_file`. `group` is a further column of a data frame to read."""
    stored, group = (None, group) if questions is None else (questions.slicing, group or questions.group)
    slicing, columns = slicing_of(by, stored)
    read = as_sparse_scores if sparse else as_scores
    table = read(given, label_names(labels), logits=logits, not_labels=[*columns, group])
    cells = with_group_columns(table).columns | ({group: other_column(table, group)} if group else {})
    if slicing is not None:
        slicing, names = slices_of_rows(slicing, columns, table)
        cells[SLICE_NAMES] = names.tolist()
    if isinstance(table, FrameTable):  # its other columns would not follow the rows into chunks
        table = replace(table, other_columns={})
    return replace(_of_table(replace(table, columns=cells), logits), slicing=slicing)


def without_rows(scores: Scores, ids: Set[str], group: str | None) -> tuple[Scores, int]:
    """Leave out these rows and all that share their `group`. Return the scores and the number left out."""
    if not ids:
        return scores, 0

    def groups_in(chunk: Table, first_row: int) -> list[str]:
        """A row with no group is one of its own."""
        keys = ids_of(chunk, first_row)
        cells = other_column(chunk, group) if group else [""] * len(chunk)
        return [f"in {cell}" if cell else f"only {key}" for key, cell in zip(keys, cells, strict=True)]

    left_out, sizes = set[str](), Counter[str]()
    for first_row, chunk in scores.iter_chunks("Finding the rows to leave out"):
        groups = groups_in(chunk, first_row)
        left_out.update(
            name for name, key in zip(groups, ids_of(chunk, first_row), strict=True) if key in ids
        )
        sizes.update(groups)
    if left_out == sizes.keys():
        way_on = f" To leave out only the rows themselves, pass {switched_off('--group')}." if group else ""
        raise InputError(
            f"The model has learned from every {group or 'row'} of {chunk.source}, so none is left to "
            f"check it. Score some new rows.{way_on}"
        )

    def chunks() -> Iterator[Table]:
        first_row = 0
        for chunk in scores.chunks():
            kept = np.flatnonzero([name not in left_out for name in groups_in(chunk, first_row)])
            if len(kept):
                yield replace(chunk, ids=ids_of(chunk, first_row)).take(kept)
            first_row += len(chunk)

    return replace(scores, chunks=chunks), sum(sizes[name] for name in left_out)


def _of_table(table: Table, logits: bool) -> Scores:
    return Scores.of_table(_checked(table, logits), logits)


def _checked(table: Table, logits: bool) -> Table:
    checks.check_gaps(table, logits)
    return table if logits else table.with_stored(table.stored.clip(0, 1))
