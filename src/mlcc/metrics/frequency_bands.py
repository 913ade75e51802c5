"""Verdicts for top-k scores, where most labels have too few positives for a verdict of their own.

Labels of similar frequency are judged together as a band, and only common labels are judged alone. The
frequency never comes from the true labels under evaluation: the labels with no positive there would form a
band whose scores look too high, however good the model.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from mlcc.console import progress
from mlcc.data.array_types import Floats, Indices
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics.arithmetic import rounded
from mlcc.metrics.ranges import Ranges
from mlcc.metrics.verdicts import MIN_POSITIVES, Evidence, Verdicts

_BANDS = 5
_LABELS_AT_ONCE = 2000


class Judged(NamedTuple):
    verdict: str
    fault: str | None  # where: "high" (0.5 and above), "low" or "both"
    evidence: list[Evidence]
    confident: int | None  # the entries at 0.5 and above
    size: float  # of the fault, to sort by


def assign_bands(frequency: Indices, listed: Indices) -> Indices:
    """Each label's band, from the rarest. Bands hold about equally many entries, and ties share a band."""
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


def judge_labels(scored: SparseScoredLabels, listed: Floats, positives: Floats) -> dict[int, Judged]:
    """Judge the labels that have enough positives, observed or claimed.

    The Bonferroni correction counts every label with enough listed entries, since that number does not depend
    on the true labels.
    """
    is_testable = listed >= MIN_POSITIVES
    labels = np.flatnonzero(is_testable & (positives >= MIN_POSITIVES))
    columns, judged = scored.columns(labels), list[Judged]()
    with progress("Judging labels", len(labels), quiet=len(labels) <= _LABELS_AT_ONCE) as advance:
        while len(judged) < len(labels):
            ranges = Ranges.from_columns(islice(columns, _LABELS_AT_ONCE))
            judged += _judge(ranges, int(is_testable.sum()))
            advance(len(ranges.count))
    return dict(zip(labels.tolist(), judged, strict=True))


def _judge(ranges: Ranges, tests: int) -> Iterator[Judged]:
    """Correct for twice as many `tests`, since bands and single labels each take half of the risk."""
    verdicts = Verdicts.judge(ranges, 2 * tests)
    confident, sizes = rounded(verdicts.high.count).tolist(), verdicts.size.sum(1).tolist()
    return map(Judged, verdicts.names, verdicts.faults, verdicts.evidence(), confident, sizes)
