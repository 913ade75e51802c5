"""What true labels and scores may hold, whatever they were read from."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.names import counted
from mlcc.data.table import Table
from mlcc.errors import InputError

_TOO_MANY_FOR_CHANCE = 10  # positives, with no negative among the known labels


def checked_labels(table: Table) -> Table:
    """The table with float32 values of 0, 1 and NaN."""
    values = table.values
    stray = (values != 0) & (values != 1) & ~np.isnan(values)
    if stray.any():
        other = stray & (values != -1)
        if other.any():
            raise InputError(f"{_first_cell(table, other)}, but a true label is 0, 1, or empty for unknown.")
        if (values == 0).any():
            raise InputError(
                f"{_first_cell(table, stray)}, and there are 0s too. Data sets differ in what the two mean: "
                "pass --unknown -1 if -1 is unknown and 0 is absent, or --unknown 0 if 0 is unknown and -1 "
                "is absent. In Python, put NaN where a label is unknown."
            )
        note(f"{table.source}: -1 is read as absent.")
        values = np.where(stray, 0, values)
    return replace(table, values=values.astype(np.float32, copy=False))


def checked_scores(table: Table, *, logits: bool, first_row: int = 0) -> Table:
    values = table.values
    low, high = values.min(), values.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError(
            f"{_first_cell(table, ~np.isfinite(values), first_row)}, but every score must be a finite "
            "number. Score that row again or leave it out, or --ignore the column if it is not a label."
        )
    if not logits and (low < 0 or high > 1):
        raise InputError(
            f"{_first_cell(table, (values < 0) | (values > 1), first_row)}, but a probability lies between "
            "0 and 1. If the scores are logits, pass --logits (logits=True in Python). If the column is "
            "not a label, --ignore it."
        )
    return table


def check_has_negatives(truth: Table) -> None:
    """A sheet of ticks and blanks reads as all true or unknown, against which any model looks perfect."""
    values = truth.values
    if not (values == 0).any() and np.isnan(values).any() and (values == 1).sum() >= _TOO_MANY_FOR_CHANCE:
        raise InputError(
            f"No label is marked as absent in {truth.source}: an empty cell means unknown, so every score "
            "would seem too low. Write 0 where a label is absent."
        )


def without_repeats(table: Table) -> Table:
    """One row per id. A repeat must equal the first, so that dropping it loses nothing."""
    if table.ids is None or len(set(table.ids)) == len(table):
        return table
    first_rows: dict[str, int] = {}
    for row, key in enumerate(table.ids):
        first = first_rows.setdefault(key, row)
        if first != row and not np.array_equal(table.values[first], table.values[row], equal_nan=True):
            raise InputError(
                f"{table.source}: id {key!r} is given twice with different values (rows {first + 1:,} and "
                f"{row + 1:,} of the data). Keep one of them, or if {table.id_column!r} does not name the "
                "rows, pass --id COLUMN or --ignore it."
            )
    note(f"{table.source}: dropped {counted(len(table) - len(first_rows), 'row')} that repeated another.")
    return table.take(np.fromiter(first_rows.values(), np.intp))


def _first_cell(table: Table, where: NDArray[np.bool_], first_row: int = 0) -> str:
    row, column = divmod(int(where.argmax()), where.shape[1])
    value = table.values[row, column]
    shown = "empty or NaN" if np.isnan(value) else str(value).removesuffix(".0")
    return f"{table.source}: {table.row_name(row, first_row)}, column {table.labels[column]!r} is {shown}"
