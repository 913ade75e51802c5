"""Which rows are held out."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.table import ROW_NUMBERS
from mlcc.training.labelled import LabelledSet
from mlcc.training.settings import Settings

_MAX_SHARE_RATIO = 2.5  # the factor by which the lot may miss the share that was asked for


class EarlierSplit(NamedTuple):
    """Of the run that is being replaced."""

    held_ids: frozenset[str] = frozenset()
    rows: int = 0


def split_rows(
    data: LabelledSet, settings: Settings, earlier: EarlierSplit
) -> tuple[LabelledSet, LabelledSet]:
    """Training and held-out rows."""
    if data.table.id_column == ROW_NUMBERS:  # they shift as rows are added, and so name no row
        earlier = EarlierSplit()
    held_before = [key in earlier.held_ids for key in data.table.ids or []]
    if settings.stratify and not any(held_before):
        return data.split(settings.holdout, settings.split_seed)
    _, group = np.unique(data.split_groups or data.digests, return_inverse=True)
    labelled = data.labelled
    lots = _lots(data, group, settings.split_seed)
    kept = np.isin(group, group[held_before]) & labelled
    drawn = _drawn(lots, data.y == 1, settings.holdout) & labelled
    # Earlier rows that the lot would not have drawn take the place of its last ones.
    fresh = np.sort(lots[drawn & ~kept])[: max(drawn.sum() - kept.sum(), 0)]
    same_rows = (sum(held_before), len(data)) == (len(earlier.held_ids), earlier.rows)
    held = kept if same_rows else kept | np.isin(lots, fresh)
    share = held[labelled].mean()
    if share == 1 or not (kept.any() or 1 / _MAX_SHARE_RATIO <= share / settings.holdout <= _MAX_SHARE_RATIO):
        note("The rows or groups are too few to be held out by lot, so they are split by their labels.")
        rows = np.flatnonzero(labelled)
        held = np.isin(group, group[rows[data.take(rows).held_out(settings.holdout, settings.split_seed)]])
    held = np.isin(group, group[held])  # with the unlabelled rows of those groups
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


def _lots(data: LabelledSet, group: NDArray[np.intp], seed: int) -> NDArray[np.float64]:
    """A number from 0 to 1 for each row, which follows from its input or its group, whatever rows join it."""
    digests = (hashlib.sha256(f"{seed} {key}".encode()).digest() for key in data.groups or data.digests)
    lowest = np.ones(group.max() + 1)
    np.minimum.at(lowest, group, [int.from_bytes(digest[:6]) / 2**48 for digest in digests])
    return lowest[group]


def _drawn(lots: NDArray[np.float64], positive: NDArray[np.bool_], share: float) -> NDArray[np.bool_]:
    """Each label keeps a positive to train on: the one with the highest lot, which no new row undoes."""
    highest = [lots[rows].max() for rows in positive.T if rows.any()]
    return (lots < share) & ~np.isin(lots, highest)
