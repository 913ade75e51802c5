"""The entries that a model got wrong most confidently."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlcc.data.score_set import ScoreSet


class Entry(NamedTuple):
    row: int
    label: int
    probability: float  # NaN for a true label that is not listed


@dataclass(frozen=True)
class Mistake:
    row: str  # its id, or its position from 0
    label: str
    probability: float


def most_confident(scored: ScoreSet, truth: int, most: int) -> list[Entry]:
    """The entries with this true value that were most surely scored as the other. Ties keep their order."""
    sign = 1 if truth else -1
    found: list[tuple[float, int, int]] = []
    for rows, span, block in scored.entries.blocks():
        wrong = (scored.truth[span] == truth) & (scored.says_yes(block.values) != truth)
        (row, label), scores = block.locate(wrong), block.values[wrong]
        worst = np.argsort(sign * scores, kind="stable")[:most]
        found += zip(
            scores[worst].tolist(), (rows.start + row[worst]).tolist(), label[worst].tolist(), strict=True
        )
    found.sort(key=lambda entry: sign * entry[0])
    return [
        Entry(row, label, float(scored.probability(np.array(score)))) for score, row, label in found[:most]
    ]
