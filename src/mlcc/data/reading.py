"""Read files of true labels or scores into checked tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note
from mlcc.data import limits
from mlcc.data.checks import checked_labels, checked_scores, without_repeats
from mlcc.data.names import folded
from mlcc.data.numbered import with_names
from mlcc.data.options import ReadOptions
from mlcc.data.sources import open_source, origin_of
from mlcc.data.table import Table
from mlcc.data.tables.infer import infer, infer_rows
from mlcc.data.tables.read import read, read_rows
from mlcc.errors import InputError, did_you_mean, listed

DEFAULTS = ReadOptions()
_SPLITS = ("split", "subset", "partition")


def read_labels(path: str | Path, options: ReadOptions = DEFAULTS, *, announce: bool = True) -> Table:
    """True labels, as 0, 1 and NaN, from a table or an annotation file or folder."""
    table = joined(_chunks(Path(path), options, truth=True))
    if announce:
        left_out = f"; left out {listed(table.left_out, 4)}" if table.left_out else ""
        note(f"{table.source}: read as {table.read_as}{left_out}.")
    table = without_repeats(checked_labels(table))
    return table.as_sparse(truth=True) if options.sparse else table


def read_scores(
    path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False, announce: bool = True
) -> Table:
    if not options.sparse:
        return without_repeats(joined(iter_scores(path, options, logits=logits, announce=announce)))
    table = without_repeats(joined(_chunks(Path(path), options, truth=False, logits=logits)))
    if announce:
        _note_left_out(table)
    return checked_scores(table.as_sparse(truth=False), logits=logits)


def iter_scores(
    path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False, announce: bool = True
) -> Iterator[Table]:
    """Scores in chunks. Ids are not remembered from one chunk to the next, so they may repeat."""
    first_row = 0
    for chunk in _chunks(Path(path), options, truth=False, logits=logits):
        if announce and not first_row:
            _note_left_out(chunk)
        yield checked_scores(chunk, logits=logits, first_row=first_row)
        first_row += len(chunk)


def read_without_labels(path: str | Path, options: ReadOptions) -> Table:
    """The rows of a table or of annotations, which need have no labels."""
    # Items that may be unlabelled are no reason to stop, since no label is used.
    source = open_source(Path(path), replace(options, blank=options.blank or "unknown"), truth=True)
    chunks = [source] if isinstance(source, Table) else read_rows(source, infer_rows(source, options))
    table = joined(_with_options(chunk, options) for chunk in chunks)
    return replace(table, **origin_of(source, options))


def read_ids(path: str | Path, options: ReadOptions = DEFAULTS) -> list[str]:
    """The ids of a table or of annotations, whatever else it holds."""
    if not (ids := read_without_labels(path, options).ids):
        raise InputError(f"{path} names no images. If a column does, choose it with --id COLUMN.")
    return list(dict.fromkeys(ids))


def check_options(options: ReadOptions, *tables: Table) -> None:
    """Refuse an option that none of the tables had a use for."""
    sources = " or ".join(dict.fromkeys(table.source for table in tables))
    names = [name for each in tables for name in (each.id_column, *each.ignored, *each.columns, *each.header)]
    had = set(map(folded, names))
    # Annotations have no header, and their readers refuse a field that they lack.
    label_column = options.label_column if all(table.header for table in tables) else ()
    for name in (*options.id, *options.ignore, *options.keep, *label_column):
        if folded(name) not in had:
            choices = [*names, *(label for table in tables for label in table.labels)]
            raise InputError(
                f"There is no column {name!r} in {sources}."
                + (did_you_mean(name, choices) or f" There are {listed(dict.fromkeys(choices), 8)}.")
            )
    if options.names and not any(set(table.labels) & set(options.names) for table in tables):
        raise InputError(f"--names is for labels that are numbers, and those of {sources} have names.")
    if options.split is not None and not any(table.split for table in tables):
        raise InputError(f"--split has nothing to choose from in {sources}: no column is called 'split'.")
    sheets = [folded(table.sheet) for table in tables if table.sheet is not None]
    for name in filter(None, (options.sheet, options.score_sheet)):
        if folded(name) not in sheets:
            raise InputError(f"There is no sheet {name!r} in {sources}. Check the name, or leave it out.")


def _note_left_out(scores: Table) -> None:
    if scores.left_out:
        note(f"{scores.source}: left out {listed(scores.left_out)} when reading the scores.")


def _chunks(path: Path, options: ReadOptions, *, truth: bool, logits: bool = False) -> Iterator[Table]:
    source = open_source(path, options, truth=truth)
    tables: Iterable[Table]
    if isinstance(source, Table):
        tables, names = [source], options.names
    else:
        schema = infer(source, options, truth=truth, logits=logits)
        tables, names = read(source, schema), options.names or schema.names
    rows, origin = 0, origin_of(source, options)
    encoding = f", in the encoding {origin['assumed_encoding']}" if origin["assumed_encoding"] else ""
    if encoding:
        note(f"{path} is not Unicode. If it is not in {origin['assumed_encoding']}, pass --encoding NAME.")
    for table in tables:
        table = replace(table, **origin, read_as=table.read_as + encoding)
        table = _with_options(with_names(table, names), options)
        if len(table) and not table.labels:
            raise InputError(f"{table.source} has no labels.")
        if len(table):
            yield table
        rows += len(table)
    if not rows:
        in_split = f" in the split {options.split!r}" if options.split else ""
        raise InputError(f"{path} has no rows of data{in_split}.")


def _with_options(table: Table, options: ReadOptions) -> Table:
    """Apply the options that are no part of a schema, or that come to a table from annotations."""
    if not table.header and (parts := [name for name in options.id if name in table.columns]):
        table = table.keyed_by(parts)
    splits = next((cells for name, cells in table.columns.items() if folded(name) in _SPLITS), None)
    if options.split is not None and splits and not table.split:
        table = replace(table.take(np.flatnonzero(np.array(splits) == options.split)), split=options.split)
    unwanted = {folded(name): name for name in options.ignore}
    keys = [folded(label) for label in table.labels] if unwanted else []
    if unwanted.keys().isdisjoint(keys):
        return table
    kept = [column for column, key in enumerate(keys) if key not in unwanted]
    ignored = (*table.ignored, *(unwanted[key] for key in keys if key in unwanted))
    return replace(table.with_labels(kept), ignored=ignored)


def joined(chunks: Iterable[Table]) -> Table:
    """Concatenate chunks into one table. The first chunk is grown in place."""
    chunks = iter(chunks)
    table = next(chunks)
    if table.is_sparse:  # those come whole
        return table
    values = np.require(table.values, requirements=["C", "O", "W"])
    for chunk in chunks:
        rows = len(values)
        limits.check_shape(table.source, rows + len(chunk), len(table.labels))
        # Growing in place never holds the values twice, as concatenating would.
        values.resize((rows + len(chunk), len(table.labels)), refcheck=False)
        values[rows:] = chunk.values
        if table.ids is not None:
            table.ids.extend(chunk.ids or [])
        for name, cells in table.columns.items():
            cells.extend(chunk.columns[name])
    return replace(table, values=values)
