"""Changing some cells of a user's text table, and leaving every other byte as it was."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mlcc.data.names import escape_formula
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.errors import InputError

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_LINE = re.compile(r"[^\r\n]*")
_LINE_END = re.compile(r"\r\n|\n|\r|")
_BYTE_ORDER_MARK = "\ufeff"


@dataclass
class _Line:
    """A row, or any other line of the file. A row's quoted cells may hold line breaks."""

    text: str
    end: str
    cell_pattern: re.Pattern[str]

    def cells(self) -> list[re.Match[str]]:
        return list(self.cell_pattern.finditer(self.text))


class TextTable:
    """A text file that the reader has opened as `sheet`, ready to be edited.

    The reader alone decides which lines are rows. Each is found again by its cells, so title lines,
    remarks and empty lines need no second interpretation here.
    """

    def __init__(self, path: Path, sheet: Sheet) -> None:
        assert sheet.separator and sheet.encoding
        self._separator, encoding = sheet.separator, sheet.encoding
        self._sheet, self._path = sheet, path
        content = path.read_bytes()
        self._encoding = _with_byte_order(encoding, content)
        text = content.decode(self._encoding)
        self._opening = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
        self.columns = sheet_columns(sheet)
        self._lines: list[_Line] = []
        self._rows: list[_Line] = []
        self._find_rows(text.removeprefix(self._opening))
        self._appended: list[_Line] = []
        if self.content() != content:
            raise InputError(f"{path} cannot be written back in its encoding, {encoding}. Save it as UTF-8.")

    def set(self, row: int, column: str, text: str) -> None:
        line = self._rows[row]
        old = line.cells()[list(self.columns).index(column)]
        padding = old[0][: len(old[0]) - len(old[0].lstrip(" "))]
        new = padding + self._written(text, quoted=old[0].lstrip(" ").startswith('"'))
        line.text = line.text[: old.start()] + new + line.text[old.end() :]
        self.columns[column][row] = text

    def append(self, cells: Mapping[str, str]) -> None:
        """Add a row below the last one. The columns that `cells` lacks stay empty."""
        for name, column in self.columns.items():
            column.append(cells.get(name, ""))
        text = self._separator.join(self._written(column[-1]) for column in self.columns.values())
        last = self._rows[-1]
        self._rows.append(_Line(text, last.end, _cell_patterns(self._separator)[0]))
        self._appended.append(self._rows[-1])
        last.end = last.end or self._lines[0].end

    def remove(self, row: int) -> None:
        """The other rows keep their numbers."""
        self._rows[row].text = self._rows[row].end = ""

    def add_column(self, name: str) -> None:
        """Add an empty column after the last one."""
        above = self._lines[: next(at for at, line in enumerate(self._lines) if line is self._rows[0])]
        header = [line.text for line in above if set(self._texts(line)) & set(self.columns)][-1]
        # Joining files end to end leaves copies of the header.
        headers = [(line, self._written(name)) for line in self._lines if line.text == header]
        for line, cell in [*headers, *((line, "") for line in self._rows)]:
            end = line.cells()[: len(self.columns)][-1].end()
            line.text = line.text[:end] + self._separator + cell + line.text[end:]
        self.columns[name] = [""] * len(self._rows)

    def content(self) -> bytes:
        lines = [*self._lines, *self._appended]
        text = "".join([self._opening, *(line.text + line.end for line in lines), self._closing])
        try:
            return text.encode(self._encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._path} is in the encoding {self._encoding}, which has no "
                f"{text[error.start : error.end]!r}. Save it as UTF-8."
            ) from None

    def _find_rows(self, text: str) -> None:
        quoting, plain = _cell_patterns(self._separator)
        separator = re.escape(self._separator)
        record = re.compile(rf"(?:(?:^|(?<=[{separator}\r\n])) *{_QUOTED}|[^\r\n])*")
        start = 0
        for expected in map(list, zip(*self.columns.values(), strict=True)):
            while True:
                if start >= len(text):
                    raise InputError(
                        f"Cannot find row {len(self._rows) + 1:,} of {self._path} again, to change it in "
                        "place. Save the table as a plain CSV file."
                    )
                # Many tools write tabs with no quoting, so a quote need not open a quoted cell.
                line = _line_at(text, start, _LINE, plain)
                is_row = self._holds(line, expected)
                if not is_row and '"' in line.text:
                    quoted = _line_at(text, start, record, quoting)
                    is_row = self._holds(quoted, expected)
                    line = quoted if is_row or quoted.text == line.text else line
                self._lines.append(line)
                start += len(line.text) + len(line.end)
                if is_row:
                    self._rows.append(line)
                    break
        self._closing = text[start:]

    def _holds(self, line: _Line, cells: list[str]) -> bool:
        is_plainly_so = line.text.split(self._separator) == cells
        return is_plainly_so or self._texts(line)[: len(cells)] == cells

    def _texts(self, line: _Line) -> list[str]:
        return [self._sheet.clean(_unquoted(cell[0])) for cell in line.cells()]

    def _written(self, text: str, *, quoted: bool = False) -> str:
        text = escape_formula(text)
        is_unsafe = text.startswith("#") or any(mark in text for mark in (self._separator, '"', "\r", "\n"))
        if quoted or is_unsafe or (self._separator == " " and not text):
            return '"' + text.replace('"', '""') + '"'
        return text


def sheet_columns(sheet: Sheet) -> dict[str, list[str]]:
    return {name: sheet.texts(cells) for name, cells in sheet.cells().items()}


def _line_at(text: str, start: int, extent: re.Pattern[str], cell_pattern: re.Pattern[str]) -> _Line:
    body = extent.match(text, start)
    end = body and _LINE_END.match(text, body.end())
    assert body and end  # both patterns match an empty text
    return _Line(body[0], end[0], cell_pattern)


def _cell_patterns(separator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The pattern of a cell where quotes may enclose separators, and where they may not."""
    if separator == " ":
        return re.compile(rf"{_QUOTED}|\S+"), re.compile(r"\S+")
    start, rest = rf"(?:^|(?<={re.escape(separator)}))", rf"[^{re.escape(separator)}]*"
    return re.compile(rf"{start}(?: *{_QUOTED})?{rest}"), re.compile(start + rest)


def _unquoted(cell: str) -> str:
    if match := re.match(rf" *({_QUOTED})", cell):
        cell = match[1][1:-1].replace('""', '"') + cell[match.end() :]
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def _with_byte_order(encoding: str, content: bytes) -> str:
    """The codec that reads a byte-order mark as a character, and so writes back just the one it read."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if content.startswith(codecs.BOM_UTF16_LE) else f"{name}-be"
    return name
