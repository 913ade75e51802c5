"""What `train` accepts as its data: labels in a file or a data frame, or unlabelled rows and names."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import note, silenced
from mlcc.data import Table
from mlcc.data.annotations.splits import SPLIT, is_split_name
from mlcc.data.folders import files_in
from mlcc.data.frames import FRAME, frame_file
from mlcc.data.images.locate import AUDIO_SUFFIXES, check_not_audio
from mlcc.data.names import IMAGE_SUFFIXES, counted, folded
from mlcc.data.numbered import are_numbered, with_names
from mlcc.data.objects import as_labels
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_labels
from mlcc.data.tables.blanks import look_unlabelled
from mlcc.data.texts import texts_alone
from mlcc.errors import InputError, either, listed
from mlcc.training.unlabelled import ANNOTATION_SUFFIXES, unlabelled_rows

ALL_PARTS = "all"  # as --split


def read_rows(data: Any, options: ReadOptions) -> tuple[Table, Path]:
    """The labels, and the path beside which their images are looked for."""
    table, path = _read(data, options)
    table.check_encoding(table.labels)
    if options.blank is None and look_unlabelled(table.values, (table.values == 0).all(1)):
        _check_not_blank(table, data, options)
    return table, path


def check_names_used(table: Table, given: list[tuple[Any, ReadOptions]]) -> None:
    """Refuse a name of --names that the training rows in `table` say nothing about.

    `given` holds each data set with the options that it was read with.
    """
    names, own = given[0][1].names, set(map(folded, table.labels))
    new = [name for name in names if folded(name) not in own]
    if not new:
        return
    with silenced():
        if any(are_numbered(_read(data, replace(how, names=()))[0].labels) for data, how in given):
            return  # the names only stand for its numbers, and not every number need occur
    raise InputError(
        f"--names has {listed(new)}, of which {table.source} says nothing, so it could be neither learned "
        f"nor calibrated. Add rows that answer it, or take --names out to train on {listed(table.labels)}."
    )


def check_no_test_part(table: Table) -> None:
    """Refuse training rows that include a test part, where no --split has chosen among the parts.

    A model that learns its test set cannot be judged.
    """
    cells = next((cells for name, cells in table.columns.items() if folded(name) == SPLIT), [])
    parts = sorted({part for cell in set(cells) for part in cell.split("|")} - {""})
    others = [part for part in parts if not (is_split_name(part) and folded(part).startswith("test"))]
    if others and others != parts:
        raise InputError(
            f"{table.source} has the parts {listed(parts)}, and the model would learn its test set too. "
            f"Choose the part to train on with {either('--split', others)}, or all of them with "
            f"{either('--split', [ALL_PARTS])}."
        )


def _check_not_blank(table: Table, data: Any, options: ReadOptions) -> None:
    """Refuse many rows with a blank cell of labels, which would be learned as negatives.

    Rows that say 0 or [] are not in doubt.
    """
    with silenced():
        blank_as_unknown = _read(data, replace(options, blank="unknown"))[0]
    blank = np.isnan(blank_as_unknown.values).all(1) & (table.values == 0).all(1)
    if look_unlabelled(table.values, blank):
        raise InputError(
            f"{blank.sum():,} of the {len(table):,} rows of {table.source} have a blank cell of labels, such "
            f"as {table.row_name(int(blank.argmax()))}. If nobody has labelled them, pass --blank unknown. "
            "If none of the labels applies to them, pass --blank absent."
        )


def _read(data: Any, options: ReadOptions) -> tuple[Table, Path]:
    if options.names and (found := unlabelled_rows(data, options)):
        return found
    if not isinstance(data, str | PathLike):
        return _from_frame(data, options), Path(FRAME)
    path = Path(data)
    if options.text is not None and (texts := texts_alone(path, options.text, options.encoding)) is not None:
        raise InputError(
            f"{path} holds {counted(len(texts), 'text')} and no labels. Name the labels with --names, or "
            "add a column of them, in a table."
        )
    if path.is_dir() and not files_in(path, IMAGE_SUFFIXES | ANNOTATION_SUFFIXES):
        check_not_audio(files_in(path, AUDIO_SUFFIXES), path)
    return read_labels(path, options), path


def _from_frame(frame: Any, options: ReadOptions) -> Table:
    if isinstance(frame, Table):
        return frame
    if isinstance(frame, np.ndarray):  # beside embeddings, the labels need no ids
        return with_names(as_labels(frame), options.names)
    with frame_file(frame) as file:
        table = read_labels(file, options, announce=False)
    note(f"The data frame: read as {table.read_as}.")
    return replace(table, source=FRAME)
