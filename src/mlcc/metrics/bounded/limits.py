"""Bounds on the metrics that need the order of the scores, given only a histogram of them.

Each metric comes as an estimate, a lower bound and an upper bound. The bounds hold for every order of the
entries within a bin, ties included.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.metrics import ranking
from mlcc.metrics.adaptive import bin_sizes
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bounded.histogram import Histogram


def rankings(histogram: Histogram) -> Floats:
    """Average precision, Pascal VOC's and AUROC, as 3 figures × (estimate, low, high)."""
    negatives = (histogram.count - histogram.positives)[::-1]
    # A step is a bin with a positive. The steps run from the highest score down.
    steps = histogram.positives[::-1] > 0
    positives, in_bin = histogram.positives[::-1][steps], negatives[steps]
    is_tie = histogram.tied[::-1][steps]
    # A step's negatives lie in higher bins, tie with its positives, or share its bin in an unknown order.
    above = negatives.cumsum()[steps] - in_bin
    tied, unordered = in_bin * is_tie, in_bin * ~is_tie

    # At best a bin's positives tie above its unordered negatives. At worst they lie singly below them.
    best, best_voc = ranking.average_precisions(positives, above + tied)
    at_last_positive, worst_voc = ranking.average_precisions(positives, above + unordered + tied)
    # Precision is concave from a bin's first positive to its last, so its mean is at least that of the two.
    later_positives = (positives - 1) * ~is_tie
    worst = (_mean_precision(positives, later_positives, above + in_bin) + at_last_positive) / 2
    likely = _mean_precision(positives, later_positives / 2, above + tied + unordered / 2)
    likely_negatives = above + unordered * positives / (positives + 1) + tied
    likely_voc = ranking.average_precisions(positives, likely_negatives)[1]
    aurocs = [
        ranking.auroc(positives, above + share * unordered + tied, tied, negatives.sum())
        for share in (0.5, 1, 0)
    ]
    ap = _estimate_and_bounds(likely, worst, best)
    ap_voc = _estimate_and_bounds(likely_voc, worst_voc, best_voc)
    return np.array([ap, ap_voc, aurocs])


def adaptive_error(histogram: Histogram, bins: int) -> Floats:
    """ACE, from the bins of all labels together."""
    n, middle = int(histogram.count.sum()), histogram.below_half
    ends = np.append(np.arange(0, n, max(1, n // bins)), n)
    excess = _excess_before(histogram, ends)
    # Confidence minus accuracy is p − y from 0.5 up and y − p below. ACE is the distance that its running
    # sum travels from one bin's end to the next, and the histogram gives an interval for the sum at each end.
    at_middle = _excess_before(histogram, np.array([middle]))[0]
    likely, *limits = np.where(ends <= middle, -excess, excess - 2 * at_middle)
    intervals = np.sort(limits, axis=0).T
    estimate = np.abs(np.diff(likely)).sum()
    return _estimate_and_bounds(estimate, _shortest_path(intervals), _longest_path(intervals)) / n


def ece_ml(histogram: Histogram) -> Floats:
    n, middle = int(histogram.count.sum()), histogram.below_half
    if not n:
        return np.full(3, np.nan)
    sizes = bin_sizes(middle, n - middle)
    likely, low, high = _excess_before(histogram, np.append(0, np.cumsum(sizes)))
    least, most = low[1:] - high[:-1], high[1:] - low[:-1]
    gaps = np.abs(np.diff(likely)), np.abs(np.clip(0, least, most)), np.maximum(-least, most)
    return _estimate_and_bounds(*np.mean(np.array(gaps) / sizes, axis=1))


def _mean_precision(at_step: Floats, later: Floats, negatives: Floats) -> Floats:
    """Average precision, with each step's precision taken before its `later` positives are found."""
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


def _shortest_path(intervals: Floats) -> float:
    """The length of the shortest path along a line that visits each (low, high) in turn.

    It starts at the first interval, which is a point. It is best to move only when forced to.
    """
    length, here = 0.0, intervals[0, 0]
    for low, high in intervals:
        there = min(max(here, low), high)
        length, here = length + abs(there - here), there
    return length


def _longest_path(intervals: Floats) -> float:
    """The length of the longest path along a line that stops once in each (low, high) in turn.

    The length is convex in each stop, so only the ends of the intervals need to be tried.
    """
    lengths = np.zeros(2)
    for here, there in pairwise(intervals):
        lengths = (lengths + np.abs(there[:, None] - here)).max(1)
    return lengths.max()


def _estimate_and_bounds(estimate: Floats | float, low: Floats | float, high: Floats | float) -> Floats:
    """Stack the three, and repair their order where rounding has crossed bounds that should be equal."""
    low = np.minimum(low, high)
    return np.array([np.clip(estimate, low, high), low, high])
