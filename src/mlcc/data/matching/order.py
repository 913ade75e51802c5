"""Decide whether rows are joined by id or by position, and check that their positions can be trusted."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.names import heads_row_numbers
from mlcc.data.table import ROW_NUMBERS, Table, unnamed_labels
from mlcc.errors import InputError
from mlcc.flags import typed

# The "gain" is how much the correlation of scores and true labels rises when the rows are matched by their
# numbers instead of by position. A clear gain reorders the rows, and a doubtful one stops.
_CLEAR_GAIN_IN_ERRORS, _DOUBTFUL_GAIN_IN_ERRORS = 4, 2  # in standard errors
# A smaller gain than the first changes no verdict. A larger one than the second stops even on very few rows.
_DOUBTFUL_GAIN_RANGE = 0.1, 0.3


def rows_match_by_id(scores: Table, truth: Table) -> bool:
    """Whether to join on the ids. A default index 0, 1, 2, … beside real ids may mean nothing."""
    if scores.ids is None or truth.ids is None:
        return False
    if ids_are_row_numbers(scores) == ids_are_row_numbers(truth):
        return True
    numbered, other = (scores, truth) if ids_are_row_numbers(scores) else (truth, scores)
    if scores.ids == truth.ids or len(scores) != len(truth):
        return set(scores.ids) <= set(truth.ids)
    if set(scores.ids) == set(truth.ids):
        raise InputError(
            f"The rows of {numbered.source} are numbered 0, 1, 2, …, and those of {other.source} have the "
            "same numbers in another order, so they could match by number or by position. For numbers, sort "
            "both by them or call both columns 'id'. For position, drop the numbers: pass arrays in Python."
        )
    return False


def ids_are_row_numbers(table: Table) -> bool:
    """Whether the ids are just 0, 1, 2, …, as in a data frame's default index."""
    return table.id_column == ROW_NUMBERS and table.ids == unnamed_labels(len(table))


def check_same_order(scores: Table, truth: Table) -> None:
    """Refuse to match by position where a column of both tables shows their rows in different orders."""
    score_columns, truth_columns = _columns_with_ids(scores), _columns_with_ids(truth)
    start = f"{scores.source} and {truth.source} have their rows in different orders"
    for name in score_columns.keys() & truth_columns.keys() - {ROW_NUMBERS}:
        if score_columns[name] != truth_columns[name] and sorted(score_columns[name]) == sorted(
            truth_columns[name]
        ):
            advice = (
                f"Pass {typed('--id', name)}"
                if len(set(score_columns[name])) == len(scores)
                else "Name the columns that tell the rows apart with --id"
            )
            raise InputError(
                f"{start}, as their column {name!r} shows. {advice}, and leave none of them out. Data frames "
                "need a column in both that tells the rows apart."
            )
    for (name, rows), (other, other_rows) in product(
        _rows_by_text(score_columns), _rows_by_text(truth_columns)
    ):
        moved = sum(other_rows.get(text, row) != row for text, row in rows.items())
        if moved and 2 * len(rows.keys() & other_rows.keys()) > len(rows):
            raise InputError(
                f"{start}, as {name!r} and {other!r} show. To match them by those, pass "
                f"{typed('--id', *dict.fromkeys([name, other]))}."
            )


def _columns_with_ids(table: Table) -> dict[str, list[str]]:
    return {name: cells for name, cells in (table.columns | {table.id_column: table.ids}).items() if cells}


def _rows_by_text(columns: dict[str, list[str]]) -> list[tuple[str, dict[str, int]]]:
    """For each column of text that tells most rows apart, the first row of each of its cells."""
    found = []
    for name, cells in columns.items():
        rows = {text: row for row, text in reversed(list(enumerate(cells)))}
        if len(rows) > 0.9 * len(cells) and any(re.search(r"[^\W\d]{2}|^[^\W\d]", text) for text in rows):
            found.append((name, rows))
    return found


def undo_shuffle(scores: Table, truth: Table) -> Table:
    """Return the truth in the order of the scores, where one of the two has shuffled row numbers.

    The other table may have been shuffled with it, or may still be in the order of the numbers. We try both
    orders, since the scores correlate with the true labels only in the right one.
    """
    for table in (truth, scores):
        name, ranks = _shuffled_numbers(table)
        if ranks is None:
            continue
        order = np.argsort(ranks) if table is truth else ranks
        predicted, true = (each.projected() for each in (scores, truth))
        gain = _correlation(predicted, true[order]) - _correlation(predicted, true)
        error = np.sqrt(2 / (len(table) * min(len(table.labels), predicted.shape[1])))
        if gain > _CLEAR_GAIN_IN_ERRORS * error:
            note(f"{table.source}: the rows are shuffled, and are matched in the order of {name!r}.")
            return replace(truth.take(order), reordered=True)
        if gain > np.clip(_DOUBTFUL_GAIN_IN_ERRORS * error, *_DOUBTFUL_GAIN_RANGE):
            raise InputError(
                f"The rows of {table.source} are shuffled, as {name!r} shows, and the scores fit the true "
                "labels better in the order of those numbers than by position. Give both the same ids. For "
                "the order of the numbers, sort by them. For position, drop them: pass arrays in Python."
            )
    return truth


def has_shuffled_row_numbers(table: Table) -> bool:
    return _shuffled_numbers(table)[1] is not None


def _shuffled_numbers(table: Table) -> tuple[str, NDArray[np.intp] | None]:
    """Find a column of distinct whole numbers that are out of order. Return its name and each row's rank."""
    columns = {name: cells for name, cells in table.columns.items() if heads_row_numbers(name)}
    # A `FrameTable` keeps its pandas index apart, also where a column gives the ids.
    if index := getattr(table, "row_numbers", None):
        columns.setdefault(ROW_NUMBERS, index)
    for name, cells in ({table.id_column: table.ids or []} | columns).items():
        if cells and all(cell.isdecimal() and len(cell) < 19 for cell in cells):
            numbers, ranks = np.unique(list(map(int, cells)), return_inverse=True)
            if len(numbers) == len(cells) and (np.diff(ranks) < 0).any():
                return name, ranks
    return "", None


def _correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
