"""All of a model's scores as a histogram for each label, made in one pass, so that no file is too long."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.array_types import Floats, Indices
from mlcc.data.slices import Slicing
from mlcc.data.sparse import matrix
from mlcc.data.table import Table
from mlcc.support import Kind

# For a chunk, further values to add up in each bin: one array for each, shaped like its stored scores.
Extras = Callable[[Table], Sequence[NDArray]]

# The header of a column with each row's slice, where the slices were given apart from the table.
SLICE_NAMES = "by="
_ENTRIES_BETWEEN_NOTES = 20_000_000
_ENTRIES_PER_BLOCK = 1 << 20


@dataclass(frozen=True)
class Scores:
    """Checked scores that can be iterated more than once. Top-k scores come as one chunk."""

    chunks: Callable[[], Iterable[Table]]
    logits: bool
    slicing: Slicing | None = None  # the chunks have its columns

    @classmethod
    def of_table(cls, table: Table, logits: bool) -> Self:
        step = len(table) if table.is_sparse else max(1, _ENTRIES_PER_BLOCK // len(table.labels))
        if step >= len(table):
            return cls(lambda: [table], logits)
        rows = np.arange(len(table))
        return cls(lambda: (table.take(rows[start : start + step]) for start in rows[::step]), logits)

    def iter_chunks(self, description: str) -> Iterator[tuple[int, Table]]:
        """Yield each chunk with the number of its first row.

        Progress is reported in notes, since a stream has no total for a progress bar.
        """
        rows = entries = 0
        for chunk in self.chunks():
            yield rows, chunk
            rows, entries = rows + len(chunk), entries + chunk.stored.size
            if entries >= _ENTRIES_BETWEEN_NOTES:
                note(f"{description}: {rows:,} rows so far")
                entries = 0

    def slices_of(self, chunk: Table) -> list[str]:
        """The slice of each of its rows; an empty text where there are no slices."""
        if self.slicing is None:
            return [""] * len(chunk)
        return chunk.columns.get(SLICE_NAMES) or self.slicing.names(chunk).tolist()


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """The bins that hold some of one label's scores, from the lowest."""

    number: Indices
    count: Floats
    score: Floats  # the mean
    extras: Floats  # extras × bins, summed

    def within(self, low: int, high: int) -> NDArray[np.bool_]:
        return (self.number >= low) & (self.number < high)

    def entries_within(self, low: int, high: int) -> int:
        return int(self.count[self.within(low, high)].sum())

    def nearest(self, numbers: Indices) -> Indices:
        """For each of the bin `numbers`, return the number of the nearest bin that holds a score."""
        return self.number[np.abs(self.number - numbers[:, None]).argmin(1)] if len(numbers) else numbers


@dataclass(frozen=True, eq=False)
class Population:
    labels: list[str]
    named: bool
    logits: bool
    sparse: bool
    rows: int
    source: str
    edges: Floats  # bin k holds the scores from edges[k] up to edges[k + 1]
    _keys: Indices  # label × bins + bin, rising
    _sums: Floats  # (count, score, *extras) × keys
    slicing: Slicing | None = None
    slices: Mapping[str, "Population"] = field(default_factory=dict)  # in the order in which to show them

    @classmethod
    def from_scores(
        cls, scores: Scores, *, bands: Sequence[float] = (), extras: Extras | None = None
    ) -> Self:
        """Count the scores into bins in one pass. `bands` are further scores at which bins must end."""
        edges = np.union1d(grid(scores.logits), bands)
        keys, sums = np.empty(0, np.intp), None
        rows = Counter[str]()  # by the slice's name
        index_of: dict[str, int] = {}  # numbers the slices in the order in which they appear
        for _, chunk in scores.iter_chunks("Reading the scores"):
            places, per_slice = keys_of(chunk, edges), len(chunk.labels) * len(edges)
            rows.update(names := scores.slices_of(chunk))
            if scores.slicing is not None:
                indices = np.array([index_of.setdefault(name, len(index_of)) for name in names], np.intp)
                places += per_slice * indices[rows_of(chunk, np.arange(len(places)))]
            more = [each.ravel() for each in extras(chunk)] if extras else []
            new = _summed(places, [None, chunk.stored.ravel(), *more])
            keys, sums = new if sums is None else _summed(np.append(keys, new[0]), np.hstack([sums, new[1]]))
        assert sums is not None  # a reader refuses a file with no rows
        whole = cls(
            chunk.labels,
            chunk.named,
            scores.logits,
            chunk.is_sparse,
            rows.total(),
            chunk.source,
            edges,
            *_summed(keys % per_slice, sums),
        )
        slices = {}
        for name in sorted(index_of, key=scores.slicing.sort_key) if scores.slicing else ():
            own = keys // per_slice == index_of[name]
            slices[name] = replace(whole, rows=rows[name], _keys=keys[own] % per_slice, _sums=sums[:, own])
        return replace(whole, slicing=scores.slicing, slices=slices)

    @property
    def kind(self) -> Kind:
        return Kind.of_scores(sparse=self.sparse)

    def bins(self, label: int) -> ScoreBins:
        first = label * len(self.edges)
        own = slice(*self._keys.searchsorted([first, first + len(self.edges)]))
        count, total = self._sums[:2, own]
        return ScoreBins(self._keys[own] - first, count, total / count, self._sums[2:, own])

    @property
    def has_extras(self) -> bool:
        return len(self._sums) > 2

    def bin_of(self, scores: NDArray | float) -> Indices:
        return _bin_of(self.edges, scores)

    def probability(self, scores: Floats) -> Floats:
        from scipy.special import expit

        return expit(scores) if self.logits else scores

    def entries(self) -> Floats:
        """How many scores each label has."""
        return np.bincount(self._keys // len(self.edges), self._sums[0], len(self.labels)).astype(np.float64)


@cache
def grid(logits: bool) -> Floats:
    """Return the edges of the score bins: steps of 0.02 in the logit, and wider ones far out.

    Tables of questions and calibrators refer to these edges, so they must never change. They are short
    decimals, since thresholds lie on them. They are slightly off round numbers, at which many scores tie.
    """
    far = np.arange(1225, 4001, 25)
    steps = np.concatenate([-far[::-1], np.arange(-1200, 1201, 2), far]) / 100
    if logits:
        return np.array([-1e30, *(round(z + 0.00005, 5) if z else 0 for z in steps.tolist())])

    def short(z: float) -> float:
        near = 1 / (1 + math.exp(abs(z)))
        digits = 2 - math.floor(math.log10(near))
        near = round(near, digits) + 5 * 10.0 ** -(digits + 2)
        return round(near if z < 0 else 1 - near, digits + 2) if z else 0.5

    return np.unique([0, *(short(z) for z in steps.tolist() if z < 25)])


def _bin_of(edges: Floats, scores: NDArray | float) -> Indices:
    """A masked logit may lie below the first edge, and then belongs to the first bin."""
    return np.maximum(edges.searchsorted(scores, "right") - 1, 0)


def ids_of(chunk: Table, first_row: int) -> list[str]:
    """Rows that have no ids go by their numbers."""
    return chunk.ids or list(map(str, range(first_row, first_row + len(chunk))))


def keys_of(chunk: Table, edges: Floats) -> Indices:
    """For each of its scores, row by row, a number for its label and its bin."""
    bins = _bin_of(edges, chunk.stored)
    labels = chunk.values.indices[:, None] if chunk.is_sparse else np.arange(len(chunk.labels))
    return (bins + labels.astype(np.intp) * len(edges)).ravel()


def rows_of(chunk: Table, entries: Indices) -> Indices:
    """Return the row of each of these entries, which are positions in the array that `keys_of` returns."""
    return (
        matrix.rows_of(chunk.values)[entries].astype(np.intp)
        if chunk.is_sparse
        else entries // len(chunk.labels)
    )


def _summed(keys: Indices, columns: Iterable[NDArray | None]) -> tuple[Indices, Floats]:
    """The distinct keys, and each column's sum for each."""
    if keys.max(initial=0) < 16 * len(keys):  # counting is quicker than sorting
        distinct = np.flatnonzero(np.bincount(keys))
        return distinct, np.array([np.bincount(keys, each)[distinct] for each in columns], np.float64)
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(places, each) for each in columns], np.float64)
