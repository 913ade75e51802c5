"""The arguments `groups`, `by` and `sample_weight`: a value for each row, matched to the rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.frame_tables import (
    FrameTable,
    has_other_column,
    other_column,
    with_common_ids,
    with_group_columns,
)
from mlcc.data.frames import as_series, column_name_of, index_of, row_texts, texts_of
from mlcc.data.ids import match_ids
from mlcc.data.matching import ids_are_row_numbers
from mlcc.data.names import counted
from mlcc.data.score_set import UNKNOWN
from mlcc.data.slices import Slicing
from mlcc.data.table import Table, unnamed_labels
from mlcc.errors import InputError, did_you_mean, listed

RowValues = dict[str, NDArray[np.str_]]  # by keyword: text for each row, with "" for a missing value
_SAMPLE_CELLS = 20
_TRUTH_OF_CELL = {"0": 0, "0.0": 0, "False": 0, "1": 1, "1.0": 1, "True": 1, "": UNKNOWN}


def match_rows(
    scores: Table, truth: Table, align: Callable[[Table, Table], tuple[Table, Table]], **given: Any
) -> tuple[Table, Table, RowValues]:
    """The two tables as `align` matches them, and each of the `given` arguments in the order of their rows.

    Values that belong to one of the tables become a column of it first, so that they move with its rows.
    """
    tables = list(map(with_group_columns, with_common_ids(scores, truth)))
    given = {name: values for name, values in given.items() if values is not None and values is not False}
    for name, values in given.items():
        if found := _find_owner(values, name, *tables) or _find_owner_by_length(values, name, *tables):
            owner, cells = found
            tables = [
                replace(table, columns=table.columns | {f"{name}=": cells}) if table is owner else table
                for table in tables
            ]
    scores, truth = align(*tables)
    matched = {
        name: truth.columns.get(f"{name}=") or _aligned_to_rows(given[name], scores, name) for name in given
    }
    truth = replace(truth, columns={name: cells for name, cells in truth.columns.items() if name[-1:] != "="})
    return scores, truth, {name: np.array(cells) for name, cells in matched.items()}


def slices_of_rows(slicing: Slicing, columns: list[Any], table: Table) -> tuple[Slicing, NDArray[np.str_]]:
    """For scores without true labels, return the fitted slicing and each row's slice. See `slicing_of`."""
    cells = {
        name: other_column(table, values)
        if isinstance(values, str)
        else _aligned_to_rows(values, table, "by")
        for name, values in zip(slicing.columns, columns, strict=True)
    }
    slicing = slicing.fitted(cells)
    return slicing, slicing.names(cells)


def _find_owner(values: Any, name: str, scores: Table, truth: Table) -> tuple[Table, list[str]] | None:
    """The table whose rows the values follow, if that can be told, and the values in its order."""
    column = column_name_of(values)
    owners = [table for table in (scores, truth) if has_other_column(table, column)]
    if isinstance(values, str):
        if not owners:
            known = [
                name for table in (scores, truth) for name in getattr(table, "other_columns", table.columns)
            ]
            raise InputError(
                f"{name}={values!r} names no column of {scores.source} or of {truth.source}, apart from the "
                f"labels.{did_you_mean(values, known)} Name one, or give a value for each row."
            )
        return owners[0], other_column(owners[0], column)
    frames = [table for table in (scores, truth) if isinstance(table, FrameTable)]
    if not frames:
        return None
    cells = row_texts(values, name)
    for table in owners:  # the column itself, in any order, or that of a larger frame
        if Counter(own := other_column(table, column)) <= Counter(cells):
            return table, own
    index = _index_of(values)
    for table in frames:
        if _is_label(cells, table) or (index is None and _is_other_column(cells, table)):
            return table, cells
    if index is None:
        return next(((table, cells) for table in owners if len(table) == len(cells)), None)
    numbered = [table for table in frames if table.row_numbers and table.row_numbers != table.ids]
    if index.name is not None or index.dtype.kind not in "iu" or not numbered:
        return None
    # The frames are joined on an id column, but the series follows a frame's index. We prefer the frame that
    # has the series' column, and then one whose index is not the default 0, 1, 2, …
    table = min(
        numbered, key=lambda table: (table not in owners, ids_are_row_numbers(table.by_row_numbers()))
    )
    return table, _aligned_to_rows(values, table.by_row_numbers(), name)


def _find_owner_by_length(
    values: Any, name: str, scores: Table, truth: Table
) -> tuple[Table, list[str]] | None:
    """Where only some scored rows have true labels, the number of values tells whose rows they follow."""
    if scores.is_sparse or len(scores) <= len(truth) or _index_of(values) is not None:
        return None
    cells = row_texts(values, name)
    return next(((table, cells) for table in (scores, truth) if len(table) == len(cells)), None)


def _is_label(cells: list[str], table: Table) -> bool:
    """Whether this is one of the table's true labels, as for slices with and without it."""
    if len(cells) != len(table) or not set(cells) <= _TRUTH_OF_CELL.keys():
        return False
    truth = np.array([_TRUTH_OF_CELL[cell] for cell in cells])[:, None]
    return bool((np.nan_to_num(table.values, nan=UNKNOWN) == truth).all(axis=0).any())


def _is_other_column(cells: list[str], table: FrameTable) -> bool:
    """Whether this is one of the frame's columns that has lost its name, as through to_numpy()."""
    return any(
        texts_of(column.head(_SAMPLE_CELLS)) == cells[:_SAMPLE_CELLS] and texts_of(column) == cells
        for column in table.other_columns.values()
    )


def _index_of(values: Any) -> Any:
    series = as_series(values)
    return None if series is None else index_of(series)


def _aligned_to_rows(values: Any, rows: Table, name: str) -> list[str]:
    """The values in the order of `rows`. A pandas series goes by its index, and all else by position."""
    cells, index = row_texts(values, name), _index_of(values)
    if index is not None and rows.ids is not None:
        cells = _by_index(cells, index, rows, rows.ids, name)
    if len(cells) != len(rows):
        raise InputError(
            f"{name} has shape ({len(cells)},). Give one value for each of the {len(rows):,} rows."
        )
    return cells


def _by_index(cells: list[str], index: Any, rows: Table, ids: list[str], name: str) -> list[str]:
    keys = [str(key) for key in index]
    if keys == ids:
        return cells
    by_position = f"To match by position, pass {name}.to_numpy()."
    # A default index may be meant as ids, or may be left over from reset_index.
    has_default_index = index.name is None and keys == unnamed_labels(len(keys))
    if index.dtype.kind in "iu":  # the number 7 does not name 7.jpg, as the text "7" does
        matches = list(map({key: at for at, key in enumerate(keys)}.get, ids))
    else:
        matches = match_ids(ids, keys, rows.source, f"the index of {name}")
    missing = [key for key, match in zip(ids, matches, strict=True) if match is None]
    if not missing:
        positions, times = [match for match in matches if match is not None], Counter(keys)
        if repeated := [keys[at] for at in positions if times[keys[at]] > 1]:
            raise InputError(
                f"The index of {name} has {listed(repeated, 3)} more than once. Give each row one value. "
                + by_position
            )
        matched = [cells[at] for at in positions]
        may_be_positional = ids_are_row_numbers(rows) or (has_default_index and len(cells) == len(rows))
        if may_be_positional and matched != cells:
            raise InputError(
                f"The index of {name} differs from that of the rows, and one of them is only the default "
                f"0, 1, 2, …, which may say nothing. To match by index, pass {name}.loc[INDEX], with the "
                f"index of the rows. {by_position if len(cells) == len(rows) else ''}".rstrip()
            )
        return matched
    if len(keys) == len(ids) and (ids_are_row_numbers(rows) or has_default_index or len(missing) == len(ids)):
        note(f"{name} is matched by position, since its index does not name the rows.")
        return cells
    raise InputError(
        f"The index of {name} lacks {counted(len(missing), 'id')} of the {len(ids):,} rows: "
        f"{listed(missing, 3)}. Give it a value for each id. {by_position}"
    )
