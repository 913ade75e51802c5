"""How many entries to ask about in each stratum of a label's scores."""

import numpy as np

from mlcc.data.array_types import Floats, Indices
from mlcc.data.population import ScoreBins
from mlcc.sampling.bounds import wrong_answers_allowed
from mlcc.sampling.sample import BinRange

_TOP_STRATUM_SIZE = 16
_MIN_PER_STRATUM = 2
_MIN_RELATIVE_RATE = 0.02  # no stratum is taken to be rarer than this share of the label's mean rate

Plan = dict[BinRange, int]


def for_counts(bins: ScoreBins, p: Floats, answers: int, before: Floats | None = None) -> Plan:
    """Stratify by score and use Neyman allocation, with at least two questions per stratum.

    The strata double in size from the top. Each gets questions in proportion to its rows × √(p (1 − p)).

    `p` is each bin's chance of being true as far as is known, and `before` its answers so far.
    """
    before = np.zeros(len(p)) if before is None else before
    starts = _stratum_starts(bins.count, max(1, answers // (_MIN_PER_STRATUM + 1)))
    rows, answered, expected = (
        np.add.reduceat(each, starts) for each in (bins.count, before, bins.count * p)
    )
    min_rate = _MIN_RELATIVE_RATE * expected.sum() / rows.sum() + 1e-9
    rate = np.clip(expected / rows, min_rate, 1 - _MIN_RELATIVE_RATE)
    # Allocate greedily, by how much each further answer in each stratum lowers the variance of the count.
    n = answered[:, None] + np.arange(min(answers, rows.max()))
    gains = (rows**2 * rate * (1 - rate))[:, None] / np.maximum(n * (n + 1), 1)
    gains = np.where(n < _MIN_PER_STRATUM, 1e300 / (1 + n), gains)  # each stratum's minimum comes first
    stratum, further = np.nonzero(n < rows[:, None])
    best = np.argsort(-gains[stratum, further], kind="stable")[:answers]
    allocated = np.bincount(stratum[best], minlength=len(rows))
    # A later round draws from the whole stratum again, and so meets some entries that are answered already.
    drawn = np.minimum(rows, np.round(allocated * rows / np.maximum(rows - answered, 1)))
    ends = np.append(bins.number[starts], bins.number[-1] + 1).tolist()
    return {(ends[at], ends[at + 1]): int(count) for at, count in enumerate(drawn) if count}


def for_precision(bins: ScoreBins, p: Floats, answers: int, target: float, risk: float) -> Plan:
    """One stratum of the top scores, as deep as the answers are likely to support the `target`."""
    rows = bins.count[::-1].cumsum()
    mean = (bins.count * p)[::-1].cumsum() / rows
    precision_to_pass = 1 - max(0, wrong_answers_allowed(answers, target, risk)) / answers
    likely_bins = (mean >= (target + precision_to_pass) / 2).sum()
    bins_to_hold_answers = rows.searchsorted(answers) + 1
    depth = int(max(likely_bins, bins_to_hold_answers))
    depth = min(depth, len(rows))
    return {(int(bins.number[-depth]), int(bins.number[-1]) + 1): int(min(answers, rows[depth - 1]))}


def for_both(bins: ScoreBins, counts: Plan, precision: Plan) -> Plan:
    """Combine two plans: the top stratum that tests a precision, and below it the strata for counts."""
    ((top, _),) = precision
    below = {}
    for (low, high), questions in counts.items():
        if low < top:
            entries = bins.entries_within(low, min(high, top))
            share = round(questions * entries / bins.entries_within(low, high))
            below[low, min(high, top)] = min(entries, max(_MIN_PER_STRATUM, share))
    return below | precision


def _stratum_starts(counts: Floats, max_strata: int) -> Indices:
    """The first bin of each stratum. From the top they double in size, or grow faster to fit `max_strata`."""
    from_top = counts[::-1].cumsum()
    doublings = np.log2(max(from_top[-1] / _TOP_STRATUM_SIZE, 1))
    ranks = _TOP_STRATUM_SIZE * 2 ** np.linspace(0, doublings, min(max_strata, int(doublings) + 1))[:-1]
    return np.union1d(0, len(counts) - 1 - from_top.searchsorted(ranks)).astype(np.intp)
