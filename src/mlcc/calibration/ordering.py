"""Probabilities and decisions that respect a hierarchy."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.data.entries import EdgeBlock, Edges

_MAX_ITERATIONS = 200
_RELATIVE_TOLERANCE = 1e-4  # a smaller violation is closed by raising the parent alone


def put_in_order(p: Floats, parts: Iterator[EdgeBlock]) -> None:
    """Change `p` in place so that no child's probability exceeds its parent's.

    A child above its parent moves down and the parent moves up by the same amount, repeatedly. The true
    labels respect the hierarchy, so such a step never raises a row's squared error. Raising only the parents,
    or lowering only the children, can.
    """
    for entries, edges, row in parts:
        values, (child, parent) = p[entries], edges
        for _ in range(_MAX_ITERATIONS):
            excess = values[child] - values[parent]
            wrong = excess > _RELATIVE_TOLERANCE * values[child]
            if not wrong.any():
                break
            below, above = child[wrong], parent[wrong]
            n_violations = np.bincount(np.append(below, above), minlength=len(values))
            step = excess[wrong] / (n_violations[below] + n_violations[above])
            values += np.bincount(above, step, len(values)) - np.bincount(below, step, len(values))
            unsettled = np.isin(row, row[wrong], kind="table")
            child, parent, row = child[unsettled], parent[unsettled], row[unsettled]
        while (wrong := values[edges.children] > values[edges.parents]).any():
            np.maximum.at(values, edges.parents[wrong], values[edges.children[wrong]])


def pass_up_yes(decisions: Floats, parts: Iterator[EdgeBlock]) -> None:
    """Give a yes to the ancestors of every yes, in place, even to a label with no threshold."""
    for entries, (child, parent), _ in parts:
        values = decisions[entries]
        while (implied := (values[child] == 1) & (values[parent] != 1)).any():
            values[parent[implied]] = 1


def raised_to_ancestors(thresholds: Floats, binding: NDArray[np.bool_], edges: Edges) -> Floats:
    """Raise each label's threshold to the highest of its `binding` ancestors.

    A yes that is passed up to such an ancestor then adds no false alarm, since it had a yes already.
    """
    highest = np.where(binding, thresholds, np.nan)
    for child, parent in zip(edges.children[::-1].tolist(), edges.parents[::-1].tolist(), strict=True):
        highest[child] = np.fmax(highest[child], highest[parent])
    return np.where(np.isnan(thresholds), np.nan, np.fmax(thresholds, highest))
