"""Scores in rising order, each with a weight. The metrics that need an order get their weights from here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices


@dataclass(frozen=True, eq=False)
class SortedScores:
    scores: NDArray  # as they were given: a sigmoid would round large logits into ties
    weights: Floats | None = None  # None where each is 1, which allows a far quicker sort

    @classmethod
    def of(cls, scores: NDArray, weights: Floats | None, chosen: NDArray[np.bool_]) -> Self:
        if weights is not None:
            order = scores[chosen].argsort()
            return cls(scores[chosen][order], weights[chosen][order])
        scores = scores.flatten("K") if chosen.all() else scores[chosen]
        scores.sort()
        return cls(scores)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def total(self) -> float:
        return float(len(self) if self.weights is None else self._cumulative[-1])

    def weight_before(self, positions: Indices) -> NDArray:
        return positions if self.weights is None else self._cumulative[positions]

    def weight_below(self, cuts: NDArray | float, side: Literal["left", "right"] = "left") -> NDArray:
        """The total weight of the scores below each cut. With "right", scores equal to it count too."""
        return self.weight_before(self.scores.searchsorted(cuts, side))

    def mid_rank(self, cuts: NDArray) -> NDArray:
        """The total weight of the scores below each cut, where a score equal to it counts half."""
        return (self.weight_below(cuts) + self.weight_below(cuts, "right")) / 2

    def at(self, weight: NDArray) -> NDArray:
        """The scores at which the cumulative weight passes these values."""
        positions = weight if self.weights is None else self._cumulative.searchsorted(weight, "right") - 1
        return self.scores.take(positions.astype(np.intp), mode="clip")

    def weighted(self, values: Floats, part: slice = slice(None)) -> Floats:
        """A value for each score of that part, times its weight."""
        return values if self.weights is None else values * self.weights[part]

    def distinct(self) -> tuple[NDArray, NDArray]:
        """The distinct scores, and the weight of each."""
        is_edge = np.ones(len(self) + 1, bool)
        is_edge[1:-1] = self.scores[1:] != self.scores[:-1]
        (edges,) = is_edge.nonzero()
        return self.scores[edges[:-1]], np.diff(self.weight_before(edges))

    @cached_property
    def _cumulative(self) -> Floats:
        assert self.weights is not None
        return np.append(0, self.weights.cumsum())
