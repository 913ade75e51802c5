"""What every kind of input gives an `Evaluation`."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.metrics.bins import Bins
from mlcc.metrics.decisions import Counts
from mlcc.support import Kind


class Statistics(ABC):
    """Each pass is made on first use. Counts and sums follow the rows' weights."""

    kind: Kind
    labels: list[str]
    rows: int
    bins: int
    has_thresholds: bool = False
    n_groups: int | None = None

    @cached_property
    def metric_values(self) -> dict[str, float]:
        """A cache of the metrics that have been computed, by name."""
        return {}

    @property
    @abstractmethod
    def pooled_bins(self) -> Bins:
        """The equal-width bins of all labels' known entries."""

    @property
    @abstractmethod
    def summed_losses(self) -> tuple[float, float]:
        """The log loss and the squared error of those entries."""

    @property
    def ace(self) -> float:
        """Statistics of a sample lack this, `pooled_auroc` and `top_bins`. The catalogue never asks them."""
        raise NotImplementedError

    @property
    def pooled_auroc(self) -> float:
        raise NotImplementedError

    def top_bins(self, k: int) -> Bins:
        """The equal-width bins of each row's k highest scores."""
        raise NotImplementedError

    @property
    @abstractmethod
    def label_aurocs(self) -> Floats: ...

    @property
    @abstractmethod
    def counts(self) -> Counts:
        """The counts of each label's decisions. They are 0 for a label with no threshold."""

    @property
    def micro_counts(self) -> Counts:
        """The counts that micro averages add up."""
        return self.counts

    @property
    def undecided(self) -> NDArray[np.bool_]:
        """Which labels have no threshold."""
        return np.zeros(len(self.labels), bool)

    @property
    @abstractmethod
    def flagged(self) -> list[int]:
        """The overconfident and underconfident labels, the worst first."""

    @property
    @abstractmethod
    def worst_first(self) -> Indices:
        """All the labels, in the order in which a reader should see them."""

    @abstractmethod
    def label_results(self, labels: Indices) -> list[Any]:
        """For each of these labels, its verdict and figures as a dict."""
