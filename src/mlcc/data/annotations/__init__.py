"""Annotation formats. Each module has `fits`, which recognises its format, and `read`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.data.annotations import (
    arff,
    class_folders,
    coco,
    cvat,
    doccano,
    fasttext,
    fiftyone,
    label_studio,
    libsvm,
    open_images,
    prodigy,
    visual_genome,
    voc,
    yolo,
)
from mlcc.data.annotations.content import Lines, first_keys
from mlcc.data.annotations.splits import in_split
from mlcc.data.annotations.tasks import named_questions
from mlcc.data.annotations.unlabelled import with_empty_items_settled
from mlcc.data.annotations.unread import refuse_by_keys
from mlcc.data.names import folded
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import parsing
from mlcc.data.table import Table
from mlcc.errors import InputError

# A reader takes the path, and its content: what `open_content` gives, or a Sheet.
FORMATS = {
    "COCO": coco,
    "Visual Genome": visual_genome,
    "Label Studio": label_studio,
    "Prodigy": prodigy,
    "doccano": doccano,
    "FiftyOne": fiftyone,
    "CVAT": cvat,
    "Pascal VOC": voc,
    "Open Images": open_images,
    "ARFF": arff,
    "fastText": fasttext,
    "libsvm": libsvm,
    "YOLO": yolo,
    "folder-per-class": class_folders,
}
# These write an item that nobody opened as they write one that has no label.
_WITH_EMPTY_ITEMS = ("COCO", "doccano", "CVAT", "Pascal VOC")
_WITH_QUESTIONS = ("COCO", "Label Studio", "Prodigy", "doccano", "FiftyOne", "CVAT")


def read_annotations(path: Path, content: Any, options: ReadOptions, *, truth: bool) -> Table | None:
    """None where no format fits, or where the options say how to read the file as a table."""
    columns = set(map(folded, first_keys(content)))
    header = options.header if truth else options.score_header
    if _names_values(options, columns, truth=truth) or (header is not None and _is_plain_text(content)):
        return None
    names_labels = not columns.isdisjoint(map(folded, options.label_column))
    for name, module in FORMATS.items():
        if module is open_images and (names_labels or not truth):
            continue  # a model's output has the same columns
        with parsing(path, f"{name} annotations"):
            if not module.fits(path, content):
                continue
            if not truth:
                raise InputError(f"{path} holds {name} annotations, which are true labels and not scores.")
            _check_flags(path, name, options)
            table = module.read(path, content, options)
        table = in_split(path, table, options)
        if name in _WITH_EMPTY_ITEMS:
            table = with_empty_items_settled(path, table, options)
        if options.blank == "absent":
            table = table.with_stored(np.nan_to_num(table.stored))
        return replace(table, read_as=f"{name} annotations")
    if not names_labels:
        refuse_by_keys(path, content)
    return None


def _check_flags(path: Path, name: str, options: ReadOptions) -> None:
    if name not in _WITH_QUESTIONS:
        named_questions(path, [], options)
    if name != "ARFF" and (options.truth_column or options.truth_prefix):
        raise InputError(
            f"{path} holds {name} annotations, with no column that --truth-column or --truth-prefix names. "
            "Leave that flag out."
        )


def _is_plain_text(content: Any) -> bool:
    return isinstance(content, Lines) and not first_keys(content)


def _names_values(options: ReadOptions, columns: set[str], *, truth: bool) -> bool:
    """Whether the options name some of these columns as holding the true labels, or the scores."""
    names = options.truth_column if truth else options.score_column
    prefix = options.truth_prefix if truth else options.score_prefix
    return not columns.isdisjoint(map(folded, names)) or any(
        prefix and column.startswith(folded(prefix)) for column in columns
    )
