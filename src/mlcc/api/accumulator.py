"""`mlcc.Accumulator`: an evaluation, one batch at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.api import evaluation_inputs as inputs
from mlcc.api.evaluation import EvaluationResult, evaluate
from mlcc.data import Table, align, as_labels, as_scores, select_labels
from mlcc.errors import InputError


class Accumulator:
    """Collects a validation loop's batches. `compute` equals `evaluate` on all of them together.

    It keeps a copy of every score in ordinary memory, since mAP needs them all, and holds on to no tensor.
    The arguments are those of `evaluate`.
    """

    def __init__(self, *, labels: Iterable[str] | None = None, logits: bool = False, bins: int = 15) -> None:
        inputs.check_bins(bins)
        self._labels = labels if labels is None or isinstance(labels, str) else list(labels)
        self._logits, self._bins = logits, bins
        self.reset()

    def reset(self) -> None:
        """Forget every batch, as between epochs."""
        self._names: list[str] = []
        self._y: list[NDArray] = []
        self._scores: list[NDArray] = []
        self._groups: list[NDArray] = []

    def update(self, y_true: Any, y_score: Any, *, groups: Any = None) -> None:
        """Add a batch of rows × labels. A batch that is refused leaves the others as they were."""
        if getattr(y_true, "shape", ())[:1] == getattr(y_score, "shape", ())[:1] == (0,):
            return
        scores = as_scores(y_score, self._labels, logits=self._logits)
        truth = align(scores, as_labels(y_true, self._labels))
        scores = replace(scores, labels=truth.labels, named=truth.named, source="this batch")
        batch_groups = inputs.per_row(groups, scores, "groups")
        if self._y:
            self._check_like_earlier(scores, grouped=groups is not None)
            scores, truth = select_labels(scores, self._names), select_labels(truth, self._names)
        self._names = scores.labels
        self._y.append(truth.values.copy())
        self._scores.append(scores.values.copy())
        if batch_groups is not None:
            self._groups.append(batch_groups)

    def compute(self) -> EvaluationResult:
        if not self._y:
            raise InputError("There is nothing to compute: call update(y_true, y_score) first.")
        y, scores = (Table(None, self._names, np.concatenate(parts)) for parts in (self._y, self._scores))
        groups = np.concatenate(self._groups) if self._groups else None
        return evaluate(y, scores, logits=self._logits, bins=self._bins, groups=groups)

    def _check_like_earlier(self, scores: Table, *, grouped: bool) -> None:
        if len(scores.labels) != len(self._names):
            raise InputError(
                f"This batch has shape {scores.values.shape}, and the earlier ones have {len(self._names):,} "
                "labels. Give every batch as rows × labels, even a batch of one row."
            )
        if grouped != bool(self._groups):
            raise InputError("Give groups with every batch, or with none.")
