"""Paths in, checked tables out."""

import io
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note
from mlcc.data import limits
from mlcc.data.checks import checked_labels, checked_scores, without_repeats
from mlcc.data.layouts import read_ids as ids_of_sheet
from mlcc.data.layouts import read_sheet
from mlcc.data.layouts.roles import Request
from mlcc.data.matching import align, rows_match_by_id
from mlcc.data.names import folded
from mlcc.data.sources import open_source
from mlcc.data.table import ReadOptions, Table
from mlcc.errors import InputError, did_you_mean, listed

DEFAULTS = ReadOptions()


def read_labels(path: str | Path, options: ReadOptions = DEFAULTS) -> Table:
    """True labels, as 0, 1 and NaN, from a table or an annotation file or folder."""
    table = without_repeats(checked_labels(_joined(_chunks(path, Request(options, truth=True)))))
    if not table.only_present and np.isnan(table.values).any() and not (table.values == 0).any():
        note(f"{table.source} marks no label as absent. An empty cell means unknown: write 0 for absent.")
    return table


def read_scores(path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False) -> Table:
    table = without_repeats(_joined(iter_scores(path, options, logits=logits)))
    if logits and table.values.min() >= 0 and table.values.max() <= 1:
        note(f"Warning: {path} is read as logits, although every score lies between 0 and 1.")
    return table


def iter_scores(
    path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False
) -> Iterator[Table]:
    """Scores in chunks. Ids are not remembered from one chunk to the next, so they may repeat."""
    first_row = 0
    for chunk in _chunks(path, Request(options, truth=False, logits=logits)):
        yield checked_scores(chunk, logits=logits, first_row=first_row)
        first_row += len(chunk)


def read_pair(
    scores_path: str | Path, truth_path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False
) -> tuple[Table, Table]:
    """The scores, and the truth in their order. Both have the label names and ids that either file gave."""
    try:
        scores = read_scores(scores_path, options, logits=logits)
        truth = read_labels(truth_path, replace(options, expected=tuple(scores.labels)))
    except InputError:
        if _are_swapped(scores_path, truth_path, options):
            raise InputError(
                f"The two files look swapped: {scores_path} holds true labels, and {truth_path} holds "
                "scores. Give the scores first."
            ) from None
        raise
    check_options(options, scores, truth)
    by_id, by_name = rows_match_by_id(scores, truth), scores.named and truth.named
    truth = align(scores, truth)
    if not by_id:
        note("Rows are matched by position, since the two files do not both have ids.")
    if not by_name:
        note("Labels are matched by position, since the two files do not both name them.")
    if scores.ids is None:
        scores = replace(scores, ids=truth.ids, id_column=truth.id_column)
    if truth.ids is None:
        truth = replace(truth, ids=scores.ids, id_column=scores.id_column)
    return replace(scores, labels=truth.labels, named=scores.named or truth.named), truth


def read_ids(path: str | Path, options: ReadOptions = DEFAULTS) -> list[str]:
    """The ids of a table or of annotations, whatever else it holds."""
    request = Request(options, truth=True)
    source = open_source(Path(path), request)
    ids = _with_options(source, options).ids if isinstance(source, Table) else ids_of_sheet(source, request)
    if not ids:
        raise InputError(f"{path} names no images.")
    return ids


def check_options(options: ReadOptions, *tables: Table) -> None:
    """Refuse a column that the options name and none of the tables had."""
    names = [name for table in tables for name in (table.id_column, *table.ignored, *table.columns)]
    had = set(map(folded, names))
    for name in filter(None, (options.id, *options.ignore, *options.keep)):
        if folded(name) not in had:
            choices = [*names, *(label for table in tables for label in table.labels)]
            raise InputError(
                f"There is no column {name!r} in {' or '.join(table.source for table in tables)}."
                + (did_you_mean(name, choices) or f" There are {listed(dict.fromkeys(choices), 8)}.")
            )


def _are_swapped(scores_path: str | Path, truth_path: str | Path, options: ReadOptions) -> bool:
    try:
        with redirect_stderr(io.StringIO()):
            values = next(iter_scores(truth_path, options, logits=True)).values
            if 2 * np.count_nonzero(values != values.round()) < values.size:
                return False
            read_labels(scores_path, options)
    except InputError:
        return False
    return True


def _chunks(path: str | Path, request: Request) -> Iterator[Table]:
    source = open_source(Path(path), request)
    for table in [source] if isinstance(source, Table) else read_sheet(source, request):
        table = _with_options(table, request.options)
        if 0 in table.values.shape:
            raise InputError(f"{table.source} has no {'labels' if len(table) else 'rows of data'}.")
        yield table


def _with_options(table: Table, options: ReadOptions) -> Table:
    """Apply the options to what is no column of a sheet: a listed label, or the ids inside annotations."""
    if options.id is not None and options.id in table.columns:
        table = replace(table, ids=table.columns[options.id], id_column=options.id)
    unwanted = {folded(name): name for name in options.ignore if name not in table.ignored}
    if not unwanted:
        return table
    keys = [folded(label) for label in table.labels]
    kept = [column for column, key in enumerate(keys) if key not in unwanted]
    return replace(
        table,
        labels=[table.labels[column] for column in kept],
        values=table.values if len(kept) == len(keys) else table.values.take(kept, axis=1),
        ignored=(*table.ignored, *(unwanted[key] for key in keys if key in unwanted)),
    )


def _joined(chunks: Iterable[Table]) -> Table:
    """The first chunk, grown by the others."""
    chunks = iter(chunks)
    table = next(chunks)
    values = np.require(table.values, requirements=["C", "O", "W"])
    for chunk in chunks:
        rows = len(values)
        limits.check_shape(table.source, rows + len(chunk), len(table.labels))
        # Growing in place never holds the values twice, as concatenating would.
        values.resize((rows + len(chunk), len(table.labels)), refcheck=False)
        values[rows:] = chunk.values
        if table.ids is not None:
            table.ids.extend(chunk.ids or [])
        for name, cells in table.columns.items():
            cells.extend(chunk.columns[name])
    return replace(table, values=values)
