"""Rows that come with no labels: a folder of images, a file of texts, or a table that only lists its rows."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import note, silenced
from mlcc.data import Table
from mlcc.data.editing.text import sheet_columns
from mlcc.data.folders import files_in
from mlcc.data.frames import FRAME, frame_file, is_frame
from mlcc.data.names import IMAGE_SUFFIXES, counted, folded, heads_label_names
from mlcc.data.numbered import are_numbered
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_labels, read_without_labels
from mlcc.data.tables.formats import open_sheet
from mlcc.data.texts import read_texts, texts_alone
from mlcc.errors import InputError, either

ANNOTATION_SUFFIXES = {
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".xml",
    ".parquet",
    ".xlsx",
    ".npz",
    ".txt",
    ".yaml",
    ".yml",
}
_BETWEEN_NAMES = re.compile(r"""[,;|\[\]"']""")


def unlabelled_rows(data: Any, options: ReadOptions, aside: Path | None = None) -> tuple[Table, Path] | None:
    """Read `data` as rows whose labels, those of `options.names`, are all unknown.

    Return the table and the path beside which its images are looked for, or None if `data` says anything
    about those labels. `aside` is a file in the folder that is not to be taken for annotations.
    """
    if is_frame(data):
        with frame_file(data) as file:
            table = _rows_of_file(file, options)
        table, path = None if table is None else replace(table, source=FRAME), Path(FRAME)
    elif isinstance(data, str | PathLike):
        path = Path(data)
        table = (
            _images_of_folder(path, options.names, aside) if path.is_dir() else _rows_of_file(path, options)
        )
    else:
        return None
    if table is None:
        return None
    noun = "image" if options.text is None else "text"
    note(f"{table.source}: read as {counted(len(table), noun)} with no labels.")
    unknown = np.full((len(table), len(options.names)), np.nan, np.float32)
    return replace(table, labels=list(options.names), values=unknown, omits_unused_labels=False), path


def _images_of_folder(folder: Path, names: tuple[str, ...], aside: Path | None) -> Table | None:
    """List a folder's images.

    Return None if annotations lie among them, or if its subfolders are named after the labels.
    """
    others = {(folder / name).resolve() for name in files_in(folder, ANNOTATION_SUFFIXES)} - {aside}
    if not all(_is_not_annotation(file, names) for file in others):
        return None
    images = files_in(folder, IMAGE_SUFFIXES)
    folders = {part for image in images for part in image.split("/")[:-1]}
    if not images or len(folders & {*names, *map(str, range(len(names)))}) > 1:
        return None
    return Table(images, [], np.empty((len(images), 0)), source=str(folder))


def _is_not_annotation(file: Path, names: tuple[str, ...]) -> bool:
    """Whether the file is a read-me, a licence, the list of the names, or part of a run."""
    if any(file.with_name(name).exists() for name in ("tagging.json", "model.safetensors")):
        return True
    if file.stem.lower().startswith(("readme", "licen")):
        return True
    return file.suffix == ".txt" and file.read_text("utf-8-sig", "replace").split() == " ".join(names).split()


def _rows_of_file(path: Path, options: ReadOptions) -> Table | None:
    with silenced():
        if options.text is not None and texts_alone(path, options.text, options.encoding) is not None:
            return read_texts(path, options.text, options)[0]
        if _has_labels(path, options):
            return None
    return read_without_labels(path, replace(options, names=()))


def _has_labels(path: Path, options: ReadOptions) -> bool:
    if options.label_column or options.truth_column or options.truth_prefix:
        return True
    names = set(map(folded, options.names))
    try:
        table = read_labels(path, replace(options, names=()))
    except InputError:
        # Labels that cannot be read must not pass for none, so the reader gets to say what is wrong.
        return _mentions(path, names, options)
    has_label_header = any(heads_label_names(header) or header.isdigit() for header in table.read_from)
    if not names or options.text is None or has_label_header or not table.read_from:
        return True
    if are_numbered(table.labels):
        column = table.read_from[:1]
        raise InputError(
            f"{path} has numbers in {column[0]!r}. If they are labels, which --names names from 0, pass "
            f"{either('--label-column', column)}. If not, pass {either('--ignore', column)}."
        )
    return not names.isdisjoint(map(folded, table.labels)) or _mentions(path, names, options)


def _mentions(path: Path, names: set[str], options: ReadOptions) -> bool:
    """Whether a header or a cell outside the texts has one of the names.

    A file that is not a table counts as having one.
    """
    try:
        columns = sheet_columns(open_sheet(path, header=True, sheet=options.sheet, encoding=options.encoding))
    except InputError:
        return True
    left_out = set(map(folded, [options.text or "", *options.ignore, *options.keep, *options.id]))
    cells = {
        cell for header, own in columns.items() if folded(header) not in left_out for cell in (header, *own)
    }
    return any(folded(part.strip()) in names for cell in cells for part in _BETWEEN_NAMES.split(cell))
