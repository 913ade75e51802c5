"""Names for labels that a file only numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcc.data import limits
from mlcc.data.names import counted
from mlcc.data.sparse.matrix import only, with_columns
from mlcc.data.table import Table
from mlcc.errors import InputError

_NUMBERED = re.compile(r"(?:label_)?([0-9]{1,9})(?:\.0)?", re.IGNORECASE)  # Hugging Face says LABEL_3
_UNLABELLED = "-1"  # in a Hugging Face test split


def are_numbered(labels: Sequence[str]) -> bool:
    return all(_NUMBERED.fullmatch(label) or label == _UNLABELLED for label in labels)


def with_names(table: Table, names: Sequence[str]) -> Table:
    """Label 0 gets the first name. A table whose labels have names of their own is left as it is."""
    if not names or not are_numbered(table.labels):
        return table
    numbers = [int(match[1]) for match in map(_NUMBERED.fullmatch, table.labels) if match]
    has_column_per_label = not (table.omits_unused_labels or table.has_unordered_labels)
    every_label = has_column_per_label and sorted(numbers) == list(range(len(numbers)))
    if max(numbers, default=0) >= len(names) or (every_label and len(numbers) != len(names)):
        raise InputError(
            f"{table.source} numbers its labels up to {max(numbers):,}, and there are "
            f"{counted(len(names), 'name')}. Give a name for each number, counting from 0."
        )
    unlabelled = np.array([label == _UNLABELLED for label in table.labels])
    if table.is_sparse:
        columns = np.full(len(table.labels), -1)
        columns[~unlabelled] = numbers
        is_partial = np.diff(only(table.values, unlabelled[table.values.indices]).indptr) > 0
        return replace(
            table,
            labels=list(names),
            values=with_columns(table.values, columns, len(names)),
            named=True,
            partly_labelled_rows=is_partial
            if table.partly_labelled_rows is None
            else is_partial | table.partly_labelled_rows,
        )
    if not table.omits_unused_labels:
        return replace(
            table, labels=[names[at] for at in numbers], values=table.values[:, ~unlabelled], named=True
        )
    limits.check_shape(table.source, len(table), len(names))
    values = np.zeros((len(table), len(names)), np.float32)
    values[np.isnan(table.values).all(axis=1) | (table.values[:, unlabelled] == 1).any(axis=1)] = np.nan
    values[:, numbers] += table.values[:, ~unlabelled]
    return replace(table, labels=list(names), values=values, omits_unused_labels=False)
