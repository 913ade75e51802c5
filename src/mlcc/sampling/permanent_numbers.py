"""Permanent random numbers: each entry has a fixed number, and the smallest of a stratum are drawn.

That is a simple random sample of any stratum that was chosen without regard to the numbers. Two models that
share the numbers therefore get valid samples, which overlap as far as they can.
"""

import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.design import Stratum
from mlcc.data.population import Population, Scores, ids_of, keys_of, rows_of
from mlcc.errors import InputError


class Picked(NamedTuple):
    """The entries that were drawn from one stratum, by position."""

    ids: list[str]
    bins: Indices


def key_from(*parts: object) -> int:
    """A seed for the permanent random numbers of one label. Different keys give independent numbers."""
    return zlib.crc32(" ".join(map(str, parts)).encode())


def numbers_of(ids: Collection[str], keys: NDArray | int) -> Floats:
    """The permanent random numbers of these ids, from 0 to 1. Stored tables rely on them never changing."""
    return _splitmix64(_checksums(ids), keys)


def pick(scores: Scores, population: Population, strata: Sequence[tuple[int, Stratum]]) -> list[Picked]:
    """Draw from each of these strata, in one pass over the scores.

    Each comes with the index of its label. They belong to one round, and so do not overlap.
    """
    if not strata:
        return []
    is_sliced, n_bins = bool(strata[0][1].by), len(population.edges)
    # Each (slice, label, bin) gets one flat position, so that every stratum is a range of positions.
    per_slice = len(population.labels) * n_bins
    offset_of = {name: at * per_slice for at, name in enumerate(population.slices)} if is_sliced else {"": 0}
    offsets = np.array([offset_of[each.slice] + label * n_bins for label, each in strata])
    fields = [(each.low, each.high, each.entries, each.size, each.key) for _, each in strata]
    low, high, entries, sizes, keys = np.array(fields, np.int64).T
    starts, ends = offsets + low, offsets + high
    order = starts.argsort()
    # Only candidates below this limit are kept. The chance that they are too few is under 1e-18.
    limits = (sizes + 10 * np.sqrt(sizes) + 40) / entries

    found, ids = [], []
    for first_row, chunk in scores.iter_chunks("Drawing the questions"):
        places = keys_of(chunk, population.edges)
        rows = rows_of(chunk, np.arange(len(places)))
        if is_sliced:
            places += np.array([offset_of[name] for name in scores.slices_of(chunk)], np.intp)[rows]
        stratum = order[starts[order].searchsorted(places, "right") - 1]
        chunk_ids = ids_of(chunk, first_row)
        numbers = _splitmix64(_checksums(chunk_ids)[rows], keys[stratum])
        kept = (starts[stratum] <= places) & (places < ends[stratum]) & (numbers < limits[stratum])
        found.append((stratum[kept], numbers[kept], places[kept] % n_bins))
        ids += [chunk_ids[row] for row in rows[kept].tolist()]

    stratum, numbers, bins = map(np.concatenate, zip(*found, strict=True))
    ranked = np.lexsort([numbers, stratum])
    by_stratum = np.split(ranked, stratum[ranked].searchsorted(np.arange(1, len(strata))))
    picks = [
        Picked([ids[at] for at in each[:size]], bins[each[:size]])
        for each, size in zip(by_stratum, sizes, strict=True)
    ]
    pairs = {(label, key) for (label, _), picked in zip(strata, picks, strict=True) for key in picked.ids}
    if len(pairs) < sizes.sum():
        raise InputError(
            f"{population.source} gives several rows one id. Give each its own, or pass more --id."
        )
    return picks


def _checksums(ids: Collection[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(zlib.crc32, map(str.encode, ids)), np.uint64, len(ids))


def _splitmix64(checksums: NDArray[np.uint64], keys: NDArray | int) -> Floats:
    """SplitMix64's output at the index that the key and the checksum make together."""
    state = (np.asarray(keys, np.uint64) << np.uint64(32) | checksums) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((state ^ state >> np.uint64(31)) >> np.uint64(11)) / 2**53
