"""`Sheet`, the cells under a header that every table format is read into."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from mlcc.data import limits
from mlcc.data.names import unescape_formula
from mlcc.errors import InputError, listed

Cells = dict[str, pa.Array]  # some rows, by header

_PADDING = " \t\r\n\xa0\u200b\ufeff"
_LEVEL = "\x1f"  # between the keys of a nested column's name


class EmptySheetError(InputError):
    """A file with no rows under its header."""


def nested_name(*keys: str) -> str:
    """What a reader calls a column of an inner object. The sheet keeps the path, and shortens the header."""
    return _LEVEL.join(keys)


def path_of(name: str) -> list[str]:
    return name.split(_LEVEL)


def rows_per_batch(width: int) -> int:
    """Choose a batch size that keeps memory small, yet spreads each column's fixed cost over many rows."""
    return max(250_000 // width, min(400, 4_000_000 // width), 1)


class Sheet:
    """Batches of rows, to be read once. The first is kept, since the layout is told from it."""

    def __init__(
        self,
        source: str,
        batches: Iterator[pa.RecordBatch],
        *,
        escaped: bool = False,
        index: tuple[str, ...] = (),
        split: str | None = None,
        class_names: dict[str, tuple[str, ...]] | None = None,
        name: str | None = None,
        separator: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.source = source
        self.name = name  # of a workbook's sheet
        self.separator, self.encoding = separator, encoding  # of a text table
        self.index = index  # the columns that the file itself calls its index
        self.split = split  # the part of a data set that its files were chosen for
        self.class_names = class_names or {}  # for columns of numbers, the names that the file gives them
        self._escaped = escaped  # whether an apostrophe may guard text from a spreadsheet
        self._whole: list[pa.Array] | None = None
        self._rest = (batch for batch in batches if batch.num_rows)
        head = next(self._rest, None)
        if head is None or not head.num_columns:
            raise EmptySheetError(f"{source} has no rows of data.")
        self.head: pa.RecordBatch = head
        limits.check_shape(source, 0, self.head.num_columns)
        self.paths = [
            tuple(map(self.clean, path_of(name))) if self.clean(name) else (f"Unnamed: {position}",)
            for position, name in enumerate(head.schema.names)
        ]
        self.header = [path[-1] for path in self.paths]
        if len(set(self.header)) < len(self.header):
            self.header = [".".join(path) for path in self.paths]
        if twice := [name for name, count in Counter(self.header).items() if count > 1]:
            raise InputError(
                f"{source} has more than one column called {listed(twice)}. "
                "Give each column its own name, in one header row."
            )

    @property
    def is_typed_by_hand(self) -> bool:
        """Whether a person may have typed it. Text and workbooks have no null, and may lack a header."""
        return self.separator is not None or self.name is not None

    def add_column(self, name: str, compute: Callable[[Cells], pa.Array]) -> None:
        """A column that is computed from the others, a batch at a time. It replaces one of the same name."""
        header, whole = list(self.header), self._whole
        if name not in header:
            self.header.append(name)
            self.paths.append((name,))

        def extended(columns: list[pa.Array]) -> pa.RecordBatch:
            cells = dict(zip(header, columns, strict=True))
            return pa.record_batch(cells | {name: compute(cells)})

        self.head = extended(self.head.columns)
        self._rest = (extended(batch.columns) for batch in self._rest)
        self._whole = whole and extended(whole).columns

    def batches(self) -> Iterator[pa.RecordBatch]:
        if self._whole is not None:
            return iter([pa.RecordBatch.from_arrays(self._whole, self.header)])
        return chain([self.head], self._rest)

    def whole(self) -> list[pa.Array]:
        """Every column at its full length. From then on the sheet is in memory."""
        if self._whole is None:
            batches, rows = [], 0
            for batch in self.batches():
                rows += batch.num_rows
                limits.check_shape(self.source, rows, batch.num_columns)
                batches.append(batch)
            self._whole = [column.combine_chunks() for column in pa.Table.from_batches(batches).columns]
        return self._whole

    def cells(self) -> Cells:
        return dict(zip(self.header, self.whole(), strict=True))

    def clean(self, text: str) -> str:
        text = text.strip(_PADDING)
        return unescape_formula(text) if self._escaped else text

    def texts(self, column: pa.Array) -> list[str]:
        cells = trimmed(column).to_pylist()
        # Only a cell that starts with an apostrophe can need more cleaning, and skipping the rest saves time.
        return [self.clean(cell) if cell and cell[0] == "'" else cell or "" for cell in cells]


def trimmed(column: pa.Array) -> pa.Array:
    return pc.utf8_trim(as_text(column), _PADDING)


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return column
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return pa.array(
            [None if cell is None else cell_text(cell) for cell in column.to_pylist()], pa.string()
        )
    return column.cast(pa.string())


def cell_text(cell: object) -> str:
    """Lists and objects as JSON, which is quick to parse again."""
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else str(cell)


def batches_of_rows(
    header: list[str], rows: Iterable[Sequence[str | None]], *, has_null: bool = False
) -> Iterator[pa.RecordBatch]:
    """For the formats that Python parses. Every row is as long as the header.

    An empty cell becomes null, unless the format `has_null` of its own.
    """
    rows = iter(rows)
    while block := list(islice(rows, rows_per_batch(len(header)))):
        columns = [
            pa.array(cells if has_null else [cell or None for cell in cells], pa.string())
            for cells in zip(*block, strict=True)
        ]
        yield without_filler_rows(pa.RecordBatch.from_arrays(columns, names=header))


def without_filler_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Drop empty rows, and the copies of the header that joining files end to end leaves."""
    header = batch.schema.names
    for filler in ([""] * len(header), header):
        if filler is header and all(name.lstrip("-").isdigit() for name in header[1:]):
            continue  # a row of data may well be the same numbers
        fits = None
        for position, name in enumerate(filler):
            cells = pc.utf8_trim(batch.column(position), _PADDING)
            length = pc.binary_length(cells)
            if name:
                same = pc.and_kleene(pc.starts_with(cells, name), cells.is_valid())
                same = pc.and_kleene(same, pc.equal(length, len(name.encode()))) if same.true_count else same
            else:
                same = pc.or_kleene(cells.is_null(), pc.invert(length.cast(pa.bool_())))
            fits = same if fits is None else pc.and_(fits, same)
            if not fits.true_count:
                break
        else:
            batch = batch.filter(pc.invert(fits))
    return batch
