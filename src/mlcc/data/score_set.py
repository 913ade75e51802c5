"""Scores with their true labels, checked and matched: what metrics and calibrators take.

`ScoredLabels` has a score for every label of every row, and `SparseScoredLabels` lists only some. Both are
read through the three views here: blocks of entries, one label's column, and each row's top labels.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.entries import Entries, entries_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.selection import Selection
from mlcc.data.slices import Slicing
from mlcc.data.sparse.matrix import Matrix, Places
from mlcc.data.splits import folds
from mlcc.data.table import check_encoding
from mlcc.support import Kind

if TYPE_CHECKING:
    from mlcc.data.sparse.scored import SparseScoredLabels

UNKNOWN = -1  # in `ScoreSet.truth`
FOLDS = 5


@dataclass(frozen=True, eq=False)
class ScoreSet(ABC):
    kind: ClassVar[Kind]

    scores: Matrix  # N × C, in float32 or float64
    truth: NDArray[np.int8]  # for each entry: 0, 1 or UNKNOWN
    labels: list[str]
    logits: bool = False
    named: bool = True  # False where the labels are column numbers
    ids: list[str] | None = None
    groups: NDArray[np.intp] | None = None  # a number for each row; rows that share one are not independent
    grouped_by: str | None = None  # the column that gave the groups
    slices: NDArray[np.str_] | None = None  # for each row, the slice that it is in
    slicing: Slicing | None = None  # what gave the slices
    source: str = "the scores"  # what messages call the scores
    weights: NDArray[np.float64] | None = None  # how many rows each stands for; a row of 0 is all UNKNOWN
    # The labels whose known entries are no fair sample. They are found once, so hiding rows adds none.
    selections: dict[int, Selection] = field(default_factory=dict)
    hierarchy: Hierarchy | None = None  # along which both were passed up
    added: int = 0  # how many of the last labels the scores had no column for, such as ancestors
    per_file: bool = False  # whether each score is the highest of a recording's clips
    assumed_encoding: str | None = None  # set where the labels' names come from a file that is not Unicode
    unlisted_checked: bool = True  # False where the true labels say less of unlisted pairs than of listed

    def __len__(self) -> int:
        return int(self.scores.shape[0])

    @cached_property
    def entries(self) -> Entries:
        return entries_of(self.scores)

    @abstractmethod
    def columns(self, labels: Places | None = None) -> Iterator["LabelColumn"]:
        """Yield a column for each of these labels, or for every label."""

    @abstractmethod
    def top_k(self, k: int) -> "SparseScoredLabels":
        """Lists that hold at least each row's k highest known scores."""

    @property
    @abstractmethod
    def unlisted(self) -> Entries:
        """The true labels that have no score, each with a value of 1."""

    @abstractmethod
    def take(self, rows: Places) -> Self:
        """Return these rows. Rows without ids get their old positions as ids."""

    @abstractmethod
    def hiding(self, rows: Places) -> Self:
        """Return a copy in which these rows' true labels are unknown."""

    def without(self, rows: Places) -> Self:
        """Leave these rows out of a fit. By default they are hidden, which needs no copy of the scores."""
        return self.hiding(rows)

    def sliced(self, slicing: Slicing | None, rows: Any) -> Self:
        """Assign each row to its slice. `rows` holds the slicing's columns, in the order of the scores."""
        if slicing is None:
            return self
        slicing = slicing.fitted(rows)
        return replace(self, slicing=slicing, slices=slicing.names(rows))

    def rows_of_slices(self) -> dict[str, NDArray[np.intp]]:
        """Map each slice to its rows, in display order. The result is empty if there are no slices."""
        if self.slices is None:
            return {}
        names, slice_of_row = np.unique(self.slices, return_inverse=True)
        rows = {name: np.flatnonzero(slice_of_row == at) for at, name in enumerate(names.tolist())}
        order = sorted(rows, key=self.slicing.sort_key) if self.slicing else rows
        return {name: rows[name] for name in order}

    def with_values(self, values: NDArray[np.floating], *, logits: bool) -> Self:
        """Other scores for the same entries."""
        return replace(self, scores=self.entries.with_values(values), logits=logits)

    @property
    def sparse(self) -> bool:
        """As the option of that name: whether the rows list only some labels."""
        return self.kind is Kind.TOP_K

    @property
    def n_labels(self) -> int:
        return len(self.labels)

    @property
    def n_independent(self) -> int:
        """The number of groups, or else of rows."""
        return len(self) if self.groups is None else len(np.unique(self.groups))

    def check_encoding(self) -> None:
        """For a caller that stores the labels' names, which a wrong encoding would garble."""
        check_encoding("The file that names the labels", self.assumed_encoding, self.labels)

    def row_id(self, row: int) -> str:
        return str(row) if self.ids is None else self.ids[row]

    def row_weights(self) -> NDArray[np.float64]:
        return np.ones(len(self)) if self.weights is None else self.weights

    def entry_weights(self) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.entries.from_rows(self.weights)

    @abstractmethod
    def true_labels(self, row: int) -> list[str]: ...

    def positives(self, row_weights: NDArray[np.float64] | None = None) -> NDArray:
        """Count the positives of each label, whether or not they have a listed score."""
        listed = self.entries.sum_by_label(self.truth == 1, row_weights)
        return listed + self.unlisted.sum_by_label(self.unlisted.values > 0, row_weights)

    @abstractmethod
    def weighted_counts(self) -> NDArray[np.float64]:
        """The summed weights of each label's negatives and positives, as 2 × C."""

    def probability(self, scores: NDArray) -> NDArray[np.float64]:
        """Some of these scores, as probabilities."""
        scores = np.asarray(scores, dtype=np.float64)
        if not self.logits:
            return scores
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-scores))

    def says_yes(self, scores: NDArray) -> NDArray[np.bool_]:
        """Which of these scores reach a probability of 0.5."""
        return scores >= (0 if self.logits else 0.5)

    def folds(self) -> NDArray[np.intp]:
        """A fold number for each row: five folds, or one for each row or group where there are fewer."""
        k = min(FOLDS, self.n_independent)
        return folds(len(self), k, groups=self.groups) if k > 1 else np.zeros(len(self), dtype=np.intp)

    def _row_fields(self, rows: Places) -> dict[str, Any]:
        """The fields other than the ids that have a value for each row, for these rows."""
        fields = {"groups": self.groups, "slices": self.slices, "weights": self.weights}
        return {name: None if values is None else values[rows] for name, values in fields.items()}


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """One label's entries, with the unknown ones among them."""

    scored: ScoreSet
    label: int
    scores: NDArray[np.floating]
    truth: NDArray[np.int8]
    rows: Places
    index: Any  # takes these entries from an array of all entries
    unlisted: Places | None = None  # the rows where it is true and has no score; None where all have one

    @property
    def groups(self) -> NDArray[np.intp] | None:
        return None if self.scored.groups is None else self.scored.groups[self.rows]

    @property
    def weights(self) -> NDArray[np.float64] | None:
        return None if self.scored.weights is None else self.scored.weights[self.rows]

    @property
    def unlisted_weight(self) -> float:
        if self.unlisted is None:
            return 0
        return len(self.unlisted) if self.scored.weights is None else self.scored.weights[self.unlisted].sum()

    def known(self) -> Self:
        """Drop the entries whose true label is unknown. If there are any, the result has no `index`."""
        if (known := self.truth != UNKNOWN).all():
            return self
        return replace(
            self, scores=self.scores[known], truth=self.truth[known], rows=self.rows[known], index=None
        )
