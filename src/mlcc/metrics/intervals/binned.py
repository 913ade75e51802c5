"""The errors of ECE, MCE and ACE, and the width of a reliability diagram's bands."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bins import Bins, bin_of, bins_by_unit, edges_reached
from mlcc.metrics.intervals.bootstrap import RESAMPLES, Bootstrap
from mlcc.metrics.intervals.errors import Errors
from mlcc.metrics.statistics.rows import RowStatistics

_SIGNIFICANT_Z_SCORE = 3.2  # the largest of 15 calibrated bins passes it 2% of the time


def design_effect(per_unit: Bins) -> Floats:
    """For each bin, the variance of its positives between units, over that of independent entries."""
    total = per_unit.pooled()
    rate = ratio(total.positives, total.count, 0)
    # A large unit pulls the rate towards its own, so each is compared with the rate of the others.
    others = ratio(total.positives - per_unit.positives, total.count - per_unit.count)
    between = np.square(per_unit.positives - others * per_unit.count).sum(0)
    # The design effect is largest where all the entries of a unit have the same outcome.
    if_identical = ratio(np.square(per_unit.count).sum(0), total.count, 1)
    return np.maximum(1, np.fmin(ratio(between, total.count * rate * (1 - rate), 1), if_identical))


def ece_and_mce(statistics: RowStatistics, bootstrap: Bootstrap) -> dict[str, Errors]:
    bins = bins_by_unit(
        statistics.scored, bootstrap.unit, lambda p: bin_of(p, statistics.bins), statistics.bins
    )
    bootstrap = replace(bootstrap, sizes=bins.count.sum(1))
    total, resampled = bins.pooled(), bootstrap.resample(bins.excess)
    return {
        "ece": _gap_errors(total.excess, resampled, total.variance, total.count.sum(), np.sum, bootstrap),
        "mce": _gap_errors(total.excess, resampled, total.variance, total.count[:, None], np.max, bootstrap),
    }


def ace(statistics: RowStatistics, bootstrap: Bootstrap) -> dict[str, Errors]:
    """ACE's edges move in each resample, and may cut through a tie, so each tie has a bin of its own."""
    starts = statistics.pooled.ace_edges
    edges = np.unique([0.5, *starts, *np.nextafter(starts, 2)])
    bins = bins_by_unit(statistics.scored, bootstrap.unit, lambda p: edges_reached(p, edges), len(edges) + 1)
    bootstrap = replace(bootstrap, sizes=bins.count.sum(1))
    excess = bins.excess * np.where(np.append(0, edges) >= 0.5, 1, -1)  # confidence less accuracy
    total = bins.pooled()
    n = round(total.count.sum())
    ends = np.append(np.arange(0, n, max(1, n // statistics.bins)) / max(n, 1), 1)

    def per_bin(count: Floats, values: Floats) -> Floats:
        """Regroup the narrow bins' sums into ACE's bins of equal size, separately for each column."""
        zeros = np.zeros((1, count.shape[1]))
        entries, sums = (np.concatenate([zeros, each.cumsum(0)]) for each in (count, values))
        # This is `np.interp` of every column at once.
        wanted = ends[:, None] * entries[-1]
        last = np.array([np.count_nonzero(entries[1:-1] <= each, axis=0) for each in wanted])
        at = last, np.arange(count.shape[1])
        return np.diff(sums[at] + ratio(values[at] * (wanted - entries[at]), count[at], 0), axis=0)

    resampled = per_bin(bootstrap.resample(bins.count), bootstrap.resample(excess))
    gaps, variance = (
        per_bin(total.count[:, None], sums[:, None])[:, 0] for sums in (excess.sum(0), total.variance)
    )
    return {"ace": _gap_errors(gaps, resampled, variance, n, np.sum, bootstrap)}


def _gap_errors(
    gaps: Floats,
    resampled: Floats,
    variance: Floats,
    scale: Floats | float,
    aggregate: Callable[..., Floats],
    bootstrap: Bootstrap,
) -> Errors:
    """The errors of a metric that aggregates the bins' absolute gaps, each divided by `scale`.

    Noise biases such a metric upwards, and most where the true gaps are near zero. The observed gaps cannot
    show how near they are, so we add the noise to two scenarios for the truth. In one, every gap is a
    standard error wider than observed. In the other, only the significant gaps are real.
    """
    if not bootstrap.sizes.any():
        return Errors(np.full((2, RESAMPLES), np.nan))
    gaps = gaps[:, None]
    # Resamples of uneven groups differ in size. The noise is reflected, as in a percentile interval.
    noise: Floats = gaps - resampled * ratio(bootstrap.sizes.sum(), bootstrap.resample(bootstrap.sizes), 0)
    # A sparse bin with no surprise in it resamples to almost no noise: give it what its scores imply.
    missing_variance = np.maximum(0, variance - noise.var(1))
    noise += np.sqrt(missing_variance)[:, None] * np.random.default_rng(1).standard_normal(noise.shape)
    gaps, noise = ratio(gaps, scale, 0), ratio(noise, scale, 0)

    standard_error = noise.std(1, keepdims=True)
    # With few units the bins err together, and that error is itself understated.
    wider = gaps + np.sign(gaps) * standard_error * bootstrap.t_correction**2
    significant = np.where(np.abs(gaps) > _SIGNIFICANT_Z_SCORE * standard_error, gaps, 0)
    scenarios = wider, significant
    draws = [
        aggregate(np.abs(truth + noise), axis=0) - aggregate(np.abs(truth), axis=0) for truth in scenarios
    ]
    return Errors(np.array(draws), of_gaps=True)
