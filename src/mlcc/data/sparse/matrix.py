"""Functions on scipy's CSR arrays that treat them as lists of entries.

A stored 0 is a listed score, and a row's entries keep their order, which breaks ties. Most of scipy's
operations drop stored zeros or sort the entries, so these functions work on `data`, `indices` and `indptr`.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = Any  # a scipy.sparse.csr_array
Places = NDArray[np.integer]

_ENTRIES_PER_BLOCK = 1 << 16


def from_indptr(starts: Places, labels: Places, values: NDArray, n_labels: int) -> Matrix:
    from scipy.sparse import csr_array

    kind = np.int32 if max(len(labels), n_labels) < 2**31 else np.int64
    parts = values, labels.astype(kind, copy=False), starts.astype(kind, copy=False)
    return csr_array(parts, shape=(len(starts) - 1, n_labels))


def from_pairs(rows: Places, labels: Places, values: NDArray, shape: tuple[int, int]) -> Matrix:
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows, kind="stable")
        rows, labels, values = rows[order], labels[order], values[order]
    return from_indptr(rows.searchsorted(np.arange(shape[0] + 1, dtype=rows.dtype)), labels, values, shape[1])


def empty(shape: tuple[int, ...]) -> Matrix:
    return from_indptr(
        np.zeros(shape[0] + 1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32), shape[1]
    )


def from_lists(lists: Sequence[Collection[int]], n_labels: int) -> Matrix:
    """Build a matrix with a 1 for each label that each row lists."""
    starts, labels = np.cumsum([0, *map(len, lists)]), np.fromiter(chain.from_iterable(lists), np.int32)
    return from_indptr(starts, labels, np.ones(len(labels), np.float32), n_labels)


def from_scipy(given: Any) -> Matrix:
    """From any of scipy's formats, as floats."""
    given = given.tocsr()
    narrow = given.dtype == np.float32 or given.dtype.kind in "biu"
    values = given.data.astype(np.float32 if narrow else np.float64)
    return from_indptr(given.indptr.copy(), given.indices.copy(), values, given.shape[1])


def from_dense(values: NDArray, listed: NDArray[np.bool_]) -> Matrix:
    return from_pairs(*np.nonzero(listed), values[listed], values.shape)  # type: ignore[call-arg, arg-type]


def stacked(parts: Sequence[Matrix]) -> Matrix:
    starts = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
    labels, values = (np.concatenate([getattr(part, name) for part in parts]) for name in ("indices", "data"))
    return from_indptr(starts, labels, values, parts[0].shape[1])


def with_data(matrix: Matrix, values: NDArray) -> Matrix:
    return from_indptr(matrix.indptr, matrix.indices, values, matrix.shape[1])


def rows_of(matrix: Matrix) -> Places:
    """Each entry's row."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def keys_of(matrix: Matrix) -> NDArray[np.int64]:
    """A number for each entry's pair of row and label."""
    keys = np.repeat(np.arange(matrix.shape[0], dtype=np.int64) * matrix.shape[1], np.diff(matrix.indptr))
    keys += matrix.indices
    return keys


def only(matrix: Matrix, kept: NDArray[np.bool_]) -> Matrix:
    """Keep the entries that the mask `kept` selects."""
    if kept.all():
        return matrix
    starts = np.flatnonzero(kept).searchsorted(matrix.indptr)
    return from_indptr(starts, matrix.indices[kept], matrix.data[kept], matrix.shape[1])


def with_columns(matrix: Matrix, columns: Places, n_labels: int) -> Matrix:
    """Label c moves to `columns[c]`, or is dropped where that is −1."""
    labels = columns.astype(np.int32)[matrix.indices]
    return only(from_indptr(matrix.indptr, labels, matrix.data, n_labels), labels >= 0)


def with_rows(matrix: Matrix, rows: Places, n_rows: int) -> Matrix:
    """Row r moves to `rows[r]`, or is dropped where that is −1. Rows that meet are joined."""
    if n_rows == len(rows) and np.array_equal(rows, np.arange(n_rows)):
        return matrix
    matrix = only(matrix, np.repeat(rows >= 0, np.diff(matrix.indptr)))
    return from_pairs(rows[rows_of(matrix)], matrix.indices, matrix.data, (n_rows, matrix.shape[1]))


def spans(starts: Places, which: Places) -> tuple[Places, Places]:
    """Return the positions of the entries of the rows `which`, end to end, and the count for each row."""
    sizes = starts[which + 1] - starts[which]
    return np.repeat(starts[which] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum()), sizes


def label_order(matrix: Matrix) -> Places:
    """The positions of the entries, by label and then by row."""
    return _positions_by_label(matrix).data


def _positions_by_label(matrix: Matrix) -> Any:
    """scipy's conversion is a counting sort."""
    return with_data(matrix, np.arange(matrix.nnz, dtype=matrix.indices.dtype)).tocsc()


def by_label(matrix: Matrix, labels: Places) -> Iterator[tuple[Places, Places]]:
    """For each of these labels, the positions of its entries and their rows, in the order of the rows."""
    columns = _positions_by_label(matrix)
    for start, end in zip(columns.indptr[labels].tolist(), columns.indptr[labels + 1].tolist(), strict=True):
        yield columns.data[start:end], columns.indices[start:end]


def max_of_duplicates(matrix: Matrix) -> tuple[Matrix, Places]:
    """Merge the entries of each repeated pair into the first, with their highest value.

    Also return the positions of the entries whose value differed from that highest one.
    """
    keys = keys_of(matrix)
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return matrix, np.empty(0, np.intp)
    _, first, pair = np.unique(keys_of(matrix), return_index=True, return_inverse=True)
    highest = matrix.data[first]
    np.fmax.at(highest, pair, matrix.data)
    best = highest[pair]
    superseded = np.flatnonzero((matrix.data != best) & ~np.isnan(best))
    return only(with_data(matrix, best), first[pair] == np.arange(len(pair))), superseded


def find(keys: NDArray[np.int64], among: NDArray[np.int64]) -> Places:
    """Return the position of each key in `among`, whose values are distinct, or −1 if it is not there."""
    if not len(among):
        return np.full(len(keys), -1)
    order = np.argsort(among, kind="stable")
    ordered, found = among[order], np.empty(len(keys), np.min_scalar_type(-len(among) - 1))
    for start in range(0, len(keys), _ENTRIES_PER_BLOCK):
        block = slice(start, start + _ENTRIES_PER_BLOCK)
        near = ordered.searchsorted(keys[block]).clip(max=len(among) - 1)
        found[block] = np.where(ordered[near] == keys[block], order[near], -1)
    return found


def row_blocks(matrix: Matrix) -> Iterator[slice]:
    """Runs of whole rows, so that temporaries do not grow with the data."""
    firsts = matrix.indptr.searchsorted(np.arange(0, matrix.nnz, _ENTRIES_PER_BLOCK), "right") - 1
    bounds = np.unique([0, *firsts, matrix.shape[0]]).tolist()
    return map(slice, bounds, bounds[1:])


def ranks(matrix: Matrix, *, ties_share: bool = False) -> NDArray[np.int32]:
    """Rank each entry within its row, from 0 for the highest. Ties keep their order, or share a rank."""
    found = np.empty(matrix.nnz, np.int32)
    for block in row_blocks(matrix):
        starts = matrix.indptr[block.start : block.stop + 1]
        entries, sizes = slice(starts[0], starts[-1]), np.diff(starts)
        values, first = matrix.data[entries], np.repeat(starts[:-1] - starts[0], sizes)
        place = np.arange(len(values))
        order: Places = place
        if ((values[1:] > values[:-1]) & (first[1:] == first[:-1])).any():  # most files list the best first
            order = _falling_within_rows(values, first, sizes)
        if ties_share:
            is_new = (place == first) | (values[order] != np.roll(values[order], 1))
            place = np.maximum.accumulate(place * is_new)
        found[entries][order] = place - first
    return found


def _falling_within_rows(values: NDArray, first: Places, sizes: Places) -> Places:
    """Argsort the entries by row and then by falling value. `first` is where each entry's row starts."""
    if sizes.min() == sizes.max():  # many short sorts are far quicker than one long one
        return first + np.argsort(-values.reshape(len(sizes), -1), kind="stable").ravel()
    return np.lexsort((-values, first))
