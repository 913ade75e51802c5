"""Top-k scores and their true labels as Python objects, in and out."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlcc.data.arrays import table_of_matrix
from mlcc.data.checks import checked_labels, checked_scores
from mlcc.data.frame_sheets import read_frame
from mlcc.data.frame_tables import without_frame
from mlcc.data.frames import collected, first_row, frame_like
from mlcc.data.names import heads_label_names
from mlcc.data.numbered import with_names
from mlcc.data.objects import as_table
from mlcc.data.sparse import matrix
from mlcc.data.table import Table
from mlcc.data.tables.lists import pairs_of
from mlcc.data.tables.long import with_each_pair_once
from mlcc.errors import InputError

_SCORES, _TRUTH = "the scores", "the true labels"


def as_sparse_scores(
    obj: Any, names: list[str] | None = None, *, logits: bool = False, not_labels: Collection[Any] = ()
) -> Table:
    return checked_scores(_as_table(obj, names, _SCORES, not_labels).as_sparse(truth=False), logits=logits)


def as_sparse_labels(obj: Any, names: list[str] | None = None, not_labels: Collection[Any] = ()) -> Table:
    if obj is None:
        raise InputError("This needs the true labels too, and they are None.")
    return checked_labels(_as_table(obj, names, _TRUTH, not_labels)).as_sparse(truth=True)


def like_given(table: Table, given: Any, header: str) -> Any:
    """A sparse table in the form in which its scores came. `header` is for the values, in a long frame."""
    values = table.values
    if isinstance(given, Table):
        return table
    if _is_long_frame(given):
        rows = matrix.rows_of(values)
        names = table.id_parts or [table.id_column]
        texts = {
            name: np.array(cells, object)[rows] for name, cells in zip(names, table.id_cells(), strict=True)
        }
        texts["label"] = np.array(table.labels, object)[values.indices]
        return frame_like(
            given, {name: cells.tolist() for name, cells in texts.items()} | {header: values.data}
        )
    if _is_lists(given):
        labels, numbers = np.array(table.labels, object)[values.indices].tolist(), values.data.tolist()
        bounds = values.indptr.tolist()
        return [dict(zip(labels[row], numbers[row], strict=True)) for row in map(slice, bounds, bounds[1:])]
    return values


def _as_table(obj: Any, names: list[str] | None, source: str, not_labels: Collection[Any]) -> Table:
    """`names` are those of the columns of a matrix, or of labels that are given by number."""
    if isinstance(obj, Table):
        table = obj
    elif hasattr(obj, "tocsr"):
        table = table_of_matrix(obj, source, sparse=True)
    elif _is_long_frame(obj):
        table = read_frame(collected(obj), source, not_labels, truth=source == _TRUTH, sparse=True)
    elif _is_lists(obj) or (source == _TRUTH and _lists_numbers(obj)):
        table = _from_lists(obj, source)
    else:
        table = without_frame(as_table(obj, None, source, not_labels))
    if not len(table) or (source == _TRUTH and not table.labels):
        raise InputError(f"{source} are empty: they list no label.")
    if names is None or (table.named and not table.has_unordered_labels):
        return table
    if not table.named and len(names) != len(table.labels):
        raise InputError(
            f"{len(names):,} label names were given, but {source} have {len(table.labels):,} columns."
        )
    return with_names(table, names) if table.named else replace(table, labels=names, named=True)


def _is_long_frame(obj: Any) -> bool:
    """It has a column of label names, or else text where a frame of scores has only numbers."""
    cells = first_row(obj)
    has_text = any(isinstance(cell, str | list | dict | np.ndarray) for cell in list(cells.values())[:20])
    return has_text or sum(heads_label_names(str(header)) for header in cells) == 1


def _is_lists(obj: Any) -> bool:
    """Rows of names, of pairs or of objects, as opposed to rows of numbers."""
    if not isinstance(obj, list | tuple):
        return False
    row = next((row for row in obj if not isinstance(row, list | tuple) or len(row)), [""])
    return isinstance(row, Mapping | set) or (
        isinstance(row, list | tuple) and isinstance(row[0], str | Mapping | list | tuple)
    )


def _lists_numbers(obj: Any) -> bool:
    """Rows of the numbers of the true labels, as opposed to rows of 0 and 1."""
    if not (isinstance(obj, list | tuple) and all(isinstance(row, list | tuple | np.ndarray) for row in obj)):
        return False
    return len(set(map(len, obj))) > 1 or any(number > 1 for row in obj for number in row)


def _from_lists(rows: Any, source: str) -> Table:
    columns: dict[str, int] = {}
    labels, values, starts = [], [], [0]
    for at, row in enumerate(rows):
        try:
            if isinstance(row, str):
                raise TypeError
            has_values = source == _SCORES or isinstance(row, Mapping)
            pairs = pairs_of(row) if has_values else [(name, 1) for name in row]
            labels += [columns.setdefault(str(name), len(columns)) for name, _ in pairs]
            values += [float(value) for _, value in pairs]
            if source == _TRUTH and not all(isinstance(name, str | int | np.integer) for name, _ in pairs):
                raise TypeError
        except (TypeError, ValueError):
            like = "{'cat': 0.9}, [('cat', 0.9)] or [{'label': 'cat', 'score': 0.9}]"
            raise InputError(
                f"Row {at + 1:,} of {source} is {str(row)[:60]}. Give each row as "
                f"{like if source == _SCORES else 'a list of its labels'}."
            ) from None
        starts.append(len(labels))
    listed = matrix.from_indptr(np.array(starts), np.array(labels), np.array(values), len(columns))
    return with_each_pair_once(Table(None, list(columns), listed, source=source, has_unordered_labels=True))
