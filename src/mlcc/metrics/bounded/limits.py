"""The figures that need the order of the scores, from a histogram, which lacks the order inside its bins.

Each comes as an estimate, a low limit and a high limit. The limits hold for every such order, ties included.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mlcc.metrics import ranking
from mlcc.metrics.adaptive import bin_sizes
from mlcc.metrics.arithmetic import Floats, ratio
from mlcc.metrics.bounded.histogram import Histogram


def rankings(histogram: Histogram) -> Floats:
    """Average precision, Pascal VOC's and AUROC, as 3 figures × (estimate, low, high)."""
    negatives = (histogram.count - histogram.positives)[::-1]
    steps = histogram.positives[::-1] > 0
    at_step, beside, is_tie = histogram.positives[::-1][steps], negatives[steps], histogram.tied[::-1][steps]
    above = negatives.cumsum()[steps] - beside
    tied, loose = beside * is_tie, beside * ~is_tie

    # At best a bin's positives tie above its loose negatives, and at worst they lie one by one below them.
    best, best_voc = ranking.average_precisions(at_step, above + tied)
    last, worst_voc = ranking.average_precisions(at_step, above + loose + tied)
    # Precision is concave from a bin's first positive to its last, so its mean is at least that of the two.
    others = (at_step - 1) * ~is_tie
    worst = (_mean_precision(at_step, others, above + beside) + last) / 2
    likely = _mean_precision(at_step, others / 2, above + tied + loose / 2)
    likely_voc = ranking.average_precisions(at_step, above + loose * at_step / (at_step + 1) + tied)[1]
    aurocs = [
        ranking.auroc(at_step, above + share * loose + tied, tied, negatives.sum()) for share in (0.5, 1, 0)
    ]
    return np.array([_ordered(likely, worst, best), _ordered(likely_voc, worst_voc, best_voc), aurocs])


def adaptive_error(histogram: Histogram, bins: int) -> Floats:
    """ACE, from the bins of all labels together."""
    n, middle = int(histogram.count.sum()), histogram.below_half
    ends = np.append(np.arange(0, n, max(1, n // bins)), n)
    excess = _excess_before(histogram, ends)
    # Confidence minus accuracy is p − y from 0.5 up and y − p below. ACE is the length of its sum's path.
    at_middle = _excess_before(histogram, np.array([middle]))[0]
    likely, *limits = np.where(ends <= middle, -excess, excess - 2 * at_middle)
    gates = np.sort(limits, axis=0).T
    return _ordered(np.abs(np.diff(likely)).sum(), _shortest_path(gates), _longest_path(gates)) / n


def ece_ml(histogram: Histogram) -> Floats:
    n, middle = int(histogram.count.sum()), histogram.below_half
    if not n:
        return np.full(3, np.nan)
    sizes = bin_sizes(middle, n - middle)
    likely, low, high = _excess_before(histogram, np.append(0, np.cumsum(sizes)))
    least, most = low[1:] - high[:-1], high[1:] - low[:-1]
    gaps = np.abs(np.diff(likely)), np.abs(np.clip(0, least, most)), np.maximum(-least, most)
    return _ordered(*np.mean(np.array(gaps) / sizes, axis=1))


def _mean_precision(at_step: Floats, later: Floats, negatives: Floats) -> Floats:
    """Where each step is judged before `later` of its positives are found."""
    found = at_step.cumsum() - later
    return ratio(at_step @ (found / (found + negatives)), at_step.sum())


def _excess_before(histogram: Histogram, positions: NDArray) -> Floats:
    """Σ (p − y) of the entries before each position in rising order: (estimate, low, high) × positions."""
    starts = histogram.count.cumsum() - histogram.count
    index = starts.searchsorted(positions, "right") - 1
    count, claimed, positives = histogram.count[index], histogram.claimed[index], histogram.positives[index]
    taken = positions - starts[index]
    left, share = count - taken, taken / count
    least, greatest = (
        histogram.probability(histogram.least[index]),
        histogram.probability(histogram.greatest[index]),
    )

    even = share * (claimed - positives)  # exact in a tie, whose entries share their positives
    low = np.maximum(taken * least, claimed - left * greatest) - np.minimum(taken, positives)
    high = share * claimed - np.maximum(0, positives - left)
    before = np.append(0, np.cumsum(histogram.claimed - histogram.positives))[index]
    return before + np.where(histogram.tied[index] | (taken * left == 0), even, [even, low, high])


def _shortest_path(gates: Floats) -> float:
    """On a line, from a point through each (low, high) in turn. It never pays to move early."""
    length, here = 0.0, gates[0, 0]
    for low, high in gates:
        there = min(max(here, low), high)
        length, here = length + abs(there - here), there
    return length


def _longest_path(gates: Floats) -> float:
    """The length is convex in each point, so the longest path touches only the ends of the gates."""
    lengths = np.zeros(2)
    for here, there in pairwise(gates):
        lengths = (lengths + np.abs(there[:, None] - here)).max(1)
    return lengths.max()


def _ordered(estimate: Floats | float, low: Floats | float, high: Floats | float) -> Floats:
    """Rounding can cross limits that meet."""
    low = np.minimum(low, high)
    return np.array([np.clip(estimate, low, high), low, high])
