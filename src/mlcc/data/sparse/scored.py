"""Top-k scores with their true labels, checked and matched."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.entries import Entries, ListedEntries
from mlcc.data.score_set import UNKNOWN, LabelColumn, ScoreSet
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix, Places
from mlcc.support import Kind


@dataclass(frozen=True, eq=False)
class SparseScoredLabels(ScoreSet):
    """A pair that is not listed was scored below its row's listed ones: it is never a yes.

    Its `selections` are of all the listed entries together, under the number 0.
    """

    kind: ClassVar[Kind] = Kind.TOP_K

    missed: Matrix = field(kw_only=True)  # N × C; its entries are the true labels that are not listed

    @cached_property
    def entries(self) -> ListedEntries:
        return ListedEntries(self.scores)

    @property
    def unlisted(self) -> Entries:
        return ListedEntries(self.missed)

    @property
    def row(self) -> Places:
        """Of each entry."""
        return self.entries.row

    @property
    def label(self) -> Places:
        """Of each entry."""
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
        """With no entry and no miss for any other label."""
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
        hidden = self._mark(rows)
        truth = np.where(self.entries.from_rows(hidden), np.int8(UNKNOWN), self.truth)
        return replace(self, truth=truth, missed=matrix.only(self.missed, ~self.unlisted.from_rows(hidden)))

    def without(self, rows: Places) -> Self:
        """The rows are dropped, since a fit to top-k scores passes over every entry many times."""
        return self._take(np.flatnonzero(~self._mark(rows)), ids=None)

    def _mark(self, rows: Places) -> NDArray[np.bool_]:
        marked = np.zeros(len(self), bool)
        marked[rows] = True
        return marked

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
