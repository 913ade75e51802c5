"""Items that an export cannot speak for: they may have no label, or nobody may have labelled them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.table import Table
from mlcc.errors import InputError

_FALSE_ALARM_RATE = 1e-4


def check_blank_is_stated(path: Path, items: str, options: ReadOptions) -> None:
    """`items` says which items are in doubt, as in "3 lines have no label"."""
    if options.blank is None:
        raise InputError(
            f"{path}: {items}. If nobody labelled them, pass --blank unknown. If they were looked at and "
            "have none of the labels, pass --blank absent."
        )


def with_empty_items_settled(path: Path, table: Table, options: ReadOptions) -> Table:
    """For formats that write an item that was never opened just as they write one with no label.

    People label in order, so unfinished work shows as a run of empty items at the end.
    """
    is_empty = (table.values == 0).all(axis=1)
    if not (table.labels and is_empty.any()):
        return table
    if options.blank == "unknown":
        return replace(table, values=np.where(is_empty[:, None], np.float32(np.nan), table.values))
    done = int(np.flatnonzero(~is_empty).max(initial=-1)) + 1
    if not done or _chance_of_run(len(table), int(is_empty.sum()), len(table) - done) < _FALSE_ALARM_RATE:
        items = f"the last {len(table) - done:,} of its {len(table):,} items have no annotation"
        check_blank_is_stated(path, items, options)
    elif options.blank is None:
        note(
            f"{path}: {counted(is_empty.sum(), 'item')} with no annotation read as having no label. If "
            "nobody labelled them, pass --blank unknown."
        )
    return table


def _chance_of_run(items: int, empty: int, run: int) -> float:
    """That the last `run` items are all empty, if the empty ones lie anywhere among them."""
    before = np.arange(run)
    return float(np.prod((empty - before) / (items - before)))
