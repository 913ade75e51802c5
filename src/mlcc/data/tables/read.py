"""A sheet as a table, by a schema. Nothing is guessed here: a cell that does not fit is an error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from mlcc.console import note
from mlcc.data import limits
from mlcc.data.names import SCORE, counted, heads_questions, parse_header
from mlcc.data.presence import label_numbers
from mlcc.data.sparse.matrix import from_lists
from mlcc.data.table import Table, unnamed_labels
from mlcc.data.tables import lists
from mlcc.data.tables.blanks import check_no_unlabelled_tail, check_zeros_were_typed
from mlcc.data.tables.cells import are_blank, distinct, distinct_rows, is_blank, parse_scores, parse_truth
from mlcc.data.tables.formats.sheet import Cells, Sheet, as_text
from mlcc.data.tables.long import by_id, from_entries
from mlcc.data.tables.schema import Schema
from mlcc.errors import InputError, listed

_SAMPLE_ENTRIES = 10_000


def read(sheet: Sheet, schema: Schema) -> Iterator[Table]:
    """A column per label comes in chunks, and the other layouts whole."""
    if schema.layout == "wide":
        yield from _wide(sheet, schema)
    elif schema.layout == "long":
        yield _long(sheet, schema)
    else:
        cells = sheet.cells()
        layout = {"lists": _lists, "vectors": _vectors, "named values": _named_values}
        yield layout[schema.layout](sheet, schema, cells, _rows(sheet, schema, cells))


def read_rows(sheet: Sheet, schema: Schema) -> Iterator[Table]:
    """The ids and the other columns, with no labels."""
    return (rows for _, rows, _ in _batches(sheet, schema))


def _batches(sheet: Sheet, schema: Schema) -> Iterator[tuple[Cells, Table, int]]:
    first_row = 0
    for batch in sheet.batches():
        cells = dict(zip(sheet.header, batch.columns, strict=True))
        yield cells, _rows(sheet, schema, cells, first_row.__add__), first_row
        first_row += batch.num_rows


def _rows(sheet: Sheet, schema: Schema, cells: Cells, place: Callable[[int], int] = int) -> Table:
    """Make a table of the ids and other columns. For errors, `place` maps a row to its row in the sheet."""
    parts = {column: _ids(sheet, column, cells[column], place) for column in schema.id_columns}
    table = Table(
        ids=next(iter(parts.values()), None),
        labels=[],
        values=np.empty((len(next(iter(cells.values()))), 0), np.float32),
        columns={name: sheet.texts(cells[column]) for name, column in schema.other_columns.items()},
        source=sheet.source,
        id_column=schema.id_header,
        read_as=schema.describe(),
        header=(*sheet.header, *(".".join(path) for path in sheet.paths if len(path) > 1)),
        read_from=schema.value_columns or schema.name_columns,
        split=sheet.split,
        left_out=schema.left_out,
    )
    return replace(table, columns=table.columns | parts).keyed_by(list(parts)) if len(parts) > 1 else table


def _ids(sheet: Sheet, column: str, cells: pa.Array, place: Callable[[int], int]) -> list[str]:
    ids = sheet.texts(cells)
    if "" in ids:
        raise InputError(
            f"{sheet.source}: row {place(ids.index('')) + 1:,} of the data has no id in column "
            f"{column!r}. Fill it in, also where cells are merged, or name the column of ids with --id. "
            "If it holds the texts for a model to read, name it with --text."
        )
    return ids


def _values(schema: Schema, cells: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, where a cell cannot be one, and where a true label is blank."""
    if not schema.truth:
        return *parse_scores(cells), np.zeros(len(cells), bool)
    values, bad = parse_truth(cells, schema.unknown)
    unknown = np.isnan(values)
    bad |= (values != 0) & (abs(values) != 1) & ~unknown
    blank = are_blank(cells, schema.unknown) if unknown.any() else unknown
    return np.where(bad, 0, np.where(blank, schema.blank, values)).astype(np.float32), bad, blank


def _bad_cell_error(
    schema: Schema, rows: Table, row: int, column: str, cell: str, first_row: int = 0
) -> InputError:
    advice = (
        "but a true label is 0 or 1, yes or no, or empty. Correct it, or pass --unknown VALUE if it means "
        "unknown, or --ignore COLUMN if the column is not a label."
        if schema.truth
        else "which is not a number. Correct it, or --ignore the column if it is not a label."
    )
    if schema.truth and schema.layout == "long":  # without this column, every listed pair would be present
        advice = (
            "but a true label is 0 or 1, yes or no, or empty. Write 1 or 0 for that word. Only if it means "
            "that nobody knows, pass it to --unknown."
        )
    if schema.truth and parse_header(column).kind == SCORE:
        advice = "which is a model's score. If people have checked every row, --ignore that column."
    return InputError(
        f"{rows.source}: {rows.row_name(row, first_row)}, column {column!r} is {cell[:60]!r}, {advice}"
    )


def _check_blanks(table: Table, schema: Schema, yes: np.ndarray, no: np.ndarray, blank: np.ndarray) -> None:
    if not (schema.blank_was_stated or schema.blank == 0) and blank.any():
        check_zeros_were_typed(table.source, table.labels, yes, no, blank, is_long=schema.layout == "long")
        count = counted(blank.sum(), "blank cell" if schema.layout == "wide" else "pair")
        note(f"{table.source}: {count} read as unknown. If blank means absent, pass --blank absent.")


def _wide(sheet: Sheet, schema: Schema) -> Iterator[Table]:
    labels, packed = list(schema.labels), []
    named = labels != unnamed_labels(len(labels))
    for cells, rows, first_row in _batches(sheet, schema):
        parsed = _values(schema, _concatenated([cells[name] for name in schema.value_columns]))
        values, bad, blank = (each.reshape(len(labels), len(rows)).T for each in parsed)
        if bad.any():
            row, label = divmod(int(bad.argmax()), len(labels))
            column = schema.value_columns[label]
            raise _bad_cell_error(schema, rows, row, column, sheet.texts(cells[column])[row], first_row)
        if schema.truth:
            packed.append(np.packbits([values == 1, values <= 0, blank], axis=2))
        yield replace(rows, labels=labels, values=values.copy(), named=named)
    if any(blank.any() for _, _, blank in packed):
        masks = np.unpackbits(np.concatenate(packed, axis=1), axis=2, count=len(labels)).view(bool)
        _check_blanks(replace(rows, labels=labels), schema, *masks)


def _concatenated(columns: list[pa.Array]) -> pa.Array:
    """One array, so that thousands of columns are parsed in one call."""
    with suppress(pa.ArrowInvalid):  # unless their types differ
        return pa.concat_arrays(columns)
    kinds = {column.type for column in columns}
    if all(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in kinds):
        return pa.concat_arrays([column.cast(pa.float64(), safe=False) for column in columns])
    return pa.concat_arrays([as_text(column) for column in columns])


def _distinct(sheet: Sheet, cells: Cells, columns: Sequence[str]) -> tuple[list[str], np.ndarray, str]:
    """The distinct cells of some columns, each cell's position among them, and the place for messages."""
    texts, codes = distinct(pa.concat_arrays([as_text(cells[column]) for column in columns]))
    return list(map(sheet.clean, texts)), codes, f"{sheet.source}, column {listed(columns)}"


def _without_blanks(texts: list[str], schema: Schema) -> list[str]:
    """Replace each cell that names no label with an empty string."""
    return [
        "" if is_blank(text) or text in (schema.unknown, "?", "-", *schema.no_label) else text
        for text in texts
    ]


def _lists(sheet: Sheet, schema: Schema, cells: Cells, rows: Table) -> Table:
    """Several columns are slots, such as label1 and label2, that together make the list."""
    given, codes, place = _distinct(sheet, cells, schema.name_columns)
    texts = _without_blanks(given, schema)
    names = [lists.split(text, schema.separator, place) for text in texts]
    every = (name for each in names for name in each)
    labels, numbers = label_numbers(every, sheet.source, sparse=schema.sparse)
    limits.check_shape(sheet.source, len(rows), len(labels), sparse=schema.sparse)
    patterns = from_lists([{numbers[name] for name in each} for each in names], len(labels))
    slots = codes.reshape(len(schema.name_columns), -1)
    present = reduce(lambda first, second: first.maximum(second), (patterns[slot] for slot in slots))
    is_partial = np.array([bool(text) and text in (schema.unknown, "?") for text in given])[slots].any(axis=0)
    blank = np.array([is_blank(text) for text in given])[slots].all(axis=0)
    if schema.null_is_unknown:
        is_partial |= np.asarray(cells[schema.name_columns[0]].is_null())
    if np.isnan(schema.blank):
        is_partial |= blank
    elif not (schema.blank_was_stated or schema.null_is_unknown):
        check_no_unlabelled_tail(place, blank)
    table = replace(rows, labels=labels, omits_unused_labels=True)
    if schema.sparse:
        return replace(table, values=present, has_unordered_labels=True, partly_labelled_rows=is_partial)
    values = present.toarray()
    values[is_partial[:, None] & (values == 0)] = np.nan
    return replace(table, values=values)


def _long(sheet: Sheet, schema: Schema) -> Table:
    """There may be many millions of rows, so Python sees only the distinct ids and labels."""
    cells, values = _long_columns(sheet, schema)
    names, codes = distinct(cells[schema.name_columns[0]])
    names = list(map(sheet.clean, names))
    if values is None:
        names = _without_blanks(names, schema)
    names = ["" if name in schema.no_label else name for name in names]
    first, id_code = distinct_rows([cells[column] for column in schema.id_columns])
    needed = (*schema.id_columns, *schema.other_columns.values())
    firsts = {column: cells[column].take(first).combine_chunks() for column in needed}
    per_entry = tuple(
        name
        for name, column in schema.other_columns.items()
        if not cells[column][:_SAMPLE_ENTRIES].equals(cells[column].take(first[id_code[:_SAMPLE_ENTRIES]]))
    )
    del cells
    pa.default_memory_pool().release_unused()
    rows, row_of_id_code = by_id(_rows(sheet, schema, firsts, first.__getitem__))
    table = _grid(sheet, schema, rows, names, codes, values, row_of_id_code[id_code])
    return replace(table, is_long=True, per_entry_columns=per_entry)


def _long_columns(sheet: Sheet, schema: Schema) -> tuple[dict[str, pa.ChunkedArray], np.ndarray | None]:
    """The columns that are kept as text, and the values."""
    kept = (*schema.id_columns, *schema.name_columns, *schema.other_columns.values())
    chunks: dict[str, list[pa.Array]] = {column: [] for column in kept}
    values, n_rows = [], 0
    for batch in sheet.batches():
        cells = dict(zip(sheet.header, batch.columns, strict=True))
        for column, parts in chunks.items():
            parts.append(as_text(cells[column]))
        for column in schema.value_columns:
            parsed, bad, _ = _values(schema, cells[column])
            if bad.any():
                row, rows = int(bad.argmax()), _rows(sheet, schema, cells, n_rows.__add__)
                raise _bad_cell_error(schema, rows, row, column, sheet.texts(cells[column][row : row + 1])[0])
            values.append(parsed)
        n_rows += batch.num_rows
        limits.check_shape(sheet.source, n_rows, batch.num_columns)
    texts = {column: pa.chunked_array(parts) for column, parts in chunks.items()}
    return texts, np.concatenate(values) if values else None


def _named_values(sheet: Sheet, schema: Schema, cells: Cells, rows: Table) -> Table:
    place = f"{sheet.source}, column {listed([*schema.name_columns, *schema.value_columns])}"
    columns = [sheet.texts(cells[column]) for column in (*schema.name_columns, *schema.value_columns)]
    row_of, pairs = [], []
    for row, texts in enumerate(zip(*columns, strict=True)):
        if not schema.value_columns:
            found = [pair for text in texts for pair in lists.named_values(text, place)]
        else:
            names, numbers = (lists.split(text, schema.separator, place) for text in texts)
            if len(names) != len(numbers):
                raise InputError(f"{place}: {rows.row_name(row)} has not one value for each label.")
            found = list(zip(names, numbers, strict=True))
        pairs += found or [("", "")]
        row_of += [row] * max(1, len(found))
    values, bad, _ = _values(schema, pa.array([value for _, value in pairs], pa.string()))
    if bad.any():
        raise _bad_cell_error(schema, rows, row_of[bad.argmax()], *pairs[bad.argmax()])
    names, codes = distinct(pa.array([name for name, _ in pairs], pa.string()))
    return _grid(sheet, schema, rows, names, codes, values, np.array(row_of))


def _grid(
    sheet: Sheet,
    schema: Schema,
    rows: Table,
    names: list[str],
    name_of_entry: np.ndarray,
    values: np.ndarray | None,
    row_of_entry: np.ndarray,
) -> Table:
    labels, numbers = label_numbers(filter(None, names), rows.source, sparse=schema.sparse)
    label_of_entry = np.array([numbers.get(name, -1) for name in names], np.int32)[name_of_entry]
    table = from_entries(
        rows,
        labels,
        label_of_entry,
        values,
        truth=schema.truth,
        unlisted=schema.blank,
        rows=row_of_entry,
        sparse=schema.sparse,
    )
    if schema.truth and not (schema.sparse or heads_questions(sheet.header)):
        _check_blanks(table, schema, table.values == 1, table.values <= 0, np.isnan(table.values))
    return table


def _vectors(sheet: Sheet, schema: Schema, cells: Cells, rows: Table) -> Table:
    (column,) = schema.value_columns
    texts, codes, place = _distinct(sheet, cells, schema.value_columns)
    vectors = [lists.split(text, schema.separator, place) for text in texts]
    width = len(vectors[0])
    limits.check_shape(sheet.source, len(rows), width)
    for code, numbers in enumerate(vectors):
        if len(numbers) != width or not width:
            raise InputError(
                f"{sheet.source}: {rows.row_name(int((codes == code).argmax()))}, column {column!r} has "
                f"{len(numbers)} values where the first row has {width}. Give each label a value."
            )
    flat = [number for numbers in vectors for number in numbers]
    values, bad, _ = _values(schema, pa.array(flat, pa.string()))
    if bad.any():
        at = int(bad.argmax())
        raise _bad_cell_error(schema, rows, int((codes == at // width).argmax()), column, flat[at])
    return replace(rows, labels=unnamed_labels(width), values=values.reshape(-1, width)[codes], named=False)
