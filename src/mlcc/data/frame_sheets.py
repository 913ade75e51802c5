"""A data frame that has no column for each label, read as the same table in a file would be."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mlcc.console import note
from mlcc.data.frames import collected, column_name_of, index_of
from mlcc.data.options import ReadOptions
from mlcc.data.reading import joined
from mlcc.data.table import Table
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.infer import infer
from mlcc.data.tables.read import read
from mlcc.errors import InputError, listed

if TYPE_CHECKING:
    from narwhals import DataFrame


def read_frame(
    frame: "DataFrame[Any]", source: str, not_labels: Collection[Any], *, truth: bool, sparse: bool
) -> Table:
    if (index := index_of(frame)) is not None and any(index.names):
        frame = collected(frame.to_pandas().reset_index())
    try:
        columns = {str(column.name): column.to_arrow() for column in frame.iter_columns()}
        cells = pa.table({name: _plain(column) for name, column in columns.items()})
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {source} as a table: {error}.") from None
    sheet = Sheet(source, iter(cells.combine_chunks().to_batches()))
    keep = tuple(name for name in map(column_name_of, not_labels) if name in columns)
    schema = infer(sheet, ReadOptions(sparse=sparse, keep=keep), truth=truth, logits=True)
    left_out = f"; left out {listed(schema.left_out, 4)}" if schema.left_out else ""
    if left_out or not sparse:
        note(f"{source}: read as {schema.describe()}{left_out}.")
    return joined(read(sheet, schema))


def _plain(column: pa.Array) -> pa.Array:
    """Categories as their values."""
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
