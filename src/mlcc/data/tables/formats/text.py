"""CSV, TSV, and columns aligned with spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from mlcc.data import limits
from mlcc.data.names import counted, heads_label_names, split_suffix
from mlcc.data.parsing import open_text
from mlcc.data.tables.formats.header import HEADER_SEARCH_ROWS, find_header
from mlcc.data.tables.formats.sheet import batches_of_rows, without_filler_rows
from mlcc.data.tables.layouts import known_layout
from mlcc.errors import InputError

_SEPARATORS = ",;\t|"
_JSON = re.compile(r'\s*(\[\s*)*\{\s*"[^"]*"\s*:')
# A space counts only after a file's name, since `IMG 1,0,1` may well start with the id `IMG 1`.
_ID_AND_VECTOR = re.compile(r"[^,;\t|]+?([;\t|]|(?<=\.[a-zA-Z]{3}) |(?<=\.jpeg) )-?[0-9.]+(, ?-?[0-9.]*)+\s*")
_BLOCK_CHARACTERS = 1_000_000
_BLOCK_LINES = 200  # each column of a block has a fixed cost, so long lines get larger blocks


def read(path: Path, has_header: bool | None, separator: str, encoding: str) -> Iterator[pa.RecordBatch]:
    with open_text(path, encoding) as file:
        blocks = _blocks(file, path)
        first = next(blocks, "")
        lines = first.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
        source = io.StringIO(first)
        reader = _rows(source, separator)
        first_rows, ends = [], [(0, 0)]
        for row in islice(reader, HEADER_SEARCH_ROWS):
            limits.check_shape(path, 0, len(row))  # pyarrow takes kilobytes for each column
            first_rows.append(row)
            ends.append((reader.line_num, source.tell()))
        header = find_header(_with_spaced_names(first_rows, lines, separator), path, has_header)
        if header is None:
            return
        line, offset = ends[header.rows_above_data]
        blocks = chain([first[offset:]], blocks)
        del first, source, reader, first_rows, lines  # large, in a file of thousands of columns
        for block in blocks:
            yield from _parse(block, header.names, separator, path, line)
            line += block.count("\n")


def _blocks(file: IO[str], path: Path) -> Iterator[str]:
    """Whole rows at a time: a block ends at a line break that is outside quotes."""
    while block := file.read(_BLOCK_CHARACTERS):
        growth = min(16, _BLOCK_LINES // (block.count("\n") + 1))
        block += file.read(max(0, growth - 1) * _BLOCK_CHARACTERS)
        parts, quotes, extra = [block], block.count('"') if '"' in block else 0, 0
        while line := file.readline(limits.LINE_CHARACTERS + 1):
            limits.check_limit(path, len(line), limits.LINE_CHARACTERS, "characters in one line")
            parts.append(line)
            quotes += line.count('"')
            extra += len(line)
            if quotes % 2 == 0 or extra > limits.LINE_CHARACTERS:
                break
        yield "".join(parts)


def find_separator(path: Path, encoding: str, *, spaces_may_separate: bool) -> str:
    with open_text(path, encoding) as file:
        lines = [
            file.readline(limits.LINE_CHARACTERS + 1).removesuffix("\n") for _ in range(HEADER_SEARCH_ROWS)
        ]
    limits.check_limit(path, max(map(len, lines)), limits.LINE_CHARACTERS, "characters in one line")
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not a text table. Check its extension, or save it as UTF-8 CSV.")
    if _JSON.match("\n".join(line[:1000] for line in lines)):
        raise InputError(f"{path} holds JSON. Name it .json, or .jsonl if it has a record on each line.")
    if separator := _sniffed(lines, "\t" if ".tsv" in path.suffixes else ""):
        return separator
    # One column of file names may have spaces in it.
    has_files = any(split_suffix(line.strip())[1] for line in lines[1:])
    return " " if spaces_may_separate and not has_files else "\t"


def _sniffed(lines: list[str], by_extension: str) -> str | None:
    from clevercsv import Sniffer

    # Only double quotes quote: what they hold, apostrophes and the backslashes of paths would mislead.
    plain = re.sub(r"""(?:"[^"]*")+|['\\]""", "x", "\n".join(lines)).split("\n")
    sample = [line[:1000] for line in plain if line.strip() and not line.startswith("# ")][:15]
    # In `a.png<tab>0,1,1` the commas belong to a vector, however many there are.
    before_vectors = {match and match[1] for match in map(_ID_AND_VECTOR.fullmatch, sample[1:] or sample)}
    if len(before_vectors) == 1 and (mark := before_vectors.pop()) and mark in sample[0]:
        return mark
    # The commas of sentences can outnumber the real separator, but the header has none.
    everywhere = [mark for mark in _SEPARATORS if all(mark in line for line in sample)]
    likely = by_extension if by_extension in everywhere else "".join(everywhere) or _SEPARATORS
    dialect = Sniffer().sniff("\n".join(sample), delimiters=likely)
    return dialect.delimiter if dialect else None


def _rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _with_spaced_names(rows: list[list[str]], lines: list[str], separator: str) -> list[list[str]]:
    """Where columns are two spaces apart or more, a single space belongs to a name, as in `potted plant`."""
    if separator != " " or not rows:
        return rows
    width = len(max(reversed(rows), key=bool))
    wider = (re.split(r"\s{2,}", line.strip()) for line in lines)
    return [names if len(row) > width == len(names) else row for row, names in zip(rows, wider, strict=False)]


def _parse(block: str, names: list[str], separator: str, path: Path, line: int) -> Iterator[pa.RecordBatch]:
    table = None
    if separator == "\t" or (separator != " " and '"' not in block):
        # Many tools write tabs with no quoting. Where each line has all its cells, a quote joins none.
        table = _parse_quickly(block, len(names), separator, quoted=False)
        table = table and (_unquoted(table) if '"' in block else table)
    elif separator != " " and f'{separator} "' not in block:
        # pyarrow would take a padded quote as part of a cell, and an open one as far as it reaches.
        table = _parse_quickly(
            block + "\n" + separator * (len(names) - 1), len(names), separator, quoted=True
        )
        table = table if table and len(table) == block.rstrip("\n").count("\n") + 2 else None
    if table is None:
        yield from batches_of_rows(names, _checked_rows(block, names, separator, path, line))
    else:
        yield from map(without_filler_rows, table.rename_columns(names).to_batches())


def _unquoted(table: pa.Table) -> pa.Table:
    """Without the quotes around whole cells."""

    def inside(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        quoted = pc.match_substring_regex(cells, r'^ *"([^"]|"")*" *$')
        bare = pc.replace_substring(pc.utf8_slice_codeunits(pc.utf8_trim(cells, " "), 1, -1), '""', '"')
        return pc.if_else(quoted, bare, cells)

    return pa.table(list(map(inside, table.columns)), table.column_names)


def _parse_quickly(block: str, width: int, separator: str, *, quoted: bool) -> pa.Table | None:
    """Every cell as text, so that the id `007` stays whole. None where the rows are irregular."""
    data, names = block.encode(), [str(position) for position in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None


def _checked_rows(block: str, names: list[str], separator: str, path: Path, line: int) -> Iterator[list[str]]:
    lines = [*io.StringIO(block), "\n"]  # a quote left open takes the last one in
    reader, start, width = _rows(lines, separator), 0, len(names)
    layout = known_layout(names)
    may_be_short = layout is not None and layout.short_lines
    labels_run_on = separator == "\t" and heads_label_names(names[-1])  # a tab between each two
    try:
        for row in reader:
            if reader.line_num > start + 1:  # only a well-quoted cell may span lines
                next(_rows(lines[start : reader.line_num], separator, strict=True))
            if len(row) == width:
                yield row
            elif len(row) > width and not "".join(row[width:]).strip():
                yield row[:width]
            elif not "".join(row).strip() or row[0].startswith("#") or row == ["END"]:  # CAFA's last line
                pass
            elif len(row) > width and labels_run_on:
                yield [*row[: width - 1], separator.join(row[width - 1 :])]
            elif len(row) < width and may_be_short:
                yield row + [""] * (width - len(row))
            else:
                raise InputError(_uneven(f"{path}, line {line + start + 1:,}", row, width, separator))
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {line + start + 1:,}: a quote is opened and not closed. Close or remove it."
        ) from None


def _uneven(place: str, row: list[str], width: int, separator: str) -> str:
    advice = (
        f"If a text or a list of labels runs on into further cells, put quotes around it, since it holds "
        f"{separator!r}. Otherwise give every column a name."
        if len(row) > width
        else "If the file was cut off, export it again. Otherwise fill in the cells that the line lacks."
    )
    return f"{place} has {counted(len(row), 'cell')} where the header has {width:,}: {_shown(row)}. {advice}"


def _shown(row: list[str]) -> str:
    return repr(" | ".join(row[:8])[:80])
