"""The true entries in each bin of a label's scores: an estimate, and draws that allow for unsure answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices, Mask
from mlcc.metrics import ranking
from mlcc.sampling.posterior import DRAWS, Posterior, runs, unknown_entries
from mlcc.sampling.sample import LabelSample

# A reading says what unsure answers are taken for, where the model says no and where yes. All no and all yes
# give the extremes of a count. Agreeing with the model, and opposing it, give those of its metrics.
ALL_NO, ALL_YES, AGREEING, OPPOSING = READINGS = (0, 0), (1, 1), (0, 1), (1, 0)
# The order of the entries within a bin is unknown, and can move AP and AUROC by about this share.
_RESOLUTION = np.array([[0.01], [0.001]])


@dataclass(frozen=True, eq=False)
class Positives:
    """One label's positives by bin.

    Every figure is an array: the estimate first, and then `DRAWS` posterior draws for each reading of the
    unsure answers. The draws are made for runs of neighbouring bins (see `posterior.runs`).
    """

    count: Floats  # the entries of each bin
    expected: Floats  # and its positives
    _starts: Indices  # the first bin of each run
    _shares: Floats  # each bin's share of a change in its run
    _by_run: Floats  # (1 + draws) × runs

    def total(self, values: Floats | Mask | float = 1.0) -> Floats:
        """Sum a value for each bin over the positives, for the estimate and each draw.

        Rows may stack values.
        """
        means = np.add.reduceat(values * self._shares, self._starts, axis=-1)
        changes = means @ (self._by_run - self._by_run[0]).T
        # Rounded, so that a draw with no positive has exactly none, and leaves its label out of the means.
        return ((values * self.expected).sum(-1)[..., None] + changes).round(9)

    def rankings(self) -> tuple[Floats, Floats]:
        """Average precision and AUROC.

        The estimate comes from the bins. The draws come from the coarser runs, so only their differences from
        the runs' own estimate are used.
        """
        by_bin = _rankings(self.expected[:, None], self.count)
        by_run = _rankings(self._by_run.T, np.add.reduceat(self.count, self._starts))
        signs = np.append(0, np.resize([1, -1], len(self._by_run) - 1))  # 0, 1, −1, 1, −1, …
        ap, auroc = ((by_bin + by_run - by_run[:, :1]) * (1 + _RESOLUTION * signs)).clip(0, 1)
        return ap, auroc


def positives_by_label(
    posterior: Posterior,
    says_yes: Sequence[Mask],
    readings: Sequence[tuple[int, int]] = READINGS,
    run_keys: Callable[[int], Sequence[NDArray]] = lambda label: (),
) -> Iterator[Positives]:
    """Yield each label's `Positives`.

    `says_yes` marks the bins of each label in which the model says yes, and `run_keys` gives a label's
    further keys for `runs`. People are unsure of the hard entries, which need not be like the others. So the
    estimate leaves unsure answers out, and the draws are repeated for each of the `readings`.
    """
    samples, posteriors = posterior.samples, [posterior]
    if not all(sample.sure.all() for sample in samples):
        pairs = list(zip(samples, says_yes, strict=True))
        posteriors = [
            Posterior.fit([_read_as(*pair, *reading) for pair in pairs], posterior.logits)
            for reading in readings
        ]
    for label, sample in enumerate(samples):
        starts, expected = runs(sample, says_yes[label], *run_keys(label)), posterior.expected(label)
        # A run's draw differs from its estimate. Its bins share the difference by their unknown positives.
        unknown = np.where(sample.inclusion > 0, expected - sample.known_positives(), unknown_entries(sample))
        unknown = np.maximum(unknown, 1e-12)
        run_lengths = np.diff(starts, append=len(unknown))
        shares = unknown / np.repeat(np.add.reduceat(unknown, starts), run_lengths)
        by_run = np.vstack(
            [np.add.reduceat(expected, starts), *(each.draws(label, starts) for each in posteriors)]
        )
        yield Positives(sample.bins.count, expected, starts, shares, by_run)


def by_reading(values: Floats) -> Floats:
    """A figure's draws without its estimate, as readings × DRAWS. With no unsure answer there is one row."""
    return values[1:].reshape(-1, DRAWS)


def interval(values: Floats, highest: float = 1.0) -> tuple[float, float]:
    """From a figure's estimate and draws, a 95% interval that holds under each reading of unsure answers."""
    draws = np.sort(by_reading(values))  # undefined ones come last
    defined = np.count_nonzero(~np.isnan(draws), axis=1)
    if np.isnan(values[0]) or not defined.any():
        return np.nan, np.nan
    tail = defined // 40  # 2.5% of the draws
    low, middle, high = draws[np.arange(len(draws)), [tail, defined // 2, defined - 1 - tail]]
    # The interval also holds the same draws with their median shifted to the estimate.
    ends = np.concatenate([low, high, low - middle + values[0], high - middle + values[0]])
    ends = ends[~np.isnan(ends)].clip(0, highest)
    return float(ends.min()), float(ends.max())


def _read_as(sample: LabelSample, says_yes: Mask, where_no: int, where_yes: int) -> LabelSample:
    taken = np.where(says_yes[sample.place], where_yes, where_no)
    return replace(sample, y=np.where(sample.sure, sample.y, taken))


def _rankings(positives: Floats, entries: Floats) -> Floats:
    """Average precision and AUROC from positives of shape bins × draws.

    The entries of a bin count as tied.
    """
    positives = positives[::-1]
    tied = np.maximum(entries[::-1, None] - positives, 0)
    false_positives = tied.cumsum(0)
    ap = ranking.average_precisions(positives, false_positives)[0]
    return np.array([ap, ranking.auroc(positives, false_positives, tied, tied.sum(0))])
