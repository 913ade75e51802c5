"""Read precomputed embeddings, and match each vector to its row."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mlcc.console import note
from mlcc.data.arrays import read_arrays
from mlcc.data.checks import without_repeats
from mlcc.data.frames import FRAME, frame_file, is_frame
from mlcc.data.ids import match_ids
from mlcc.data.matching import rows_match_by_id
from mlcc.data.names import counted, folded, heads_label_names
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import parsing
from mlcc.data.reading import DEFAULTS, joined
from mlcc.data.sources import check_exists, open_source
from mlcc.data.table import Table, unnamed_labels
from mlcc.data.tables.formats.sheet import Sheet, as_text
from mlcc.data.tables.infer import infer_vectors
from mlcc.data.tables.read import read, read_rows
from mlcc.errors import InputError, listed

_EMBEDDING_NAME = re.compile(r"x|emb(edding)?s?|vectors?|features?", re.IGNORECASE)


def read_embeddings(
    given: Any,
    options: ReadOptions = DEFAULTS,
    labels: Sequence[str] = (),
    dimensions: list[str] | None = None,
) -> Table:
    """N × D finite values in float32, from a file, a frame or an array. `labels` are never among them.

    `dimensions` names the columns of the training rows, where they had names.
    """
    # The other options speak of the table of labels.
    options = ReadOptions(
        id=options.id, ignore=options.ignore, encoding=options.encoding, expected=tuple(labels)
    )
    if isinstance(given, str | PathLike):
        table = _from_file(Path(given), options)
        ids = "no ids" if table.ids is None else f"ids in {table.id_column!r}"
        note(f"{given}: read as {counted(len(table), 'vector')} of width {len(table.labels):,}, {ids}.")
    elif is_frame(given):
        with frame_file(given) as file:
            table = replace(_from_file(file, options), source=FRAME)
    else:
        table = _from_array(given)
    table = _with_dimensions_in_order(table, dimensions)
    with np.errstate(over="ignore"):
        table = replace(table, values=np.ascontiguousarray(table.values, np.float32))
    if len(bad := np.flatnonzero(~np.isfinite(table.values).all(1))):
        raise InputError(
            f"{table.source} has a value that is missing, NaN or infinite in {counted(len(bad), 'vector')}, "
            f"such as that of {table.row_name(int(bad[0]))}. Mend those rows, or take them out."
        )
    return table


def check_width(vectors: Sequence[np.ndarray], width: int) -> None:
    """Refuse vectors whose length differs from `width`, which is that of the training rows."""
    if others := {len(vector) for vector in vectors} - {width}:
        raise InputError(
            f"These embeddings have a width of {min(others):,}, and the training rows' have {width:,}. "
            "All must come from one model, with a row for each vector."
        )


def dimensions_of(embeddings: Table) -> list[str] | None:
    """The names of their columns, if they have any."""
    return None if embeddings.labels == unnamed_labels(len(embeddings.labels)) else embeddings.labels


def _with_dimensions_in_order(embeddings: Table, dimensions: list[str] | None) -> Table:
    """Put named columns in the order of the training rows, since a model cannot notice swapped ones."""
    own, numbers = dimensions_of(embeddings), unnamed_labels(len(embeddings.labels))
    if own is not None and set(own) == set(numbers):
        dimensions = numbers
    if not (own and dimensions) or own == dimensions or len(own) != len(dimensions):
        return embeddings  # the encoder refuses another width
    # With no name in common, `e0`, `e1`, … may still be the `dim_0`, `dim_1`, … of the training rows.
    key = _number_in if set(map(folded, own)).isdisjoint(map(folded, dimensions)) else folded
    places = {key(name): place for place, name in enumerate(own)}
    lacking = [name for name in dimensions if key(name) not in places]
    if lacking or len(set(map(key, dimensions))) < len(dimensions):
        raise InputError(
            f"{embeddings.source} lacks {listed(lacking or dimensions)} of the columns that the training "
            "rows have. Name the columns alike in both, or give the vectors as an array in that order."
        )
    order = [places[key(name)] for name in dimensions]
    return replace(embeddings, labels=dimensions, values=embeddings.values[:, order])


def _number_in(name: str) -> str:
    """The number that a name ends in, or else the name."""
    return re.sub(r".*?0*([0-9]+)$", r"\1", name)


def vectors_of(rows: Table, embeddings: Table) -> np.ndarray:
    """A vector for each row: by id where both have ids, and else by position."""
    if rows_match_by_id(rows, embeddings):
        embeddings, ids = without_repeats(embeddings), rows.ids or []
        matches = match_ids(ids, embeddings.ids or [], rows.source, embeddings.source)
        if lacking := [key for key, match in zip(ids, matches, strict=True) if match is None]:
            raise InputError(
                f"{embeddings.source} has no vector for {len(lacking):,} of the {len(ids):,} rows of "
                f"{rows.source}: {listed(lacking, 3)}. Its ids are like {(embeddings.ids or [])[0]!r}."
            )
        return embeddings.values[matches]
    if len(rows) != len(embeddings):
        message = (
            f"{rows.source} gives {counted(len(rows), 'row')}, and {embeddings.source} has "
            f"{counted(len(embeddings), 'vector')}. Without ids on both sides, they are matched by position."
        )
        if rows.ids is not None and rows.split is None:
            message += (
                f" If {rows.id_column!r} holds no ids, --ignore it, so that its repeats stay rows of their "
                "own."
            )
        raise InputError(message)
    note(f"{embeddings.source} and {rows.source} are matched by position.")
    return embeddings.values


def _from_array(given: Any) -> Table:
    given = given.detach().cpu().float() if hasattr(given, "detach") else given
    try:
        values = np.asarray(given.tolist() if getattr(given, "dtype", None) == np.dtype(object) else given)
    except ValueError:
        raise InputError("The embeddings differ in width. Give N vectors of one width.") from None
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.shape[-1]:
        raise InputError(
            f"Embeddings are N × width numbers, and these are {values.dtype} of {[*values.shape]}."
        )
    values = np.atleast_2d(values)
    return Table(None, unnamed_labels(values.shape[1]), values, source="the array of embeddings")


def _from_file(path: Path, options: ReadOptions) -> Table:
    check_exists(path)
    if path.suffix.lower() in (".npy", ".npz"):
        return _from_numpy(path, options)
    sheet = open_source(path, options, truth=False)
    if not isinstance(sheet, Sheet):
        raise InputError(f"{path} holds {sheet.read_as}, and no embeddings.")
    named = [name for name in sheet.header if not name.isdigit()]  # else they number the dimensions
    labels = set(map(folded, options.expected))
    ignored = (*options.ignore, *(name for name in named if folded(name) in labels))
    schema = infer_vectors(
        sheet, replace(options, ignore=ignored, expected=(), score_column=_vector_column(sheet))
    )
    if schema.layout == "wide":
        return joined(read(sheet, schema))
    cells = sheet.whole()[sheet.header.index(schema.value_columns[0])]
    if not pa.types.is_nested(cells.type):
        return joined(read(sheet, schema))
    # Arrow's own lists need not pass through text.
    rows, widths = joined(read_rows(sheet, schema)), cells.value_lengths().fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(widths != widths[0])):
        raise InputError(
            f"{path}: {rows.row_name(int(odd[0]))} has {widths[odd[0]]:,} values where the first row has "
            f"{widths[0]:,}. Give vectors of one width."
        )
    values = cells.flatten().to_numpy(zero_copy_only=False).reshape(len(rows), -1)
    return replace(rows, labels=unnamed_labels(values.shape[1]), values=values)


def _vector_column(sheet: Sheet) -> tuple[str, ...]:
    """The column that has a whole vector in each cell, if any has."""
    firsts = {
        name: str(as_text(cells[:20]).drop_null()[:1].to_pylist())
        for name, cells in zip(sheet.header, sheet.head.columns, strict=True)
        if pa.types.is_nested(cells.type) or pa.types.is_string(cells.type)
    }
    vectors = [name for name, cell in firsts.items() if re.match(r"\['\[\s*(-?[0-9]|NaN|nan|null)", cell)]
    fractional = [name for name in vectors if "." in firsts[name] and not heads_label_names(name)]
    found = list(filter(_EMBEDDING_NAME.fullmatch, vectors)) or fractional
    if len(found) > 1:
        raise InputError(f"{sheet.source} has vectors in {listed(found)}. Call just one of them 'embedding'.")
    return tuple(found)


def _from_numpy(path: Path, options: ReadOptions) -> Table:
    keys = []
    if path.suffix.lower() == ".npz":
        with parsing(path, "a numpy file"), zipfile.ZipFile(path) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist()]
    chosen, labels = tuple(filter(_EMBEDDING_NAME.fullmatch, keys)), tuple(filter(heads_label_names, keys))
    try:
        return read_arrays(
            path, replace(options, score_column=chosen, ignore=options.ignore + labels), truth=False
        )
    except InputError as error:
        if "--score-column" not in str(error):
            raise
        raise InputError(f"{path} holds {listed(keys)}. Call just one of them 'embeddings'.") from None
