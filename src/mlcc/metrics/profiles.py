"""One label seen closely: its reliability, its counts at a range of cuts, and its most confident mistakes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import UNKNOWN, LabelColumn
from mlcc.metrics.arithmetic import rounded
from mlcc.metrics.bins import Reliability
from mlcc.metrics.mistakes import Entry
from mlcc.metrics.sorted_scores import SortedScores
from mlcc.metrics.statistics.rows import RowStatistics

ENTRIES_PER_POINT = 40  # of a label's diagram, where it has the positives for that
_MISTAKES = 5
_EVEN_CUTS, _CUTS_AMONG_POSITIVES = 20, 16


@dataclass(frozen=True, eq=False)
class Profile:
    reliability: Reliability
    cuts: Floats  # rising probabilities, from 0 to about the highest
    predicted: Indices  # how many entries reach each cut
    true_positives: Indices  # and how many of those are true
    positives: int
    lowest_yes: float  # NaN where there is no yes
    false_alarms: list[Entry]  # the most confident first
    misses: list[Entry]


def profiles(statistics: RowStatistics, labels: Indices) -> Iterator[Profile]:
    return (_profile(statistics, column) for column in statistics.scored.columns(labels))


def _profile(statistics: RowStatistics, column: LabelColumn) -> Profile:
    p, true, known = column.scored.probability(column.scores), column.truth == 1, column.truth != UNKNOWN
    if statistics.decisions is None or statistics.undecided[column.label]:
        yes = known & column.scored.says_yes(column.scores)
    else:
        yes = known & (statistics.decisions[column.index] == 1)
    entries, positives = (SortedScores.of(p, column.weights, chosen) for chosen in (known, true))
    cuts = cuts_among(positives.scores, entries.scores[-1] if len(entries) else 1.0)

    def worst(wrong: NDArray[np.bool_], sign: int) -> list[Entry]:
        at = np.flatnonzero(wrong)
        at = at[np.argsort(sign * p[at], kind="stable")[:_MISTAKES]]
        return [Entry(int(column.rows[each]), column.label, float(p[each])) for each in at]

    unlisted = [] if column.unlisted is None else column.unlisted[:_MISTAKES].tolist()
    misses = worst(true & ~yes, 1) + [Entry(row, column.label, math.nan) for row in unlisted]
    return Profile(
        statistics.label_reliability(column, fewest=min(ENTRIES_PER_POINT, len(positives) // 5)),
        cuts,
        predicted=rounded(entries.total - entries.weight_below(cuts)),
        true_positives=rounded(positives.total - positives.weight_below(cuts)),
        positives=round(positives.total + column.unlisted_weight),
        lowest_yes=float(p[yes].min()) if yes.any() else math.nan,
        false_alarms=worst(yes & ~true, -1),
        misses=misses[:_MISTAKES],
    )


def cuts_among(of_positives: Floats, highest: float) -> Floats:
    """Even steps, and more where the positives lie. They are short decimals, which a reader can copy."""
    power = 10.0 ** math.floor(math.log10(max(highest, 1e-12)))
    top = next(step * power for step in (1, 2, 5, 10) if step * power >= highest)
    even = (float(f"{cut:.3g}") for cut in np.linspace(0, top, _EVEN_CUTS + 1))
    among = of_positives[:: max(1, len(of_positives) // _CUTS_AMONG_POSITIVES)].tolist()
    near = (round(p, 1 - math.floor(math.log10(min(p, 1 - p)))) for p in among if 1e-9 < p < 1 - 1e-9)
    return np.unique([*even, *near])
