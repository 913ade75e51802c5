"""Scores meet true labels by id and label name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean


def select_labels(table: Table, names: Sequence[str]) -> Table:
    names = list(names)
    if not table.named:
        if len(names) != len(table.labels):
            raise InputError(f"{table.source} has {len(table.labels)} columns, not {len(names)}.")
        return replace(table, labels=names, named=True)
    for name in names:
        if name not in table.labels:
            raise InputError(f"{table.source} has no label {name!r}.{did_you_mean(name, table.labels)}")
    return replace(table, labels=names, values=table.values[:, [table.labels.index(n) for n in names]])


def align(scores: Table, truth: Table) -> Table:
    if scores.named:
        truth = select_labels(truth, scores.labels)
    if scores.ids is not None and truth.ids is not None:
        rows = {key: row for row, key in enumerate(truth.ids)}
        for key in scores.ids:
            if key not in rows:
                raise InputError(f"{truth.source} has no row {key!r}.")
        truth = truth.take(np.array([rows[key] for key in scores.ids]))
    if truth.values.shape != scores.values.shape:
        raise InputError(f"The shapes differ: {scores.values.shape} and {truth.values.shape}.")
    return replace(truth, columns=scores.columns | truth.columns)
