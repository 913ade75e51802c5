"""`ScoredLabels`, the one input of metrics, calibrators and reports, and how two tables become one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note, warn
from mlcc.data import checks
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import align, counts_its_rows, rows_match_by_id, without_marks
from mlcc.data.selection import Selection, announce_selections, find_selections
from mlcc.data.splits import folds
from mlcc.data.table import Table, unnamed_labels
from mlcc.errors import InputError, listed

UNKNOWN = -1  # in `ScoredLabels.truth`
FOLDS = 5
_LABELS_PER_BLOCK = 16  # one cache line of float32, so that transposing reads each line once
_ROWS_PER_TILE = 256
_ENTRIES_PER_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class ScoredLabels:
    """Scores and true labels for N rows and C labels, checked and in one order.

    It hands out a label or a block of rows at a time, so that no step needs a float64 copy of all scores.
    """

    scores: NDArray[np.floating]  # N × C, in float32 or float64
    truth: NDArray[np.int8]  # N × C of 0, 1 and UNKNOWN
    labels: list[str]
    logits: bool = False
    named: bool = True  # False where the labels are column numbers
    ids: list[str] | None = None
    groups: NDArray[np.intp] | None = None  # a number for each row; rows that share one are not independent
    slices: NDArray[np.str_] | None = None  # for each row, the slice that it is in
    source: str = "the scores"  # what messages call the scores
    id_column: str = "id"  # the header of the ids
    weights: NDArray[np.float64] | None = None  # how many rows each stands for; only calibrators read them
    # The labels whose known entries are no fair sample. They are found once, so hiding rows adds none.
    selections: dict[int, Selection] = field(default_factory=dict)
    hierarchy: Hierarchy | None = None  # along which both were passed up
    added: int = 0  # how many of the last labels are ancestors, which a hierarchy added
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
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def n_labels(self) -> int:
        return len(self.labels)

    @property
    def n_independent(self) -> int:
        """The number of groups, or else of rows."""
        return len(self) if self.groups is None else len(np.unique(self.groups))

    def row_id(self, row: int) -> str:
        return str(row) if self.ids is None else self.ids[row]

    def true_labels(self, row: int) -> list[str]:
        return [self.labels[label] for label in np.flatnonzero(self.truth[row] == 1)]

    def counts(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The negatives and the positives of each label."""
        return np.count_nonzero(self.truth == 0, axis=0), np.count_nonzero(self.truth == 1, axis=0)

    def positives(self) -> NDArray[np.intp]:
        return self.counts()[1]

    def columns(self) -> Iterator[tuple[NDArray, NDArray]]:
        """Each label's true values and scores, contiguous, with the unknown entries among them."""
        for start in range(0, self.n_labels, _LABELS_PER_BLOCK):
            block = slice(start, start + _LABELS_PER_BLOCK)
            yield from zip(_transposed(self.truth[:, block]), _transposed(self.scores[:, block]), strict=True)

    def known(self, label: int) -> tuple[NDArray[np.float64], NDArray[np.float64], slice | NDArray[np.bool_]]:
        """One label's known entries: their scores, their true values, and which rows they are."""
        y = self.truth[:, label].astype(np.float64)
        unknown = y == UNKNOWN
        rows = ~unknown if unknown.any() else slice(None)
        return self.scores[rows, label].astype(np.float64), y[rows], rows

    def weighted_columns(self) -> Iterator[tuple[NDArray, NDArray, NDArray, slice | NDArray[np.bool_]]]:
        """Each label's known entries: their scores, true values and weights in float64, and their rows."""
        weights = self.row_weights()
        for y, scores in self.columns():
            rows = slice(None) if y.min() != UNKNOWN else y != UNKNOWN
            yield scores[rows].astype(np.float64), y[rows].astype(np.float64), weights[rows], rows

    def weighted_counts(self) -> NDArray[np.float64]:
        """The summed weights of each label's negatives and positives, as 2 × C."""
        if self.weights is None:
            return np.array(self.counts(), np.float64)
        sums = [np.bincount(y == 1, weights, 2) for _, y, weights, _ in self.weighted_columns()]
        return np.array(sums, np.float64).T

    def row_weights(self) -> NDArray[np.float64]:
        return np.ones(len(self)) if self.weights is None else self.weights

    def row_blocks(self) -> Iterator[slice]:
        step = max(1, _ENTRIES_PER_BLOCK // self.n_labels)
        return (slice(start, start + step) for start in range(0, len(self), step))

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

    def take(self, rows: NDArray[np.integer]) -> Self:
        """Rows without ids keep their old positions as ids."""
        return replace(
            self,
            scores=self.scores[rows],
            truth=self.truth[rows],
            ids=[self.row_id(row) for row in rows.tolist()],
            groups=None if self.groups is None else self.groups[rows],
            slices=None if self.slices is None else self.slices[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def hiding(self, rows: NDArray[np.integer]) -> Self:
        """With these rows' true labels unknown, which holds them out with no copy of the scores."""
        truth = self.truth.copy()
        truth[rows] = UNKNOWN
        return replace(self, truth=truth)

    def folds(self) -> NDArray[np.intp]:
        return folds_of(len(self), self.groups)


def folds_of(n_rows: int, groups: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """A fold number for each row: five folds, or one for each row or group where there are fewer."""
    k = min(FOLDS, n_rows if groups is None else len(np.unique(groups)))
    return folds(n_rows, k, groups=groups) if k > 1 else np.zeros(n_rows, dtype=np.intp)


def by_label(values: NDArray) -> NDArray:
    """A copy in which each label's entries lie together. It is made in tiles that fit the cache."""
    out = np.empty(values.shape, values.dtype, order="F")
    for start in range(0, len(values), _ROWS_PER_TILE):
        out[start : start + _ROWS_PER_TILE] = values[start : start + _ROWS_PER_TILE]
    return out


def _transposed(block: NDArray) -> NDArray:
    return (block if block.flags.f_contiguous else by_label(block)).T


def aligned_pair(scores: Table, truth: Table, hierarchy: Hierarchy | None = None) -> tuple[Table, Table]:
    """The two tables in the scores' order, both with the label names and ids that either one gave."""
    if hierarchy is not None:
        return _passed_up(
            *((scores, truth) if scores.named and truth.named else aligned_pair(scores, truth)), hierarchy
        )
    by_position = not rows_match_by_id(scores, truth)
    truth = align(scores, truth)
    if truth.ids is not None and (scores.ids is None or (by_position and counts_its_rows(scores))):
        scores = replace(scores, ids=truth.ids, id_column=truth.id_column)
    scores = replace(scores, labels=truth.labels, named=scores.named or truth.named)
    return scores, replace(truth, ids=scores.ids, id_column=scores.id_column)


def _passed_up(scores: Table, truth: Table, hierarchy: Hierarchy) -> tuple[Table, Table]:
    """A true label that has no scores still counts for its ancestors."""
    above, true = hierarchy.passed_up_pair(*without_marks(scores, truth))
    unscored = (hierarchy.parents.keys() & true.labels) - set(above.labels)
    if unscored:
        note(f"{truth.source}: {listed(sorted(unscored))} has no scores, and counts only for its ancestors.")
        true = true.with_labels([at for at, name in enumerate(true.labels) if name not in unscored])
    return aligned_pair(above, true)


def scored_labels(
    scores: Table,
    truth: Table,
    *,
    logits: bool,
    groups: Sequence[str] | NDArray[np.str_] | None = None,
    by: Sequence[str] | NDArray[np.str_] | None = None,
    needs_negatives: bool = True,
    hierarchy: Hierarchy | None = None,
) -> ScoredLabels:
    """From an aligned pair. The checks that need all rows, or both tables, are made here and nowhere else."""
    checks.check_usable(truth, needs_negatives=needs_negatives)
    checks.check_gaps(scores, logits)
    groups, by = checks.checked_groups(groups, by)
    scored = ScoredLabels.from_arrays(
        truth.values, scores.values, scores.labels, logits=logits, groups=groups, ids=scores.ids
    )
    scored = _reviewed(
        replace(
            scored,
            named=scores.named,
            slices=by,
            source=scores.source,
            id_column=scores.id_column,
            hierarchy=hierarchy,
            added=scores.added,
            truth_reordered=truth.reordered,
        )
    )
    # Where only positives need be listed, the known entries are not meant to be a sample.
    return _with_selections(scored) if needs_negatives else scored


def with_scores(scored: ScoredLabels, other: Table) -> ScoredLabels:
    """The same rows and true labels with another model's scores, which are matched to them."""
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
    rows, columns = _places(scored, other)
    scores = np.empty(scored.scores.shape, np.promote_types(other.values.dtype, np.float32))
    scores[np.ix_(rows, columns)] = other.values
    return _with_selections(_reviewed(replace(scored, scores=scores, source=other.source)))


def _places(scored: ScoredLabels, other: Table) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    """Where each row and each column of `other` belongs, found by aligning a table of numbered entries."""
    size = scored.scores.size
    numbers: Any = np.arange(size, dtype=np.min_scalar_type(size)).reshape(scored.scores.shape)
    first = Table(
        scored.ids,
        scored.labels,
        numbers,
        source=scored.source,
        named=scored.named,
        id_column=scored.id_column,
    )
    aligned = align(replace(other, id_parts=()), first).values  # `scored` keeps its ids whole
    return aligned[:, 0].astype(np.intp) // scored.n_labels, aligned[0].astype(np.intp) % scored.n_labels


def _reviewed(scored: ScoredLabels) -> ScoredLabels:
    """With rounding errors clipped, after checking that the scores are what they are said to be."""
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
    if scored.truth.min() != UNKNOWN:
        return scored
    selections = find_selections(scored.columns(), scored.n_labels, scored.groups)
    announce_selections(selections, scored.labels, scored.source)
    return replace(scored, selections=selections)
