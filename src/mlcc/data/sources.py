"""Choose the reader for a path."""

from pathlib import Path
from typing import Any

from mlcc.data.annotations import FORMATS, read_annotations
from mlcc.data.annotations.content import Lines, first_keys, open_content
from mlcc.data.annotations.unread import refuse_by_file_type
from mlcc.data.answers.reading import open_with_answers
from mlcc.data.arrays import read_arrays
from mlcc.data.folders import files_in
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import assumed_encoding
from mlcc.data.table import Table
from mlcc.data.tables.formats import BINARY_SUFFIXES, parquet, sheet_of_json
from mlcc.data.tables.formats.folder import open_known_tables
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.errors import InputError, did_you_mean, listed

_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".xml", ".parquet", ".xlsx", ".npz"}


def open_source(path: Path, options: ReadOptions, *, truth: bool) -> Table | Sheet:
    """Return a `Table` if the format says what its content means, and otherwise a `Sheet` of cells."""
    check_exists(path)
    if path.is_file():
        refuse_by_file_type(path)
        if path.suffix.lower() in (".npy", ".npz"):
            return read_arrays(path, options, truth=truth)
    elif detections := open_known_tables(path, options.encoding):
        return detections
    content = open_content(path, options.encoding)
    if _flags_give_dotted_paths(options, first_keys(content), truth=truth):
        return _open_table(path, content, options, truth=truth)
    if (table := read_annotations(path, content, options, truth=truth)) is not None:
        return table
    if path.is_dir():
        parts = parquet.open_folder(path, options.split)
        return parts or open_source(only_table_in(path), options, truth=truth)
    sheet = _open_table(path, content, options, truth=truth)
    table = read_annotations(path, sheet, options, truth=truth)  # some tools export a CSV
    return sheet if table is None else table


def origin_of(source: Table | Sheet, options: ReadOptions) -> dict[str, Any]:
    """The fields of a table that say which sheet it was read from, and in which encoding."""
    path = Path(source.source)
    is_text = path.is_file() and path.suffix.lower() not in (*BINARY_SUFFIXES, ".npy", ".npz", ".xml")
    return {
        "sheet": source.name if isinstance(source, Sheet) else None,
        "assumed_encoding": assumed_encoding(path, options.encoding) if is_text else None,
    }


def _flags_give_dotted_paths(options: ReadOptions, keys: set[str], *, truth: bool) -> bool:
    """Whether the flags say where in these records the labels are, whichever tool wrote them."""
    names = (*options.label_column, *(options.truth_column if truth else options.score_column))
    return any(name.startswith(f"{key}.") for name in names for key in keys)


def _open_table(path: Path, content: Any, options: ReadOptions, *, truth: bool) -> Sheet:
    if isinstance(content, list | dict):
        return sheet_of_json(path, content)
    if isinstance(content, Lines) and path.suffix.lower() not in (".yaml", ".yml"):
        return open_with_answers(
            path,
            header=options.header if truth else options.score_header,
            sheet=options.sheet if truth else options.score_sheet or options.sheet,
            encoding=options.encoding,
            holds_texts=options.text is not None,
        )
    raise InputError(f"{path} is not a table, nor annotations in one of these formats: {', '.join(FORMATS)}.")


def check_exists(path: Path) -> None:
    if not path.exists():
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, beside[:5000])}")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is not a regular file. Save it as one, and give that.")


def only_table_in(folder: Path) -> Path:
    files = [name for name in files_in(folder, _TABLES, deep=False) if "class-descriptions" not in name]
    if len(files) == 1:
        return folder / files[0]
    if files:
        raise InputError(f"{folder} holds {listed(files)}. Name the file to read.")
    raise InputError(
        f"{folder} holds no table, no Pascal VOC or YOLO annotations and no folder per class. "
        "Name the file to read."
    )
