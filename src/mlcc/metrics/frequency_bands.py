"""Verdicts where most labels have a few positives: for bands of frequency, and for the commoner labels.

Bands are never drawn by the true labels at hand. The labels with no positive here would make a band whose
scores are too high, however good the model.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from mlcc.console import progress
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics.arithmetic import Floats, Indices, rounded
from mlcc.metrics.ranges import Ranges
from mlcc.metrics.verdicts import FEWEST_POSITIVES, Evidence, Verdicts

_BANDS = 5
_LABELS_AT_ONCE = 2000


class Judged(NamedTuple):
    verdict: str
    fault: str | None  # where: "high" (0.5 and above), "low" or "both"
    evidence: list[Evidence]
    confident: int | None  # the entries at 0.5 and above
    size: float  # of the fault, to sort by


def assign_bands(frequency: Indices, listed: Indices) -> Indices:
    """Each label's band, the rarest first, with about as many entries in each. Ties share one."""
    values, place = np.unique(frequency, return_inverse=True)
    entries = np.bincount(place, listed, len(values))
    middles = (entries.cumsum() - entries / 2) / max(1, entries.sum())
    bands = np.minimum((_BANDS * middles).astype(np.intp), _BANDS - 1)
    used = np.unique(bands[entries > 0])
    return np.searchsorted(used, bands).clip(max=max(0, len(used) - 1))[place]


def judge_bands(scored: SparseScoredLabels, bands: Indices) -> list[Judged]:
    band_of_entry, count = bands.astype(np.int8)[scored.label], bands.max() + 1
    columns = (scored.pooled_column(np.flatnonzero(band_of_entry == band)) for band in range(count))
    return list(_judge(Ranges.from_columns(columns, rows_repeat=True), count))


def judge_labels(scored: SparseScoredLabels, listed: Floats, at_stake: Floats) -> dict[int, Judged]:
    """Those with enough positives, real or claimed. The risk is shared by all that could have had enough."""
    could = listed >= FEWEST_POSITIVES
    labels = np.flatnonzero(could & (at_stake >= FEWEST_POSITIVES))
    columns, judged = scored.columns(labels), list[Judged]()
    with progress("Judging labels", len(labels), quiet=len(labels) <= _LABELS_AT_ONCE) as advance:
        while len(judged) < len(labels):
            ranges = Ranges.from_columns(islice(columns, _LABELS_AT_ONCE))
            judged += _judge(ranges, int(could.sum()))
            advance(len(ranges.count))
    return dict(zip(labels.tolist(), judged, strict=True))


def _judge(ranges: Ranges, tests: int) -> Iterator[Judged]:
    """The bands take half of the risk, and the labels the other half."""
    verdicts = Verdicts.judge(ranges, 2 * tests)
    confident, sizes = rounded(verdicts.high.count).tolist(), verdicts.size.sum(1).tolist()
    return map(Judged, verdicts.names, verdicts.faults, verdicts.evidence(), confident, sizes)
