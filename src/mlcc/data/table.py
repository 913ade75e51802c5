"""`Table`, which every reader returns."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.sparse.matrix import Matrix, from_dense, with_columns, with_data
from mlcc.errors import InputError, did_you_mean, either, quoted

ROW_NUMBERS = "row"  # the header of ids that only count the rows, as a data frame's default index does
_PROJECTIONS = 4
_DECIMAL = re.compile(r"[0-9]+[.,][0-9]*(E[+-][0-9]{1,2})?")


@dataclass(frozen=True, eq=False)
class Table:
    """True labels or scores for N rows and C labels, as `read_labels` and `read_scores` return them.

    Attributes
    ----------
    ids : list of N str, or None
        None where the file has no ids.
    labels : list of C str
        The names of the columns of `values`.
    values : ndarray of shape (N, C)
        NaN where a true label is unknown. With `sparse=True`, a `scipy.sparse.csr_array` of the listed pairs.
    columns : dict of str to list of N str
        The file's other columns, such as one to pass as `groups`.
    """

    ids: list[str] | None  # None where the source has no ids, as in a bare array
    labels: list[str]
    values: Matrix  # N × C, dense unless `is_sparse`; NaN where a true label is unknown
    columns: dict[str, list[str]] = field(default_factory=dict)  # the columns that are not labels
    source: str = "the table"  # what messages call it
    named: bool = True  # False where the labels are called "0", "1", … for want of names
    id_column: str = "id"  # the header of the ids
    omits_unused_labels: bool = False  # the source only lists positives, so labels with none are missing
    ignored: tuple[str, ...] = ()  # the names of `ReadOptions.ignore` that the source had
    left_out: tuple[str, ...] = ()  # the columns that no flag named, and that are neither ids nor values
    read_as: str = ""  # how a file was understood, as in "COCO annotations"
    header: tuple[str, ...] = ()  # all the columns of the sheet that it came from, if it came from one
    read_from: tuple[str, ...] = ()  # those that gave the values
    id_parts: tuple[str, ...] = ()  # where several of `columns` make the ids together
    split: str | None = None  # the part of the source that `ReadOptions.split` chose
    sheet: str | None = None  # of the workbook that it came from
    assumed_encoding: str | None = None  # set where the source is not Unicode, and nobody named its encoding
    reordered: bool = False  # matching changed the order of its rows
    per_entry_columns: tuple[str, ...] = ()  # of `columns`: in a long table, they differ within an id
    zero_filled: bool = False  # the source was a sparse matrix, and its gaps became 0
    added: int = 0  # how many of the last labels the source had no column for, such as ancestors

    # These apply to sparse tables only.
    has_unordered_labels: bool = False  # the source lists labels by name, and has no column for each
    is_long: bool = False  # it has a row for each pair
    per_file: bool = False  # each score is the highest of a recording's clips
    partly_labelled_rows: NDArray[np.bool_] | None = None  # their unlisted labels are unknown, not absent

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def stored(self) -> NDArray[np.floating]:
        """The values that are held: the dense array, or a sparse table's entries as one column."""
        return self.values.data[:, None] if self.is_sparse else self.values

    def with_stored(self, values: NDArray[np.floating]) -> Self:
        return replace(self, values=with_data(self.values, values[:, 0]) if self.is_sparse else values)

    def with_labels(self, columns: Sequence[int]) -> Self:
        labels = [self.labels[column] for column in columns]
        added = sum(column >= len(self.labels) - self.added for column in columns)
        if not self.is_sparse:
            return replace(self, labels=labels, added=added, values=self.values.take(columns, axis=1))
        places = np.full(len(self.labels), -1)
        places[columns] = np.arange(len(columns))
        return replace(
            self, labels=labels, added=added, values=with_columns(self.values, places, len(labels))
        )

    def without_labels(self, names: Collection[str]) -> Self:
        return self.with_labels([at for at, name in enumerate(self.labels) if name not in names])

    def projected(self) -> NDArray[np.float64]:
        """Project each row onto a few fixed vectors of random signs, as a cheap summary for rough tests."""
        signs = np.random.default_rng(0).choice(
            np.array([-1, 1], np.float32), (len(self.labels), _PROJECTIONS)
        )
        known = self.with_stored(np.nan_to_num(self.stored)) if np.isnan(self.stored).any() else self
        return np.asarray(known.values @ signs, np.float64)

    def as_sparse(self, *, truth: bool) -> Self:
        """Convert to a sparse table of the scores that are not NaN, or the true labels that are not 0."""
        if self.is_sparse:
            return self
        values = from_dense(self.values, self.values != 0 if truth else ~np.isnan(self.values))
        return replace(self, values=values, has_unordered_labels=self.omits_unused_labels)

    def take(self, rows: NDArray[np.integer]) -> Self:
        return replace(
            self,
            ids=None if self.ids is None else [self.ids[row] for row in rows],
            values=self.values[rows],
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
            partly_labelled_rows=None
            if self.partly_labelled_rows is None
            else self.partly_labelled_rows[rows],
        )

    def keyed_by(self, parts: Sequence[str]) -> Self:
        """Make the ids by joining these columns. In all but the first, `3.0` and `3,0` are written as `3`."""
        first, *rest = (self.columns[name] for name in parts)
        plain = (map(_plain_number, cells) for cells in rest)
        ids = [" | ".join(cells) for cells in zip(first, *plain, strict=True)]
        return replace(self, ids=ids, id_column=" | ".join(parts), id_parts=tuple(parts) if rest else ())

    def with_ids(self) -> Self:
        """Rows that have no ids are numbered from 0."""
        if self.ids is not None:
            return self
        return replace(self, ids=[str(row) for row in range(len(self))], id_column=ROW_NUMBERS)

    def id_cells(self) -> list[list[str]]:
        """The columns that make the ids."""
        return [self.columns[name] for name in self.id_parts] or [self.ids or []]

    def row_name(self, row: int, first_row: int = 0) -> str:
        return f"row {first_row + row + 1:,}" if self.ids is None else f"id {quoted(self.ids[row])}"

    def check_encoding(self, texts: Iterable[str]) -> None:
        """Stop where some of its texts would be used as text, and their encoding was only assumed."""
        check_encoding(self.source, self.assumed_encoding, texts)

    def column(self, name: str) -> list[str]:
        if name not in self.columns:
            raise InputError(f"{self.source} has no column {name!r}.{did_you_mean(name, self.columns)}")
        return self.columns[name]


def check_encoding(source: str, assumed: str | None, texts: Iterable[str]) -> None:
    if assumed and (text := next((text for text in texts if not text.isascii()), None)):
        raise InputError(
            f"{source} is not Unicode, and its encoding cannot be told. As {assumed} it has {quoted(text)}. "
            f"If that is right, pass {either('--encoding', ['cp1252'])}. Or else name the right one, such as "
            f"{either('--encoding', ['cp1250', 'cp1251', 'gbk', 'cp932'])}."
        )


def _plain_number(cell: str) -> str:
    if not _DECIMAL.fullmatch(cell):
        return cell
    number = cell.replace(",", ".")
    number = f"{Decimal(number):f}" if "E" in number else number
    return number.rstrip("0").removesuffix(".") if "." in number else number


def unnamed_labels(count: int) -> list[str]:
    return [str(index) for index in range(count)]
