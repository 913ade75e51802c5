"""A seeded bootstrap, held as weights so that no score is copied or sorted again.

A *unit* is what is resampled as a whole: a row, a group of rows, or a bundle of either.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bins import Z_95
from mlcc.metrics.statistics.rows import RowStatistics

RESAMPLES = 200
MIN_UNITS = 2  # with a smaller effective number of units, their variance cannot be estimated
# Beyond this, rows or groups are dealt at random into bundles. Bundles of independent units are
# independent, so resampling them estimates the same variance at a cost that no longer grows.
_MAX_UNITS = 1024
_SEED = 0


@dataclass(frozen=True, eq=False)
class Bootstrap:
    unit: Indices  # the unit of each row
    weights: NDArray[np.float32]  # units × resamples: how often each was drawn
    sizes: NDArray  # the weight of each unit's data

    @classmethod
    def draw(cls, models: Sequence[RowStatistics]) -> Self:
        """Draw one bootstrap for models of the same rows. The order of the rows has no effect on it."""
        keys, groups = models[0].row_keys(models), models[0].groups
        rng = np.random.default_rng(_SEED)
        if groups is not None:
            keys = np.bincount(groups, keys) / np.bincount(groups)
        n_units = min(len(keys), _MAX_UNITS)
        unit = np.empty(len(keys), np.intp)
        unit[np.argsort(keys, kind="stable")] = rng.permutation(len(keys)) % n_units
        if groups is not None:
            unit = unit[groups]
        drawn = rng.integers(n_units, size=(n_units, RESAMPLES))
        # Flat indices into units × resamples let one `bincount` count the draws of every resample.
        drawn *= RESAMPLES
        drawn += np.arange(RESAMPLES)
        weights = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        return cls(unit, weights.astype(np.float32), np.bincount(unit, models[0].row_sizes))

    def __len__(self) -> int:
        return len(self.weights)

    def sum_by_unit(self, per_row: NDArray) -> Floats:
        return np.bincount(self.unit, per_row, len(self)).astype(np.float64, copy=False)

    def resample(self, per_unit: NDArray) -> Floats:
        """Turn sums of shape units × K into K × resamples. Counts may come as float32, which is faster."""
        weights = self.weights if per_unit.dtype == np.float32 else self._exact_weights
        return (per_unit.T @ weights).astype(np.float64, copy=False)

    @cached_property
    def _exact_weights(self) -> Floats:
        return self.weights.astype(np.float64)

    @property
    def effective_units(self) -> float:
        return float(effective_number(self.sizes))

    @cached_property
    def t_correction(self) -> float:
        """The factor that widens a normal interval to a t interval. It is NaN with too few units."""
        from scipy.special import stdtrit

        n = self.effective_units
        return stdtrit(n - 1, 0.975) / Z_95 * np.sqrt(n / (n - 1)) if n >= MIN_UNITS else np.nan


def effective_number(sizes: NDArray) -> Floats:
    """Kish's effective sample size, (Σ size)² / Σ size², of the units along the first axis."""
    return ratio(np.square(sizes.sum(0, dtype=np.float64)), np.square(sizes, dtype=np.float64).sum(0), 0)
