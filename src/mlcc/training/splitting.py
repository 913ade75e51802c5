"""Which rows are held out."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.table import ROW_NUMBERS
from mlcc.training.labelled import LabelledSet
from mlcc.training.settings import Settings

_MAX_SHARE_RATIO = 2.5  # a hash-based split may miss the requested share by this factor


class EarlierSplit(NamedTuple):
    """The held-out ids and the number of rows of the run that is being replaced."""

    held_ids: frozenset[str] = frozenset()
    rows: int = 0


def split_rows(
    data: LabelledSet, settings: Settings, earlier: EarlierSplit
) -> tuple[LabelledSet, LabelledSet]:
    """Return the training rows and the held-out rows.

    A row is held out if the hash of its input or its group is low, so it keeps its side as data is added.
    Rows that the earlier run held out stay held out. Where hashing misses the share by far, the split is
    stratified by label.
    """
    if data.table.id_column == ROW_NUMBERS:  # they shift as rows are added, and so name no row
        earlier = EarlierSplit()
    held_before = [key in earlier.held_ids for key in data.table.ids or []]
    if settings.stratify and not any(held_before):
        return data.split(settings.holdout, settings.split_seed)
    _, group = np.unique(data.split_groups or data.digests, return_inverse=True)
    labelled = data.labelled
    draws = _hash_draws(data, group, settings.split_seed)
    kept = np.isin(group, group[held_before]) & labelled
    drawn = _below_share(draws, data.y == 1, settings.holdout) & labelled
    # Rows that are kept from the earlier split displace the highest draws, so that the share holds.
    new_draws = np.sort(draws[drawn & ~kept])[: max(drawn.sum() - kept.sum(), 0)]
    same_rows = (sum(held_before), len(data)) == (len(earlier.held_ids), earlier.rows)
    held = kept if same_rows else kept | np.isin(draws, new_draws)
    share = held[labelled].mean()
    if share == 1 or not (kept.any() or 1 / _MAX_SHARE_RATIO <= share / settings.holdout <= _MAX_SHARE_RATIO):
        note("The rows or groups are too few to be held out by lot, so they are split by their labels.")
        rows = np.flatnonzero(labelled)
        held = np.isin(group, group[rows[data.take(rows).held_out(settings.holdout, settings.split_seed)]])
    held = np.isin(group, group[held])  # with the unlabelled rows of those groups
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


def _hash_draws(data: LabelledSet, group: NDArray[np.intp], seed: int) -> NDArray[np.float64]:
    """Return a number from 0 to 1 for each row, from a hash of its input or its group.

    It does not change when unrelated rows are added. Rows that must stay together get the lowest of their
    numbers.
    """
    digests = (hashlib.sha256(f"{seed} {key}".encode()).digest() for key in data.groups or data.digests)
    lowest = np.ones(group.max() + 1)
    np.minimum.at(lowest, group, [int.from_bytes(digest[:6]) / 2**48 for digest in digests])
    return lowest[group]


def _below_share(draws: NDArray[np.float64], positive: NDArray[np.bool_], share: float) -> NDArray[np.bool_]:
    """Mark the rows whose draw is below `share`, but leave each label a positive to train on.

    That is the positive with the highest draw, so that adding rows never moves a held-out row into training.
    """
    highest = [draws[rows].max() for rows in positive.T if rows.any()]
    return (draws < share) & ~np.isin(draws, highest)
