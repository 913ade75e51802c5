"""Which questions belong to the sample, when not all of them are answered.

Questions are asked in a random order, so any beginning of that order is a fair sample. A blank before a later
answer was skipped, perhaps for being hard, and so counts as unsure. Answers that were there beforehand favour
the top scores of an earlier draw, and count only as far as the asking has reached.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mlcc.data.array_types import Floats, Mask
from mlcc.data.design import Draw, Stratum
from mlcc.data.questions import Questions
from mlcc.migrations.questions import rounds_without_order


class _Asked(NamedTuple):
    """One question in one round."""

    row: int
    draw: Draw
    is_new: bool  # False if an earlier round or table had the question already


def reached_strata(questions: Questions, answered: Mask, scores: Floats) -> list[list[Stratum]]:
    """For each question, its stratum in each round whose asking has reached it. `scores` has NaN for none."""
    rounds: dict[tuple[int, str], list[_Asked]] = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(scores)).tolist():
        design = questions.designs[row]
        for at, draw in enumerate(design.draws):
            is_new = at == 0 and not design.carried
            rounds[draw.stratum.round, questions.columns["label"][row]].append(_Asked(row, draw, is_new))
    without_order = set() if answered.all() else rounds_without_order(questions, scores)

    reached: list[list[Stratum]] = [[] for _ in range(len(questions))]
    for key, asked in sorted(rounds.items()):
        asked.sort(key=lambda each: (each.draw.turn, not each.is_new))
        # The asking has reached at least the last new question that has an answer.
        new = [at for at, each in enumerate(asked) if each.is_new]
        end = max((at + 1 for at in new if answered[asked[at].row]), default=0)
        if end and key in without_order:
            end = new[-1] + 1  # the order is lost, so every blank may have been skipped
        # Once it has begun, it also covers the questions up to the next open one.
        is_open = [not (answered[each.row] or reached[each.row]) for each in asked]
        if end or not any(is_open):
            end = [*is_open, True].index(True, end)
        for each in asked[:end]:
            reached[each.row].append(each.draw.stratum)
    return reached
