"""`mlcc.Accumulator`: an evaluation, one batch at a time."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from mlcc.api import options
from mlcc.api.batches import Batch, Summary, scored_batches
from mlcc.api.evaluation import EvaluationResult
from mlcc.data import Table
from mlcc.data.frames import collected
from mlcc.data.matching import select_labels
from mlcc.data.objects import as_pair, label_names
from mlcc.errors import InputError, listed
from mlcc.support import Kind, check_options_supported


class Accumulator:
    """Collects a validation loop's batches. `compute` equals `evaluate` on all of them together.

    It keeps a copy of every score in ordinary memory, since mAP needs them all, and holds on to no tensor.
    Accumulators can be pickled, and added up with `merge`, `+` or `sum`, so that workers can share the rows.

    Parameters
    ----------
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    bins : int, default=15
        The number of bins of ECE, ACE and MCE.
    bounded : bool, default=False
        Keep sums and histograms in place of the scores, about 80 kB for each label at most. mAP, AUROC, ACE
        and ECE-ML then come with hard bounds, the other metrics stay exact, and there are no intervals.

    Examples
    --------
    >>> import mlcc
    >>> accumulator = mlcc.Accumulator(labels=["cat", "dog"])
    >>> accumulator.update([[1, 0]], [[0.75, 0.25]])
    >>> accumulator.update([[0, 1]], [[0.25, 0.75]])
    >>> accumulator.compute().brier
    0.0625
    >>> (accumulator + accumulator).compute().rows
    4
    """

    def __init__(
        self,
        *,
        labels: Iterable[str] | None = None,
        logits: bool = False,
        bins: int = 15,
        bounded: bool = False,
    ) -> None:
        options.check_bins(bins)
        self._labels = label_names(labels)
        self._logits, self._bins, self._bounded = bool(logits), int(bins), bool(bounded)
        self.reset()

    def reset(self) -> None:
        """Forget every batch, as between epochs."""
        self._names: list[str] = []
        self._batches: list[Batch] = []
        self._summary: Summary | None = None  # in their place, where the size is bounded

    def update(self, y_true: Any, y_score: Any, *, groups: Any = None) -> None:
        """Add a batch. One that is refused leaves the others as they were.

        Parameters
        ----------
        y_true : array-like of shape (n_rows, n_labels)
            The true labels: 0, 1, or NaN for unknown.
        y_score : array-like of shape (n_rows, n_labels)
            The scores, in any form that `evaluate` takes.
        groups : array-like of shape (n_rows,), optional
            As in `evaluate`. Give it with every batch or with none. A group may span batches. A bounded
            accumulator takes none.
        """
        check_options_supported(Kind.BOUNDED if self._bounded else Kind.DENSE, groups=groups)
        y_true, y_score = collected(y_true), collected(y_score)
        if getattr(y_true, "shape", ())[:1] == getattr(y_score, "shape", ())[:1] == (0,):
            return
        scores, truth, rows = as_pair(
            y_true, y_score, self._labels, logits=self._logits, is_batch=True, groups=groups
        )
        scores = replace(scores, source="this batch")
        if self._names:
            self._check_like_earlier(scores, grouped=groups is not None)
            scores, truth = select_labels(scores, self._names), select_labels(truth, self._names)
        batch = Batch(
            scores.labels, truth.values.astype(np.float32), scores.values.copy(), rows.get("groups")
        )
        if self._bounded:
            self._add_summary(Summary.from_batch(batch, logits=self._logits, bins=self._bins))
        else:
            self._batches.append(batch)
        self._names = scores.labels

    def merge(self, other: "Accumulator") -> Self:
        """Add another accumulator's batches to this one. `a + b` does the same in a new one.

        Parameters
        ----------
        other : Accumulator
            With the same `logits`, `bins` and `bounded`, and the same labels in any order. It may be empty,
            and is left as it is.

        Returns
        -------
        Accumulator
            This one.

        Raises
        ------
        InputError
            If the two do not match. This one is then left as it was.

        Examples
        --------
        >>> import mlcc
        >>> first, second = mlcc.Accumulator(bounded=True), mlcc.Accumulator(bounded=True)
        >>> first.update([[1, 0]], [[0.75, 0.25]])
        >>> second.update([[0, 1]], [[0.25, 0.75]])
        >>> first.merge(second).compute().brier
        0.0625
        """
        self._check_mergeable(other)
        if other._names:
            self._names = self._names or self._labels or other._names
        self._labels = self._labels or other._labels
        self._batches += other._batches
        if other._summary:
            self._add_summary(other._summary)
        return self

    def compute(self, *, known_only: bool = False) -> EvaluationResult:
        """Evaluate all the batches so far. They are kept, so more can be added.

        Parameters
        ----------
        known_only : bool, default=False
            As in `evaluate`. A bounded accumulator cannot tell whether true labels were picked by score.

        Returns
        -------
        EvaluationResult
            What `evaluate` returns for them together. With `bounded` it has `bounds`, and lacks what needs
            the rows themselves, such as `intervals` and `mistakes`.
        """
        if not self._names:
            raise InputError("There is nothing to compute: call update(y_true, y_score) first.")
        if self._summary:
            return self._summary.evaluate(self._names)
        scored = scored_batches(self._batches, self._names, logits=self._logits)
        options.check_fair_sample(scored, known_only)
        return EvaluationResult(scored, bins=self._bins)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _batches=list(self._batches))
        return twin

    def __add__(self, other: "Accumulator") -> Self:
        return copy(self).merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """`sum` starts from 0."""
        return copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def _add_summary(self, summary: Summary) -> None:
        self._summary = self._summary + summary if self._summary else summary

    @property
    def _grouped(self) -> bool:
        return bool(self._batches) and self._batches[0].groups is not None

    def _check_mergeable(self, other: "Accumulator") -> None:
        if not isinstance(other, Accumulator):
            raise InputError(f"merge takes another Accumulator, and was given a {type(other).__name__}.")
        for name in ("bounded", "logits", "bins"):
            if (mine := getattr(self, f"_{name}")) != (theirs := getattr(other, f"_{name}")):
                raise InputError(
                    f"One accumulator has {name}={mine} and the other {name}={theirs}. Make both alike."
                )
        mine, theirs = (set(each._names or each._labels or ()) for each in (self, other))
        if mine and theirs and mine != theirs:
            raise InputError(
                f"The accumulators have different labels: only one has {listed(sorted(mine ^ theirs))}. "
                "Give both the same labels=."
            )
        if self._names and other._names and self._grouped != other._grouped:
            raise InputError(
                "One accumulator has groups and the other none. Give groups to both, or to neither."
            )

    def _check_like_earlier(self, scores: Table, *, grouped: bool) -> None:
        if len(scores.labels) != len(self._names):
            raise InputError(
                f"This batch has shape {scores.values.shape}, and the earlier ones have {len(self._names):,} "
                "labels. Give every batch as rows × labels, even a batch of one row."
            )
        if grouped != self._grouped:
            raise InputError("Give groups with every batch, or with none.")
