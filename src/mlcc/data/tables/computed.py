"""Parts of an id that a table has only in pieces: a recording's path, and the end of a clip."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcc.data.tables.cells import parse_scores
from mlcc.data.tables.formats.sheet import Cells, Sheet, trimmed

_END = "End (s)"
_DECIMALS = 6  # so that 0.1 + 0.2 is the 0.3 that another table gives


def add_path(sheet: Sheet, columns: Sequence[str]) -> str:
    """The name of a column with the cells of these between slashes, as a recording's folders and file are."""

    def compute(cells: Cells) -> pa.Array:
        parts = [pc.utf8_rtrim(trimmed(cells[column]), "/\\") for column in columns]
        return pc.binary_join_element_wise(*parts, "/", null_handling="skip")

    name = "/".join(columns)
    if len(columns) > 1:
        sheet.add_column(name, compute)
    return name


def add_end(sheet: Sheet, start: str, length: Sequence[str]) -> str:
    """The name of a column with the end of each clip. `length` is a column, or a beginning and an end."""
    if len(length) == 2 and length[0] == start:
        return length[1]

    def compute(cells: Cells) -> pa.Array:
        begins, *span = (parse_scores(cells[column])[0].astype(np.float64) for column in (start, *length))
        ends = np.round(begins + (span[0] if len(span) == 1 else span[1] - span[0]), _DECIMALS)
        return pa.array(ends, mask=np.isnan(ends)).cast(pa.string())

    sheet.add_column(_END, compute)
    return _END
