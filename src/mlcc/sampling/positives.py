"""The true entries in each bin of a label's scores: an estimate, and draws that allow for unsure answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mlcc.data.population import Floats, Places
from mlcc.metrics import ranking
from mlcc.sampling.posterior import DRAWS, Posterior, runs, unknown_entries
from mlcc.sampling.sample import LabelSample, Mask

# What the unsure answers are taken for, where the model says no and where it says yes. All no and all yes
# give the extremes of a count. Agreeing with the model, and opposing it, give those of its metrics.
ALL_NO, ALL_YES, AGREEING, OPPOSING = READINGS = (0, 0), (1, 1), (0, 1), (1, 0)
# The order of the entries within a bin is unknown, and can move AP and AUROC by about this share.
_RESOLUTION = np.array([[0.01], [0.001]])


@dataclass(frozen=True, eq=False)
class Positives:
    """Its figures have the estimate first, and then DRAWS draws for each reading of the unsure answers."""

    count: Floats  # the entries of each bin
    expected: Floats  # and its positives
    _starts: Places  # the first bin of each run
    _shares: Floats  # each bin's share of a change in its run
    _by_run: Floats  # (1 + draws) × runs

    def total(self, values: Floats | Mask | float = 1.0) -> Floats:
        """The sum over the positives of a value for each bin. Several values may come as rows."""
        means = np.add.reduceat(values * self._shares, self._starts, axis=-1)
        changes = means @ (self._by_run - self._by_run[0]).T
        # Rounded, so that a draw with no positive has exactly none, and leaves its label out of the means.
        return ((values * self.expected).sum(-1)[..., None] + changes).round(9)

    def rankings(self) -> tuple[Floats, Floats]:
        """Average precision and AUROC. The draws are of whole runs, and so give only the change in each."""
        exact = _rankings(self.expected[:, None], self.count)
        rough = _rankings(self._by_run.T, np.add.reduceat(self.count, self._starts))
        either_way = np.append(0, np.resize([1, -1], len(self._by_run) - 1))
        ap, auroc = ((exact + rough - rough[:, :1]) * (1 + _RESOLUTION * either_way)).clip(0, 1)
        return ap, auroc


def positives_by_label(
    posterior: Posterior,
    says_yes: Sequence[Mask],
    readings: Sequence[tuple[int, int]] = READINGS,
    kinds: Callable[[int], Sequence[NDArray]] = lambda label: (),
) -> Iterator[Positives]:
    """`says_yes` has the bins of each label in which the model does. `kinds` gives those of a label's `runs`.

    People are unsure of the hard entries, which need not be like the others. So the draws assume nothing of
    them, and the estimate alone leaves them out.
    """
    samples, posteriors = posterior.samples, [posterior]
    if not all(sample.sure.all() for sample in samples):
        pairs = list(zip(samples, says_yes, strict=True))
        posteriors = [
            Posterior.fit([_read_as(*pair, *reading) for pair in pairs], posterior.logits)
            for reading in readings
        ]
    for label, sample in enumerate(samples):
        starts, expected = runs(sample, says_yes[label], *kinds(label)), posterior.expected(label)
        doubt = np.where(sample.inclusion > 0, expected - sample.known_positives(), unknown_entries(sample))
        doubt = np.maximum(doubt, 1e-12)
        shares = doubt / np.repeat(np.add.reduceat(doubt, starts), np.diff(starts, append=len(doubt)))
        by_run = np.vstack(
            [np.add.reduceat(expected, starts), *(each.draws(label, starts) for each in posteriors)]
        )
        yield Positives(sample.bins.count, expected, starts, shares, by_run)


def by_reading(values: Floats) -> Floats:
    """From a figure's estimate and draws, readings × DRAWS. With no unsure answer there is one reading."""
    return values[1:].reshape(-1, DRAWS)


def interval(values: Floats, highest: float = 1.0) -> tuple[float, float]:
    """From a figure's estimate and draws, a 95% interval that holds under each reading of unsure answers."""
    draws = np.sort(by_reading(values))  # undefined ones come last
    defined = np.count_nonzero(~np.isnan(draws), axis=1)
    if np.isnan(values[0]) or not defined.any():
        return np.nan, np.nan
    low, middle, high = draws[
        np.arange(len(draws)), [defined // 40, defined // 2, defined - 1 - defined // 40]
    ]
    # Where the draws lean to one side of the estimate, the interval also holds them as if they did not.
    ends = np.concatenate([low, high, low - middle + values[0], high - middle + values[0]])
    ends = ends[~np.isnan(ends)].clip(0, highest)
    return float(ends.min()), float(ends.max())


def _read_as(sample: LabelSample, says_yes: Mask, where_no: int, where_yes: int) -> LabelSample:
    taken = np.where(says_yes[sample.place], where_yes, where_no)
    return replace(sample, y=np.where(sample.sure, sample.y, taken))


def _rankings(positives: Floats, entries: Floats) -> Floats:
    """From bins × draws of positives, with the entries of a bin taken as tied."""
    positives = positives[::-1]
    tied = np.maximum(entries[::-1, None] - positives, 0)
    false_positives = tied.cumsum(0)
    ap = ranking.average_precisions(positives, false_positives)[0]
    return np.array([ap, ranking.auroc(positives, false_positives, tied, tied.sum(0))])
