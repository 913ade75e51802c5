"""Write tables as CSV or Parquet: the id columns, and then a column per label."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcc.data.names import escape_formula, folded
from mlcc.data.sparse.matrix import row_blocks, rows_of
from mlcc.data.table import ROW_NUMBERS, Table
from mlcc.errors import InputError
from mlcc.files import OutputKind, atomic_path

_CSV_CELLS_PER_BLOCK = 250_000
_ROW_GROUP_CELLS = 4_000_000
_NEEDS_QUOTES = re.compile(r'[,;|"\t\r\n]|^#')


def check_table_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: a table's name must end in {' or '.join(_WRITERS)}.")


def write_table(path: str | Path, table: Table, kind: OutputKind | None = None) -> None:
    write_tables(path, [table], kind)


def write_tables(
    path: str | Path, chunks: Iterable[Table], kind: OutputKind | None = None, *, keep_columns: bool = False
) -> None:
    """Write chunks with the same labels as one table, whole or not at all.

    With `keep_columns`, their other columns follow the ids.
    """
    check_table_path(path)
    tables = (_with_texts(table, _texts(table, table.labels, keep_columns)) for table in _with_ids(chunks))
    first = next(tables, None)
    if first is None:
        raise InputError(f"There are no rows to write to {path}.")
    with atomic_path(path, kind) as partial:
        header = [*first.id_parts, *first.labels]
        _WRITERS[Path(path).suffix.lower()](partial, header, chain([first], tables))


def write_entries(
    path: str | Path,
    chunks: Iterable[Table],
    header: str,
    kind: OutputKind | None = None,
    *,
    keep_columns: bool = False,
) -> None:
    """From sparse tables, a row for each entry: its id, its label, and its value under `header`."""

    def blocks() -> Iterator[Table]:
        for table in _with_ids(chunks):
            of_rows = _texts(table, ["label", header], keep_columns)
            texts = {name: np.array(cells, object) for name, cells in of_rows.items()}
            labels = np.array(table.labels, object)
            for rows in row_blocks(table.values):
                block = table.values[rows]
                at = rows.start + rows_of(block)
                columns = {name: cells[at].tolist() for name, cells in texts.items()}
                columns["label"] = labels[block.indices].tolist()
                yield _with_texts(Table(columns["label"], [header], block.data[:, None]), columns)

    write_tables(path, blocks(), kind)


def _texts(table: Table, other_headers: list[str], keep_columns: bool) -> dict[str, list[str]]:
    """The columns of text to write, under headers that no other column has."""
    columns = dict(zip(table.id_parts or [table.id_column], table.id_cells(), strict=True))
    if keep_columns:
        columns |= {name: cells for name, cells in table.columns.items() if name not in columns}
    taken, renamed = set(map(folded, other_headers)), {}
    for name, cells in columns.items():
        header = name
        while folded(header) in taken or header in renamed:
            header += "_"
        renamed[header] = cells
    return renamed


def _with_texts(table: Table, columns: dict[str, list[str]]) -> Table:
    """Make these columns the table's `id_parts`, since those are the text columns that the writers write."""
    return replace(table, columns=columns, id_parts=tuple(columns))


def _with_ids(chunks: Iterable[Table]) -> Iterator[Table]:
    start = 0
    for table in chunks:
        table.check_encoding(chain(table.labels, table.ids or []))
        if table.ids is None:
            numbers = [str(row) for row in range(start, start + len(table))]
            table = replace(table, ids=numbers, id_column=ROW_NUMBERS)
        elif not "".join(table.ids).isascii():  # a file's name may hold bytes that are not text
            table = replace(table, ids=[key.encode(errors="backslashreplace").decode() for key in table.ids])
        start += len(table)
        yield table


def _write_csv(path: Path, header: list[str], tables: Iterable[Table]) -> None:
    step = max(1, _CSV_CELLS_PER_BLOCK // len(header))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_csv_text, header)) + "\n")
        for table in tables:
            for start in range(0, len(table), step):
                rows = slice(start, start + step)
                ids = (map(_csv_text, cells[rows]) for cells in table.id_cells())
                lines = zip(*ids, _csv_numbers(table.values[rows]), strict=True)
                file.writelines(",".join(cells) + "\n" for cells in lines)


def _csv_text(text: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _csv_numbers(values: np.ndarray) -> list[str]:
    # Through float64, as a reader parses them: float32's shorter digits would name another number.
    flat = values.astype(np.float64).ravel()
    cells = pa.array(flat, mask=np.isnan(flat)).cast(pa.string()).fill_null("")
    rows = pa.FixedSizeListArray.from_arrays(cells, values.shape[1]).cast(pa.list_(pa.string()))
    return list(pc.binary_join(rows, ",").to_pylist())


def _write_parquet(path: Path, header: list[str], tables: Iterable[Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    groups = _row_groups(header, tables)
    first = next(groups)
    with ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        for group in chain([first], groups):
            writer.write_table(group.cast(first.schema))


def _row_groups(header: list[str], tables: Iterable[Table]) -> Iterator[pa.Table]:
    """Small chunks are gathered, as a Parquet file's footer grows with each row group."""
    waiting: list[Table] = []
    rows = 0

    def gathered() -> pa.Table:
        parts = zip(*map(Table.id_cells, waiting), strict=True)
        ids = [pa.array(list(chain(*chunks)), pa.string()) for chunks in parts]
        values = np.concatenate([table.values for table in waiting])
        waiting.clear()
        return pa.table([*ids, *map(pa.array, values.T)], names=header)

    for table in tables:
        waiting.append(table)
        rows += len(table)
        if rows * len(header) >= _ROW_GROUP_CELLS:
            yield gathered()
            rows = 0
    if waiting:
        yield gathered()


_WRITERS: dict[str, Callable[[Path, list[str], Iterable[Table]], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}
