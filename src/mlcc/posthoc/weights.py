"""What follows from weighted rows, for guarantees and for metrics that take no weights."""

import numpy as np
from numpy.typing import NDArray

from mlcc.data import ScoredLabels
from mlcc.errors import InputError

# Limits on `repeated_rows`.
_MOST_MEAN_COPIES = 50
_MOST_ENTRIES = 10_000_000


def check_equal_weights(scored: ScoredLabels, goal: str) -> None:
    """A guarantee counts every row as one independent draw, which a weighted row is not."""
    if scored.weights is not None and np.ptp(scored.weights[scored.weights > 0]) > 0:
        raise InputError(
            f"No {goal.replace('_', ' ')} can be guaranteed with unequal sample_weight, since the guarantee "
            "counts every row once. Use f1, miss_cost or no goal, which follow the weights. Leave the "
            "weights out only if these rows are a fair sample of those to come."
        )


def repeated_rows(scored: ScoredLabels) -> NDArray[np.intp]:
    """Row numbers, each as often as its weight says, for metrics that take no weights.

    Counts are kept where they fit in memory. Otherwise each row's share is right to within one copy.
    """
    weights = scored.row_weights()
    most = max(len(scored), min(_MOST_MEAN_COPIES * len(scored), _MOST_ENTRIES // scored.n_labels))
    if (weights % 1).any() or weights.sum() > most:
        weights = weights * (most / weights.sum())
    return np.repeat(np.arange(len(scored)), np.diff(np.cumsum(weights).round(), prepend=0).astype(np.intp))
