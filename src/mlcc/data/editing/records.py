"""Changing some values of a JSON Lines or Parquet file. Both have the methods of `TextTable`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from mlcc.data.editing.text import sheet_columns
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.errors import InputError


class JsonLinesTable:
    def __init__(self, path: Path, sheet: Sheet) -> None:
        self.columns = sheet_columns(sheet)
        text = path.read_bytes().decode(errors="surrogateescape")
        self._opening = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines = re.findall(r"[^\n]*\n|[^\n]+", text.removeprefix("\ufeff"))
        self._rows = [at for at, line in enumerate(self._lines) if line.strip()]
        self._is_ascii = text.isascii()
        self._paths = dict(zip(sheet.header, sheet.paths, strict=True))

    def set(self, row: int, column: str, text: str) -> None:
        line = self._lines[self._rows[row]]
        record = json.loads(line)
        self._put(record, column, text)
        self._lines[self._rows[row]] = self._written(record, like=line) + line[len(line.rstrip()) :]
        self.columns[column][row] = text

    def append(self, cells: Mapping[str, str]) -> None:
        record: dict[str, Any] = {}
        for column, text in cells.items():
            if text:
                self._put(record, column, text)
        if not self._lines[-1].endswith("\n") and self._lines[-1]:
            self._lines[-1] += self._newline
        self._lines.append(self._written(record, like=self._lines[self._rows[0]]) + self._newline)

    def remove(self, row: int) -> None:
        self._lines[self._rows[row]] = ""

    def content(self) -> bytes:
        return (self._opening + "".join(self._lines)).encode(errors="surrogateescape")

    def _put(self, record: dict[str, Any], column: str, text: str) -> None:
        """With the type that the column has in the other records."""
        path = self._paths[column]
        values = (_value_at(path, json.loads(line)) for line in self._lines if line.strip())
        example = next((value for value in values if value is not None), "")
        for key in path[:-1]:
            record = record.setdefault(key, {})
        record[path[-1]] = text if isinstance(example, str) else _parsed(text, isinstance(example, bool))

    def _written(self, record: dict[str, Any], like: str) -> str:
        separators = (",", ":") if re.match(r'\s*\{"[^"]*":\S', like) else None
        return json.dumps(record, ensure_ascii=self._is_ascii, separators=separators)


class ParquetTable:
    def __init__(self, path: Path, sheet: Sheet) -> None:
        self.columns = sheet_columns(sheet)
        self._table = parquet.read_table(path)
        self._changed: dict[str, list[Any]] = {}
        self._appended: list[dict[str, Any]] = []
        self._removed: list[int] = []

    def set(self, row: int, column: str, text: str) -> None:
        value = self._value(column, text)
        if column not in self._changed:
            self._changed[column] = self._table[column].to_pylist()
        self._changed[column][row] = value
        self.columns[column][row] = text

    def append(self, cells: Mapping[str, str]) -> None:
        stored = self._table.column_names  # a data frame's plain index is no column of the file
        self._appended.append({name: self._value(name, cells[name]) for name in stored if name in cells})

    def remove(self, row: int) -> None:
        self._removed.append(row)

    def content(self) -> bytes:
        schema, removed = self._table.schema, set(self._removed)
        table = pa.table([self._changed.get(name, self._table[name]) for name in schema.names], schema=schema)
        table = table.filter([row not in removed for row in range(len(table))])
        file = pa.BufferOutputStream()
        parquet.write_table(pa.concat_tables([table, pa.Table.from_pylist(self._appended, schema)]), file)
        return bytes(file.getvalue())

    def _value(self, column: str, text: str) -> Any:
        if column not in self._table.column_names:
            raise InputError(f"{column!r} lies inside another column, where mlcc does not change it.")
        kind = self._table.schema.field(column).type
        if pa.types.is_nested(kind):
            return _parsed(text)
        return pa.scalar(text or None, pa.string()).cast(kind).as_py()


def _parsed(text: str, is_boolean: bool = False) -> Any:
    if not text:
        return None
    return text.lower() in ("true", "1") if is_boolean else json.loads(text)


def _value_at(path: tuple[str, ...], record: Any) -> Any:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record
