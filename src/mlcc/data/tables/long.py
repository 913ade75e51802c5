"""From entries, each an id with a label and perhaps a value, to a row per id."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlcc.data import limits
from mlcc.data.checks import SPARSE_FLAG
from mlcc.data.sparse.matrix import from_pairs, max_of_duplicates, rows_of
from mlcc.data.table import Table
from mlcc.errors import InputError


def unlisted_value(values: NDArray[np.floating] | None) -> float:
    """A file that marks some pairs as absent leaves the rest unknown. With only 1s, the rest are absent."""
    return 0.0 if values is None or (values == 1).all() else np.nan


def from_entries(
    entries: Table,
    labels: list[str],
    label_of_entry: NDArray[np.integer],
    values: NDArray[np.floating] | None,
    *,
    truth: bool = True,
    unlisted: float | None = None,
    rows: NDArray[np.integer] | None = None,
    sparse: bool = False,
) -> Table:
    """Pivot entries into a table with a row per id. Label -1 marks an entry that only says its id exists.

    Either `entries` has a row for each entry, so that its ids repeat, or `rows` gives each entry's row in it.
    """
    table, rows = by_id(entries) if rows is None else (entries, rows)
    given = slice(None) if label_of_entry.min(initial=0) >= 0 else label_of_entry >= 0
    rows, columns = rows[given], label_of_entry[given]
    values = np.ones(len(rows), np.float32) if values is None else values[given]
    unlisted = unlisted_value(values) if unlisted is None else unlisted
    if sparse:
        listed = from_pairs(rows, columns, values, (len(table), len(labels)))
        partly_labelled_rows = np.ones(len(table), bool) if truth and np.isnan(unlisted) else None
        table = replace(
            table,
            labels=labels,
            values=listed,
            has_unordered_labels=True,
            partly_labelled_rows=partly_labelled_rows,
        )
        return with_each_pair_once(table)
    if not truth:
        _check_every_pair(table, labels, rows, columns)
    limits.check_shape(table.source, len(table), len(labels))
    grid = np.full((len(table), len(labels)), unlisted, values.dtype)
    grid[rows, columns] = values
    kept = grid[rows, columns]
    if (clash := (kept != values) & ~(np.isnan(kept) & np.isnan(values))).any():
        at = clash.argmax()
        raise _conflict_error(table, rows[at], labels[columns[at]], values[at], kept[at])
    omits_unused_labels = truth and unlisted == 0 and bool((values == 1).all())
    return replace(table, labels=labels, values=grid, omits_unused_labels=omits_unused_labels)


def by_id(entries: Table) -> tuple[Table, NDArray[np.int32]]:
    """The first row of each id, and for each entry the number of its id."""
    row_of_id: dict[str, int] = {}
    rows = np.array([row_of_id.setdefault(key, len(row_of_id)) for key in entries.ids or []], np.int32)
    if len(row_of_id) == len(rows):
        return entries, rows
    return entries.take(np.unique(rows, return_index=True)[1]), rows


def with_each_pair_once(table: Table) -> Table:
    """A sparse table without its repeats. They must agree, so that dropping them loses nothing."""
    given = table.values
    values, superseded = max_of_duplicates(given)
    for at in superseded[:1]:
        row, label = int(rows_of(given)[at]), given.indices[at]
        raise _conflict_error(table, row, table.labels[label], given.data[at], values[row, label])
    return replace(table, values=values)


def _conflict_error(table: Table, row: int, label: str, one: float, other: float) -> InputError:
    return InputError(
        f"{table.source}: {table.row_name(row)} has label {label!r} twice, with different values ({one:g} "
        f"and {other:g}). Keep one, or if several columns name a row together, give each with --id."
    )


def _check_every_pair(
    table: Table, labels: list[str], rows: NDArray[np.integer], columns: NDArray[np.integer]
) -> None:
    pairs = np.unique(rows.astype(np.int64) * len(labels) + columns)
    total = len(table) * len(labels)
    if len(pairs) < total:
        row, label = divmod(int(np.count_nonzero(pairs == np.arange(len(pairs)))), len(labels))
        raise InputError(
            f"{table.source} is a list of detections or of top labels: {total - len(pairs):,} of its "
            f"{total:,} pairs of id and label have no score, such as {table.row_name(row)} with "
            f"{labels[label]!r}. If those were scored below the listed ones, pass {SPARSE_FLAG}. "
            "Zeros in the gaps would give wrong figures."
        )
