"""The argument `sample_weight`: how many rows each row stands for."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.errors import InputError


def with_weights(scored: ScoreSet, cells: NDArray[np.str_] | None) -> ScoreSet:
    """Attach the weights. Whole numbers are counts of rows, and other weights are scaled to a mean of 1."""
    if cells is None:
        return scored
    weights = _checked(cells, scored)
    counted = weights > 0
    scored = scored.hiding(np.flatnonzero(~counted))
    if (scored.truth == UNKNOWN).all():
        raise InputError(
            "sample_weight is 0 for every row with a known label, which leaves nothing to go by."
        )
    if (weights % 1).any():
        weights /= weights[counted].mean()
    return replace(scored, weights=weights)


def _checked(cells: NDArray[np.str_], scored: ScoreSet) -> NDArray[np.float64]:
    as_number = {"": "nan", "True": "1", "False": "0"}
    try:
        weights = np.array([as_number.get(cell, cell) for cell in cells.tolist()], np.float64)
    except ValueError as error:
        raise InputError(f"Cannot read sample_weight as numbers: {error}.") from None
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        where = f"row {row + 1:,}" if scored.ids is None else f"id {scored.ids[row]!r}"
        raise InputError(
            f"sample_weight is {weights[row]:g} for {where}. Give each row a finite number, 0 or more."
        )
    return weights
