"""Split rows into a holdout set or into folds, keeping every group whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.errors import InputError

Groups = Sequence[Any] | NDArray[Any] | None


def holdout(
    values: NDArray[np.floating], share: float, *, groups: Groups = None, seed: int = 0
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Training and held-out rows, with about `share` of the rows and of each label's positives held out.

    This is iterative stratification (Sechidis et al., 2011): the label with the fewest groups left goes
    first. A label that is in two groups or more gets one on each side, unless rarer labels have placed them.
    """
    if not 0 < share < 1:
        raise InputError(f"The share of rows to hold out must lie between 0 and 1, not {share}.")
    rng = np.random.default_rng(seed)
    group_of_row = _shuffled_groups(len(values), groups, rng)
    sizes = np.bincount(group_of_row)
    if len(sizes) < 2:
        unit = "rows" if groups is None else "groups"
        raise InputError(f"Holding rows out takes at least two {unit}, and there are fewer.")
    counts = np.zeros((len(sizes), values.shape[1]), np.int32, order="F")
    rows, labels = np.nonzero(values == 1)
    np.add.at(counts, (group_of_row[rows], labels), 1)

    held, placed = np.zeros(len(sizes), bool), np.zeros(len(sizes), bool)
    waiting = np.count_nonzero(counts, axis=0)
    while waiting.any():
        label = np.where(waiting > 0, waiting, len(sizes) + 1).argmin()
        assigned = _assign_groups(counts[:, label], share, held, placed)
        waiting -= np.count_nonzero(counts[assigned], axis=0)
    _assign_groups(sizes, share, held, placed)
    if held.all() or not held.any():
        held[sizes.argmin()] ^= True
    return np.flatnonzero(~held[group_of_row]), np.flatnonzero(held[group_of_row])


def _assign_groups(
    amounts: NDArray[np.integer], share: float, held: NDArray[np.bool_], placed: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Place the waiting groups that have an amount, so that `share` of the total is held. Returns them."""
    free = np.flatnonzero((amounts > 0) & ~placed)
    has_held, has_kept = amounts[held].any(), amounts[placed & ~held].any()
    wanted = share * amounts.sum() - amounts[held].sum()
    chosen = np.zeros(len(free), bool)
    for index, amount in enumerate(amounts[free].tolist()):
        if wanted <= 0.5:
            break
        if amount < 2 * wanted:
            chosen[index] = True
            wanted -= amount
    if len(free):
        smallest = amounts[free].argmin()
        if not has_held and not chosen.any() and (has_kept or len(free) > 1):
            chosen[smallest] = True
        elif not has_kept and chosen.all():
            chosen[smallest] = False
    held[free[chosen]] = True
    placed[free] = True
    return free


def folds(n_rows: int, k: int, *, groups: Groups = None, seed: int = 0) -> NDArray[np.intp]:
    """Each row's fold, the folds as equal as the groups allow. With fewer than k groups, each is a fold."""
    group_of_row = _shuffled_groups(n_rows, groups, np.random.default_rng(seed))
    if groups is None:
        return group_of_row % k
    sizes = np.bincount(group_of_row)
    fold_of_group, filled = np.empty(len(sizes), np.intp), [0] * k
    for group in np.argsort(-sizes, kind="stable").tolist():
        fold_of_group[group] = emptiest = filled.index(min(filled))
        filled[emptiest] += int(sizes[group])
    return fold_of_group[group_of_row]


def _shuffled_groups(n_rows: int, groups: Groups, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each row's group, the groups numbered in a random order."""
    if groups is None:
        return rng.permutation(n_rows)
    if len(groups) != n_rows:
        raise InputError(f"There are {n_rows:,} rows, but groups has {len(groups):,} entries.")
    names, codes = np.unique(np.asarray(groups).astype(str), return_inverse=True)
    return rng.permutation(len(names))[codes]
