"""Parts of an id that a table has only in pieces: a recording's path, and the end of a clip."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlcc.data.tables.cells import parse_scores
from mlcc.data.tables.formats.sheet import Cells, Sheet, trimmed
from mlcc.errors import InputError, quoted

_END = "End (s)"
_DECIMALS = 6  # so that 0.1 + 0.2 is the 0.3 that another table gives


def add_path(sheet: Sheet, columns: Sequence[str]) -> str:
    """Add a column that joins these columns with slashes, as folders and a file are. Return its name."""

    def compute(cells: Cells) -> pa.Array:
        *folders, name = (trimmed(cells[column]).fill_null("") for column in columns)
        # A folder may be empty, or end in a slash already.
        prefixes = (pc.replace_substring_regex(folder, r"^(.*[^/\\])[/\\]*$", r"\1/") for folder in folders)
        return pc.if_else(pc.equal(name, ""), name, pc.binary_join_element_wise(*prefixes, name, ""))

    name = "/".join(columns)
    if len(columns) > 1:
        sheet.add_column(name, compute)
    return name


def add_end(sheet: Sheet, start: str, length: Sequence[str]) -> str:
    """Add a column of the clips' ends, and return its name. `length` is a column, or a start and an end."""
    if len(length) == 2 and length[0] == start:
        return length[1]

    def seconds(cells: Cells, column: str) -> NDArray[np.float64]:
        values = parse_scores(cells[column])[0].astype(np.float64)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(
                f"{sheet.source}: column {column!r} has {quoted(sheet.texts(cells[column])[row])} where a "
                "time in seconds is needed. Correct it, or delete that line."
            )
        return values

    def compute(cells: Cells) -> pa.Array:
        begins, *span = (seconds(cells, column) for column in (start, *length))
        ends = begins + (span[0] if len(span) == 1 else span[1] - span[0])
        return pa.array(ends.round(_DECIMALS)).cast(pa.string())

    sheet.add_column(_END, compute)
    return _END
