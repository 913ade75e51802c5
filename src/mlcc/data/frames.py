"""Data frames and series of any library, through narwhals, which is imported only once one may be at hand."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mlcc.errors import InputError, first_line

if TYPE_CHECKING:
    from narwhals import DataFrame, Series

FRAME = "the data frame"
_NEVER_FRAMES = (str, bool, PathLike, np.ndarray, list, tuple, dict, type(None))


def is_frame(given: Any) -> bool:
    return _wrapped_frame(given) is not None


def column_names(given: Any) -> list[Any]:
    """The headers of a frame, without running a lazy one. Anything else has none."""
    frame = _wrapped_frame(given)
    return [] if frame is None else frame.collect_schema().names()


def first_row(given: Any) -> dict[Any, Any]:
    """Return a frame's first row by header. An empty frame gives None in each cell, and a non-frame {}."""
    frame = _wrapped_frame(given)
    head = [] if frame is None else frame.head(1).lazy().collect().iter_columns()
    return {column.name: next(iter(column.to_list()), None) for column in head}


def as_frame(given: Any) -> "DataFrame[Any] | None":
    """Return an eager narwhals frame, or None for a non-frame. This runs a lazy frame, so keep the result."""
    frame = _wrapped_frame(given)
    return None if frame is None else frame.lazy().collect()


def collected(given: Any) -> Any:
    """A frame as an eager one of narwhals. Anything else stays as it is."""
    frame = as_frame(given)
    return given if frame is None else frame


def as_series(given: Any) -> "Series[Any] | None":
    """Wrap a series or an Arrow column in narwhals. Return None for anything else."""
    if isinstance(given, _NEVER_FRAMES):
        return None
    import narwhals.stable.v2 as nw

    given = pa.chunked_array([given]) if isinstance(given, pa.Array) else given
    series = nw.from_native(given, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def column_name_of(values: Any) -> str:
    """The column that an argument names, or that it was taken from. Empty where there is none."""
    if isinstance(values, str):
        return values
    series = as_series(values)
    return "" if series is None or series.name is None else str(series.name)


def _wrapped_frame(given: Any) -> Any:
    if isinstance(given, _NEVER_FRAMES):
        return None
    import narwhals.stable.v2 as nw
    from narwhals.exceptions import DuplicateError

    given = pa.Table.from_batches([given]) if isinstance(given, pa.RecordBatch) else given
    try:
        frame = nw.from_native(given, pass_through=True)
    except DuplicateError as error:
        repeats = " ".join(str(error).split()).partition("got: ")[2]
        raise InputError(
            f"A data frame has a column more than once ({repeats}). Give each its own name."
        ) from None
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def index_of(given: "DataFrame[Any] | Series[Any]") -> Any:
    """The pandas index, or None for a library that has none."""
    import narwhals.stable.v2 as nw

    return nw.maybe_get_index(given)


def texts_of(series: "Series[Any]") -> list[str]:
    """Each cell as text, with "" for a missing one."""
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return ["" if is_null else cell_text(cell) for cell, is_null in cells]


def row_texts(values: Any, name: str) -> list[str]:
    """The argument `name`, which has a value for each row, as text."""
    if (series := as_series(values)) is not None:
        return texts_of(series)
    cells = np.array(values.tolist() if hasattr(values, "tolist") else values, object, ndmin=1)
    if cells.ndim != 1:
        raise InputError(f"{name} has shape {cells.shape}. Give one value for each row.")
    return list(map(cell_text, cells))


def cell_text(cell: Any) -> str:
    is_missing = cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell))
    return "" if is_missing else str(_path_as_text(cell))


def numbers_of(series: "Series[Any]") -> np.ndarray:
    """Return a series as numbers, with NaN for a missing cell, which each library spells in its own way."""
    if (numbers := series.to_numpy()).dtype != object:
        return numbers
    numbers = np.full(len(series), np.nan)
    numbers[~np.asarray(series.is_null().to_numpy(), bool)] = series.drop_nulls().to_numpy()
    return numbers


def frame_like(given: Any, columns: Mapping[str, Any]) -> Any:
    """The columns as a frame of the same library as `given`. A lazy frame gets an eager one."""
    import narwhals.stable.v2 as nw

    no_rows = collected(_wrapped_frame(given).head(0))
    return nw.from_dict(dict(columns), backend=no_rows.implementation).to_native()


@contextmanager
def frame_file(given: Any) -> Iterator[Path]:
    """A frame as a Parquet file, so that it may have every layout that a file may.

    Errors that name the file name the frame instead.
    """
    from pyarrow import parquet

    frame = as_frame(given)
    if frame is None:
        raise InputError(f"The data must be a path or a data frame, not {type(given).__name__}.")
    if index_of(frame) is None:
        native = frame.to_arrow()
    else:  # pandas may hold Path objects, which Arrow does not know
        native = frame.to_pandas()
        native = native.apply(lambda cells: cells.map(_path_as_text) if cells.dtype == object else cells)
        native = native.rename(index=_path_as_text) if native.index.dtype == object else native
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "frame.parquet"
        try:
            parquet.write_table(pa.table(native), file)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"The data frame cannot be read as a table: {first_line(error)}") from error
        try:
            yield file
        except InputError as error:
            raise InputError(str(error).replace(str(file), FRAME)) from None


def _path_as_text(cell: Any) -> Any:
    return Path(cell).as_posix() if isinstance(cell, PathLike) else cell
