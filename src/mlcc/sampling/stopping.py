"""Which questions belong to the sample, when not all of them are answered.

Questions are asked in a random order, so any beginning of that order is a fair sample. A blank before a later
answer was skipped, perhaps for being hard, and so counts as unsure. Answers that were there beforehand favour
the top scores of an earlier draw, and count only as far as the asking has reached.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from mlcc.data.design import Draw, Stratum
from mlcc.data.population import Floats
from mlcc.data.questions import Questions
from mlcc.sampling.sample import Mask


def reached_strata(questions: Questions, answered: Mask, scores: Floats) -> list[list[Stratum]]:
    """For each question, its stratum in each round whose asking has reached it. `scores` has NaN for none."""
    rounds: dict[tuple[int, str], list[tuple[int, Draw, bool]]] = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(scores)).tolist():
        design = questions.designs[row]
        for at, draw in enumerate(design.draws):
            is_new = at == 0 and not design.carried
            rounds[draw.stratum.round, questions.columns["label"][row]].append((row, draw, is_new))
    # Version 1 has no positions. Its order is that of the rows, with those from earlier rounds last.
    without_positions = [
        [row for row, _, is_new in asked if is_new] for asked in rounds.values() if not asked[0][1].position
    ]
    was_sorted = not answered.all() and _was_sorted(questions, scores, without_positions)

    reached: list[list[Stratum]] = [[] for _ in range(len(questions))]
    for _, asked in sorted(rounds.items()):
        asked.sort(key=lambda each: (each[1].turn, not each[2]))
        new = [at for at, (_, _, is_new) in enumerate(asked) if is_new]
        end = max((at + 1 for at in new if answered[asked[at][0]]), default=0)
        if end and was_sorted and not asked[0][1].position:
            end = new[-1] + 1
        is_open = [not (answered[row] or reached[row]) for row, _, _ in asked]
        if end or not any(is_open):
            end = [*is_open, True].index(True, end)
        for row, draw, _ in asked[:end]:
            reached[row].append(draw.stratum)
    return reached


def _was_sorted(questions: Questions, scores: Floats, blocks: list[list[int]]) -> bool:
    """Whether a table of version 1 may have left the order in which it was written.

    Each block holds the rows of one label and round, which were written together and in a random order.
    """
    if any(rows[-1] - rows[0] >= len(rows) for rows in blocks if rows):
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
