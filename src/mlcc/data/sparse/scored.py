"""Top-k scores with their true labels, checked and matched."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data import checks
from mlcc.data.entries import Entries, ListedEntries
from mlcc.data.score_set import UNKNOWN, LabelColumn, ScoreSet
from mlcc.data.selection import announce_selections, find_selections
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix, Places
from mlcc.data.table import Table
from mlcc.errors import InputError
from mlcc.support import Kind

# Misses can be counted if unlisted pairs are known at least this often, relative to the listed ones.
_MIN_KNOWN_RATIO = 0.9


@dataclass(frozen=True, eq=False)
class SparseScoredLabels(ScoreSet):
    """A pair that is not listed was scored below its row's listed ones: it is never a yes.

    Its `selections` are of all the listed entries together, under the number 0.
    """

    kind: ClassVar[Kind] = Kind.TOP_K

    missed: Matrix = field(kw_only=True)  # N × C; its entries are the true labels that are not listed

    @classmethod
    def from_tables(cls, scores: Table, truth: Table, logits: bool, **fields: Any) -> "SparseScoredLabels":
        """Build it from tables of scores and true labels that have been matched."""
        given = truth.values
        place = matrix.find(matrix.keys_of(scores.values), matrix.keys_of(given))
        is_partial = (
            np.zeros(len(truth), bool) if truth.partly_labelled_rows is None else truth.partly_labelled_rows
        )
        y = np.append(np.nan_to_num(given.data, nan=UNKNOWN), 0).astype(np.int8)[place]
        y[(place < 0) & np.repeat(is_partial, np.diff(scores.values.indptr))] = UNKNOWN
        is_missed = np.asarray(given.data == 1)
        is_missed[place[place >= 0]] = False
        if (y == UNKNOWN).all():
            raise InputError(f"{truth.source} says of no pair that {scores.source} lists whether it is true.")
        values = checks.checked_sparse_scale(scores, logits).values
        scored = cls(values, y, scores.labels, logits, missed=matrix.only(given, is_missed), **fields)
        return _with_coverage_checked(scored, truth, is_partial)

    @cached_property
    def entries(self) -> ListedEntries:
        return ListedEntries(self.scores)

    @property
    def unlisted(self) -> Entries:
        return ListedEntries(self.missed)

    @property
    def row(self) -> Places:
        """The row of each entry."""
        return self.entries.row

    @property
    def label(self) -> Places:
        """The label of each entry."""
        return np.asarray(self.scores.indices)

    def columns(self, labels: Places | None = None) -> Iterator[LabelColumn]:
        labels = np.arange(self.n_labels) if labels is None else labels
        listed, unlisted = (matrix.by_label(each, labels) for each in (self.scores, self.missed))
        for label, (index, rows), (_, unlisted_rows) in zip(labels.tolist(), listed, unlisted, strict=True):
            scores, truth = self.scores.data.take(index), self.truth.take(index)
            yield LabelColumn(self, label, scores, truth, rows, index, unlisted_rows)

    def pooled_column(self, index: Places) -> LabelColumn:
        """Entries of several labels as if they were of one, in which a row may come more than once."""
        return LabelColumn(self, 0, self.scores.data[index], self.truth[index], self.row[index], index)

    def top_k(self, k: int) -> "SparseScoredLabels":
        return self.known()

    def known(self) -> Self:
        """Without the entries whose true label is unknown."""
        kept = self.truth != UNKNOWN
        return self if kept.all() else self._only(kept, np.ones(self.missed.nnz, bool))

    def only_labels(self, labels: Places) -> Self:
        """Keep the entries and the misses of these labels only. The shape stays the same."""
        wanted = np.zeros(self.n_labels, bool)
        wanted[labels] = True
        return self._only(wanted[self.label], wanted[self.missed.indices])

    def true_labels(self, row: int) -> list[str]:
        listed, missed = (slice(*each.indptr[row : row + 2]) for each in (self.scores, self.missed))
        true = [*self.label[listed][self.truth[listed] == 1], *self.missed.indices[missed]]
        return [self.labels[label] for label in true]

    def weighted_counts(self) -> NDArray[np.float64]:
        """Every row that does not have a label counts as a negative, listed or not."""
        positives = self.positives(self.weights)
        return np.array([self.row_weights().sum() - positives, positives], np.float64)

    def take(self, rows: Places) -> Self:
        return self._take(rows, [self.row_id(row) for row in rows.tolist()])

    def hiding(self, rows: Places) -> Self:
        hidden = self._row_mask(rows)
        truth = np.where(self.entries.from_rows(hidden), np.int8(UNKNOWN), self.truth)
        return replace(self, truth=truth, missed=matrix.only(self.missed, ~self.unlisted.from_rows(hidden)))

    def without(self, rows: Places) -> Self:
        """The rows are dropped, since a fit to top-k scores passes over every entry many times."""
        return self._take(np.flatnonzero(~self._row_mask(rows)), ids=None)

    def _row_mask(self, rows: Places) -> NDArray[np.bool_]:
        mask = np.zeros(len(self), bool)
        mask[rows] = True
        return mask

    def _take(self, rows: Places, ids: list[str] | None) -> Self:
        return replace(
            self,
            scores=self.scores[rows],
            truth=self.truth[self.entries.of_rows(rows)],
            missed=self.missed[rows],
            ids=ids,
            **self._row_fields(rows),
        )

    def _only(self, listed: NDArray[np.bool_], missed: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            scores=matrix.only(self.scores, listed),
            truth=self.truth[listed],
            missed=matrix.only(self.missed, missed),
        )


def _with_coverage_checked(
    scored: SparseScoredLabels, truth: Table, is_partial: NDArray[np.bool_]
) -> SparseScoredLabels:
    """Where some true labels are unknown, record whether the known ones are a fair sample."""
    given, entries = truth.values, scored.scores.nnz
    is_unknown, in_partial_row = np.isnan(given.data), np.repeat(is_partial, np.diff(given.indptr))
    if not (is_unknown.any() or is_partial.any()):
        return scored
    known = (
        (~is_partial).sum() * scored.n_labels
        - (is_unknown & ~in_partial_row).sum()
        + (~is_unknown & in_partial_row).sum()
    )
    known_listed = np.count_nonzero(scored.truth != UNKNOWN)
    unlisted = len(scored) * scored.n_labels - entries
    checked = bool(known - known_listed >= _MIN_KNOWN_RATIO * unlisted * known_listed / entries)
    if not checked:
        note(f"{truth.source} leaves many unlisted pairs unknown, so the model's misses cannot be counted.")
    units = scored.row if scored.groups is None else scored.groups[scored.row]
    found = find_selections([(scored.truth, scored.scores.data)], 1, units)
    announce_selections(found, ["the listed entries"], scored.source)
    return replace(scored, unlisted_checked=checked, selections=found)
