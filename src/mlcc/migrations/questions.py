"""Version 1 of the questions table, which stored no position in the order of asking.

Its order is that of the rows, with those from earlier rounds last. The table belongs to the user, and is not
rewritten.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.questions import Questions


def rounds_without_order(questions: Questions, scores: Floats) -> set[tuple[int, str]]:
    """The rounds, each with its label, whose order of asking was lost by sorting the table."""
    blocks = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(scores)).tolist():
        draws, carried, _ = questions.designs[row]
        if draws and not carried and not draws[0].position:
            blocks[draws[0].stratum.round, questions.columns["label"][row]].append(row)
    return set(blocks) if _was_sorted(questions, scores, list(blocks.values())) else set()


def _was_sorted(questions: Questions, scores: Floats, blocks: list[list[int]]) -> bool:
    """Whether the table may have left the order in which it was written.

    Each block holds the rows of one label and round, which were written together and in a random order.
    """
    if any(rows[-1] - rows[0] >= len(rows) for rows in blocks):
        return True
    for cells in (*questions.columns.values(), scores.tolist()):
        varied = [values for rows in blocks if len(set(values := [cells[row] for row in rows])) > 1]
        if varied and all(map(_is_in_order, varied)):
            return True
    return False


def _is_in_order(values: Sequence[Any]) -> bool:
    """Whether they rise or fall, as text or as numbers. Where few values repeat, their runs show it."""
    if 2 * len(set(values)) <= len(values):
        return len(list(groupby(values))) == len(set(values))
    readings: list[list[Any]] = [list(values), [str(value).casefold() for value in values]]
    with suppress(ValueError):
        readings.append(list(map(float, values)))
    return any(each in (sorted(each), sorted(each, reverse=True)) for each in readings)
