"""`ScoredLabels`, which has a score for every label of every row, and how it is built from two tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.console import silenced, warn
from mlcc.data import checks
from mlcc.data.entries import Entries, ListedEntries
from mlcc.data.groups import UNNAMED_GROUPS, Groups
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import match
from mlcc.data.matching.order import has_shuffled_row_numbers
from mlcc.data.score_set import UNKNOWN, LabelColumn, ScoreSet
from mlcc.data.selection import announce_selections, find_selections
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Places
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.data.table import Table, unnamed_labels
from mlcc.errors import InputError
from mlcc.support import Kind

_LABELS_PER_BLOCK = 16  # one cache line of float32, so that transposing reads each line once
_ROWS_PER_TILE = 256


@dataclass(frozen=True, eq=False)
class ScoredLabels(ScoreSet):
    """Dense scores: `scores` and `truth` are both arrays of N rows × C labels."""

    kind: ClassVar[Kind] = Kind.DENSE

    id_column: str = "id"  # the header of the ids
    truth_reordered: bool = False  # whether the true labels came in another order than the scores

    @classmethod
    def from_arrays(
        cls,
        truth: NDArray,
        scores: NDArray,
        labels: Sequence[str] | None = None,
        *,
        logits: bool = False,
        groups: Sequence[Any] | NDArray | None = None,
        ids: list[str] | None = None,
    ) -> Self:
        """From arrays that need no check, such as mlcc's own. `truth` has NaN where it is unknown."""
        codes = np.empty(truth.shape, np.int8)
        np.fmax(truth, np.int8(UNKNOWN), out=codes, casting="unsafe")
        return cls(
            scores.astype(np.promote_types(scores.dtype, np.float32), copy=False),  # float16 sorts slowly
            codes,
            unnamed_labels(scores.shape[1]) if labels is None else list(labels),
            bool(logits),
            named=labels is not None,
            ids=ids,
            groups=None if groups is None else np.unique(groups, return_inverse=True)[1],
            grouped_by=None if groups is None else UNNAMED_GROUPS,
        )

    @classmethod
    def from_entries(cls, scored: SparseScoredLabels, which: Places | slice = slice(None)) -> Self:
        """Listed entries as the rows of a single label."""
        weights = None if scored.weights is None else scored.weights[scored.row[which]]
        scores, truth = scored.scores.data[which, None], scored.truth[which, None]
        return cls(scores, truth, ["listed"], scored.logits, weights=weights)

    @cached_property
    def unlisted(self) -> Entries:
        return ListedEntries(matrix.empty(self.scores.shape))

    def columns(self, labels: Places | None = None) -> Iterator[LabelColumn]:
        labels, rows = np.arange(self.n_labels) if labels is None else labels, np.arange(len(self))
        for start in range(0, len(labels), _LABELS_PER_BLOCK):
            some = labels[start : start + _LABELS_PER_BLOCK]
            block = slice(some[0], some[-1] + 1) if (np.diff(some) == 1).all() else some  # a slice is quicker
            scores, truth = _transposed(self.scores[:, block]), _transposed(self.truth[:, block])
            for at, label in enumerate(some.tolist()):
                yield LabelColumn(self, label, scores[at], truth[at], rows, (slice(None), label))

    def weighted_columns(self) -> Iterator[tuple[NDArray, NDArray, NDArray, slice | NDArray[np.bool_]]]:
        """Each label's known entries: their scores, true values and weights in float64, and their rows."""
        weights = self.row_weights()
        for column in self.columns():
            scores, y = column.scores, column.truth
            rows = slice(None) if y.min() != UNKNOWN else y != UNKNOWN
            yield scores[rows].astype(np.float64), y[rows].astype(np.float64), weights[rows], rows

    def top_k(self, k: int) -> SparseScoredLabels:
        """List each row's k highest known scores. Ties go in the order of the labels."""
        shape = len(self), min(k, self.n_labels)
        labels, values = np.empty(shape, np.int32), np.empty(shape, self.scores.dtype)
        for rows, span, block in self.entries.blocks():
            remaining = np.ascontiguousarray(np.where(self.truth[span] == UNKNOWN, -np.inf, block.values))
            for rank in range(shape[1]):
                best = np.arange(len(remaining)), remaining.argmax(1)
                labels[rows, rank], values[rows, rank] = best[1], remaining[best]
                remaining[best] = -np.inf
        is_listed = values > -np.inf  # a row may run out of known entries
        starts = np.append(0, is_listed.sum(1).cumsum())
        pairs = is_listed.nonzero()[0], labels[is_listed]
        is_missed = self.truth == 1
        is_missed[pairs] = False
        row, label = self.entries.locate(is_missed)
        return SparseScoredLabels(
            matrix.from_indptr(starts, pairs[1], values[is_listed], self.n_labels),
            self.truth[pairs],
            self.labels,
            self.logits,
            groups=self.groups,
            grouped_by=self.grouped_by,
            weights=self.weights,
            missed=matrix.from_pairs(row, label, np.ones(len(row), np.float32), self.scores.shape),
        )

    def true_labels(self, row: int) -> list[str]:
        return [self.labels[label] for label in np.flatnonzero(self.truth[row] == 1)]

    def weighted_counts(self) -> NDArray[np.float64]:
        return np.array(
            [self.entries.sum_by_label(self.truth == y, self.weights) for y in (0, 1)], np.float64
        )

    def take(self, rows: Places) -> Self:
        ids = [self.row_id(row) for row in rows.tolist()]
        return replace(
            self, scores=self.scores[rows], truth=self.truth[rows], ids=ids, **self._row_fields(rows)
        )

    def hiding(self, rows: Places) -> Self:
        truth = self.truth.copy()
        truth[rows] = UNKNOWN
        return replace(self, truth=truth)


def by_label(values: NDArray) -> NDArray:
    """A copy in which each label's entries lie together. It is made in tiles that fit the cache."""
    out = np.empty(values.shape, values.dtype, order="F")
    for start in range(0, len(values), _ROWS_PER_TILE):
        out[start : start + _ROWS_PER_TILE] = values[start : start + _ROWS_PER_TILE]
    return out


def _transposed(block: NDArray) -> NDArray:
    return (block if block.flags.f_contiguous else by_label(block)).T


def scored_labels(
    scores: Table,
    truth: Table,
    *,
    logits: bool,
    groups: Groups | None = None,
    needs_negatives: bool = True,
    hierarchy: Hierarchy | None = None,
) -> Any:
    """The `ScoreSet` of a matched pair. The checks that need all rows, or both tables, are made here."""
    fields: dict[str, Any] = {
        "named": scores.named,
        "ids": scores.ids,
        "groups": groups and groups.numbers(),
        "grouped_by": groups and groups.column,
        "source": scores.source,
        "hierarchy": hierarchy,
        "added": scores.added,
        "per_file": scores.per_file,
        "assumed_encoding": scores.assumed_encoding,
    }
    if scores.is_sparse:
        return SparseScoredLabels.from_tables(scores, truth, logits, **fields)
    checks.check_usable(truth, needs_negatives=needs_negatives)
    checks.check_gaps(scores, logits)
    scored = ScoredLabels.from_arrays(truth.values, scores.values, scores.labels, logits=logits)
    scored = _with_checked_scores(
        replace(scored, id_column=scores.id_column, truth_reordered=truth.reordered, **fields)
    )
    # Where only positives need be listed, the known entries are not meant to be a sample.
    return _with_selections(scored) if needs_negatives else scored


def with_scores(scored: ScoredLabels, other: Table, *, overlap: bool = False) -> ScoredLabels:
    """The same rows and true labels with another model's scores, which are matched to them."""
    if overlap:
        wanted = Table(
            scored.ids, scored.labels, scored.scores, id_column=scored.id_column, named=scored.named
        )
        with silenced():
            other = match(replace(other, id_parts=()), wanted, overlap=True)[0]
    if len(other) != len(scored):
        raise InputError(
            f"{scored.source} scores {len(scored):,} rows, and {other.source} scores {len(other):,}. "
            "Models are compared on the same rows: keep those that all of them scored."
        )
    if other.ids is None and scored.truth_reordered:
        raise InputError(
            f"{other.source} has no ids, so its rows could be in the order of {scored.source} or in that of "
            "the true labels, which differ. Give it the same ids."
        )
    checks.check_gaps(other, scored.logits)
    if (scored.ids is None or other.ids is None) and has_shuffled_row_numbers(other):
        other = _in_order_of_true_labels(scored, other)
    rows, columns = _positions_in(scored, other)
    scores = np.empty(scored.scores.shape, np.promote_types(other.values.dtype, np.float32))
    scores[np.ix_(rows, columns)] = other.values
    return _with_selections(_with_checked_scores(replace(scored, scores=scores, source=other.source)))


def _in_order_of_true_labels(scored: ScoredLabels, other: Table) -> Table:
    """Return a further model's scores in the row order of `scored`, without their shuffled row numbers.

    Only the true labels show whether the numbers or the positions are right, and `_positions_in` lacks them.
    """
    values = np.where(scored.truth == UNKNOWN, np.float32(np.nan), scored.truth)
    columns = {"position=": unnamed_labels(len(scored))}
    truth = Table(None, scored.labels, values, columns, source="the true labels", named=scored.named)
    positions = np.array(match(other, truth)[1].columns["position="], np.intp)
    return Table(
        None, other.labels, other.values[positions.argsort()], source=other.source, named=other.named
    )


def _positions_in(scored: ScoredLabels, other: Table) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    """Where each row and each column of `other` belongs, found by aligning a table of numbered entries."""
    size = scored.scores.size
    numbers: Any = np.arange(size, dtype=np.min_scalar_type(size)).reshape(scored.scores.shape)
    first = Table(
        scored.ids if other.ids else None,  # by position, ids would only invite a test of their order
        scored.labels,
        numbers,
        source=scored.source,
        named=scored.named,
        id_column=scored.id_column,
    )
    aligned = match(replace(other, id_parts=()), first)[1].values  # `scored` keeps its ids whole
    return aligned[:, 0].astype(np.intp) // scored.n_labels, aligned[0].astype(np.intp) % scored.n_labels


def _with_checked_scores(scored: ScoredLabels) -> ScoredLabels:
    """Check that the scores are on the scale that they are said to be on, and clip rounding errors."""
    scores, truth = scored.scores, scored.truth
    # The first row settles it for nearly all real scores, which saves a pass over the rest.
    if all(((scores[rows] == truth[rows]) | (truth[rows] == UNKNOWN)).all() for rows in (0, slice(None))):
        warn(
            f"{scored.source} and the true labels are equal, so every figure is perfect. Check that the true "
            "labels were not given twice."
        )
    if scored.logits:
        checks.check_are_logits(scores, scores.size, scored.source)
        checks.check_extreme_logits(scores, truth, scored.labels, scored.source)
    elif checks.exceeds_unit_range(scores):
        checks.note_rounding(scored.source)
        return replace(scored, scores=scores.clip(0, 1))
    return scored


def _with_selections(scored: ScoredLabels) -> ScoredLabels:
    """Record the labels whose known entries seem to have been picked by score, and warn of them."""
    if scored.truth.min() != UNKNOWN:
        return scored
    columns = ((column.truth, column.scores) for column in scored.columns())
    selections = find_selections(columns, scored.n_labels, scored.groups)
    announce_selections(selections, scored.labels, scored.source)
    return replace(scored, selections=selections)
