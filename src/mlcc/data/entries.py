"""One way to walk the scores of a matrix, whether it holds every score or lists only some.

An entry is one label of one row that has a score. An array with a value for each entry is N × C for a dense
matrix, and flat for a sparse one. Code that goes through these methods need not know which.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix, Places

_ENTRIES_PER_BLOCK = 1 << 16  # temporaries of this size stay in the processor's cache


class Edges(NamedTuple):
    """The edges of a hierarchy, as positions in a list of labels or of entries."""

    children: Places
    parents: Places


class EdgeBlock(NamedTuple):
    entries: slice  # of the flattened array of entries
    edges: Edges  # among those entries
    rows: Places  # of each edge


@dataclass(frozen=True, eq=False)
class Entries(ABC):
    matrix: Matrix

    @property
    @abstractmethod
    def values(self) -> NDArray:
        """The score of each entry."""

    @abstractmethod
    def with_values(self, values: NDArray) -> Matrix:
        """A matrix of the same entries that holds these values."""

    @abstractmethod
    def blocks(self) -> Iterator[tuple[slice, slice, "Entries"]]:
        """Runs of whole rows, so that temporaries do not grow with the data.

        Each comes as its slice of the rows, its slice of an array of entries, and its own entries.
        """

    @abstractmethod
    def edge_blocks(self, edges: Edges) -> Iterator[EdgeBlock]:
        """Turn edges between labels into edges between each row's entries, in runs of whole rows."""

    @abstractmethod
    def of_rows(self, rows: Places) -> Places:
        """The index that takes these rows' entries from an array of entries."""

    @abstractmethod
    def from_rows(self, per_row: NDArray) -> NDArray:
        """Broadcast a value for each row to a value for each entry."""

    @abstractmethod
    def from_labels(self, per_label: NDArray) -> NDArray:
        """Expand a value for each label to a value for each entry, or to an array that broadcasts to that."""

    @abstractmethod
    def sum_by_row(self, values: NDArray) -> NDArray: ...

    @abstractmethod
    def sum_by_label(self, values: NDArray, row_weights: NDArray | None = None) -> NDArray: ...

    @abstractmethod
    def locate(self, mask: NDArray[np.bool_]) -> tuple[Places, Places]:
        """The rows and the labels of these entries."""

    @abstractmethod
    def score_of(self, row: int, label: int) -> float:
        """Return the score of one label in one row, or NaN if that pair is not listed."""

    @abstractmethod
    def ranks(self) -> NDArray:
        """For each entry, how many of its row's scores are higher."""


def entries_of(scores: Matrix) -> Entries:
    return DenseEntries(scores) if isinstance(scores, np.ndarray) else ListedEntries(scores)


class DenseEntries(Entries):
    @property
    def values(self) -> NDArray:
        return self.matrix

    def with_values(self, values: NDArray) -> Matrix:
        return values

    def blocks(self) -> Iterator[tuple[slice, slice, Entries]]:
        n_rows, n_labels = self.matrix.shape
        step = max(1, _ENTRIES_PER_BLOCK // n_labels)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            yield rows, rows, DenseEntries(self.matrix[rows])

    def edge_blocks(self, edges: Edges) -> Iterator[EdgeBlock]:
        n_labels = self.matrix.shape[1]
        for rows, _, block in self.blocks():
            row = np.arange(len(block.matrix))
            among = Edges(*((row[:, None] * n_labels + ends).ravel() for ends in edges))
            span = slice(rows.start * n_labels, rows.stop * n_labels)
            yield EdgeBlock(span, among, row.repeat(len(edges.children)))

    def of_rows(self, rows: Places) -> Places:
        return rows

    def from_rows(self, per_row: NDArray) -> NDArray:
        return np.broadcast_to(per_row[:, None], self.matrix.shape)

    def from_labels(self, per_label: NDArray) -> NDArray:
        return per_label

    def sum_by_row(self, values: NDArray) -> NDArray:
        return values.sum(axis=1)

    def sum_by_label(self, values: NDArray, row_weights: NDArray | None = None) -> NDArray:
        return values.sum(axis=0) if row_weights is None else np.einsum("n,nc->c", row_weights, values)

    def locate(self, mask: NDArray[np.bool_]) -> tuple[Places, Places]:
        return np.divmod(np.flatnonzero(mask), self.matrix.shape[1])

    def score_of(self, row: int, label: int) -> float:
        return float(self.matrix[row, label])

    def ranks(self) -> NDArray:
        every = matrix.from_dense(self.matrix, np.ones(self.matrix.shape, bool))
        return ListedEntries(every).ranks().reshape(self.matrix.shape)


class ListedEntries(Entries):
    """The entries of a CSR matrix. On scattered entries, `take` and `compress` are quicker than indexing."""

    @cached_property
    def row(self) -> Places:
        """The row of each entry."""
        return matrix.rows_of(self.matrix)

    @property
    def values(self) -> NDArray:
        return self.matrix.data

    def with_values(self, values: NDArray) -> Matrix:
        return matrix.with_data(self.matrix, values)

    def blocks(self) -> Iterator[tuple[slice, slice, Entries]]:
        whole = self.matrix
        for rows in matrix.row_blocks(whole):
            starts = whole.indptr[rows.start : rows.stop + 1]
            span = slice(starts[0], starts[-1])
            part = matrix.from_indptr(
                starts - starts[0], whole.indices[span], whole.data[span], whole.shape[1]
            )
            yield rows, span, ListedEntries(part)

    def edge_blocks(self, edges: Edges) -> Iterator[EdgeBlock]:
        n_labels = self.matrix.shape[1]
        parents_of = matrix.from_pairs(*edges, np.ones(len(edges.children)), (n_labels, n_labels))
        for _, span, block in self.blocks():
            listed = block.matrix
            places, sizes = matrix.spans(parents_of.indptr, listed.indices)
            child, row = np.arange(listed.nnz).repeat(sizes), matrix.rows_of(listed).repeat(sizes)
            parent = matrix.find(
                row * np.int64(n_labels) + parents_of.indices[places], matrix.keys_of(listed)
            )
            both = parent >= 0
            yield EdgeBlock(span, Edges(child[both], parent[both]), row[both])

    def of_rows(self, rows: Places) -> Places:
        return matrix.spans(self.matrix.indptr, rows)[0]

    def from_rows(self, per_row: NDArray) -> NDArray:
        return per_row.repeat(np.diff(self.matrix.indptr))

    def from_labels(self, per_label: NDArray) -> NDArray:
        return per_label.take(self.matrix.indices)

    def sum_by_row(self, values: NDArray) -> NDArray:
        if values.dtype == bool:
            return np.bincount(self.row.compress(values), minlength=self.matrix.shape[0])
        return np.bincount(self.row, values, self.matrix.shape[0])

    def sum_by_label(self, values: NDArray, row_weights: NDArray | None = None) -> NDArray:
        labels, n_labels = self.matrix.indices, self.matrix.shape[1]
        if row_weights is not None:
            values = values * self.from_rows(row_weights)
        if values.dtype == bool:
            return np.bincount(labels.compress(values), minlength=n_labels)
        return np.bincount(labels, values, n_labels)

    def locate(self, mask: NDArray[np.bool_]) -> tuple[Places, Places]:
        return self.row.compress(mask), self.matrix.indices.compress(mask)

    def score_of(self, row: int, label: int) -> float:
        of_row = slice(*self.matrix.indptr[row : row + 2])
        found = self.matrix.data[of_row][self.matrix.indices[of_row] == label]
        return float(found[0]) if len(found) else np.nan

    def ranks(self) -> NDArray:
        return matrix.ranks(self.matrix, ties_share=True)
