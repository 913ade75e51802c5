"""Whether a sheet has a row per id and label, with a value."""

import re

import numpy as np

from mlcc.data import names
from mlcc.data.tables.cells import parse_truth
from mlcc.data.tables.infer.columns import Column, has_duplicates, headers
from mlcc.data.tables.infer.ids import id_header
from mlcc.data.tables.infer.roles import Roles
from mlcc.data.tables.infer.unused import may_hold_answers
from mlcc.data.tables.long import unlisted_value
from mlcc.data.tables.schema import Schema
from mlcc.errors import InputError, either

_MEANS_NO = re.compile(r"negat|delet|remov|reject|exclud|absent|wrong|error|false|uncertain")
_DOCUMENTS = ("doc", "docid", "document", "documentid", "query", "record", "protein")


def with_values(roles: Roles) -> Schema | None:
    key = roles.ids or roles.times
    if not key or len(roles.label_names) != 1:
        return None
    (labels,) = roles.label_names
    holds_lists = any("|" in cell or cell.startswith("[") for cell in labels.texts)
    if holds_lists and roles.truth and roles.options.list_separator != "":
        return None
    if not (value := _value_column(roles, key, labels)):
        return None
    blank = np.nan
    # Questions are a sample, so a pair that was not asked is unknown even where every answer is yes.
    if roles.truth and not names.heads_questions(roles.sheet.header):
        blank = unlisted_value(parse_truth(roles.sheet.whole()[value.position], roles.options.unknown)[0])
    are_detections = roles.options.sparse and not roles.truth
    return roles.schema(
        "long",
        by_time=has_duplicates(*roles.ids, labels) or not roles.ids or are_detections,
        name_columns=(labels.name,),
        value_columns=(value.name,),
        blank=blank,
        names=roles.sheet.class_names.get(labels.name, ()),
    )


def by_position(roles: Roles) -> Schema | None:
    """Top-k scores as rows of id, label and score, or their true labels as numbers: under any headers."""
    named_by_flags = {*roles.ignored.values(), *roles.kept.values()}
    columns = [each for each in roles.columns if each not in named_by_flags and not _is_ignorable(each)]
    if not roles.options.sparse or roles.times:
        return None
    fractional = [each for each in columns if not (each.is_text or each.is_whole)]
    if len(columns) != (2 if roles.truth else 3):
        if not roles.truth and len(columns) > 3 and len(fractional) == 1 and has_duplicates(columns[0]):
            choices = headers(each for each in columns[1:] if each not in fractional)
            raise InputError(
                f"{roles.sheet.source} has more columns than id, label and score. Pass "
                f"{either('--label-column', choices)}, and --id COLUMN unless the ids come first."
            )
        return None
    value = [] if roles.truth else list(roles.chosen_values) or fractional or columns[-1:]
    if len(rest := [each for each in columns if each not in value]) != 2:
        return None
    labels_come_first = rest[1].key in _DOCUMENTS or names.heads_files(rest[1].name)
    if roles.chosen_names or roles.chosen_ids:
        labels_come_first = rest[0] in roles.chosen_names or rest[1] in roles.chosen_ids
    key, labels = rest[::-1] if labels_come_first else rest
    if any(each.is_text for each in value) or labels in roles.chosen_values:
        return None
    # Text may be lists of labels, and whole numbers a column for one label.
    ids_repeat = has_duplicates(key)
    is_long = (ids_repeat and labels.is_whole) if roles.truth else (ids_repeat or labels.is_text)
    if not is_long:
        return None
    ids = id_header([key], headless=roles.headless)
    return Schema("long", roles.truth, (key.name,), ids, (labels.name,), headers(value), blank=0.0)


def _is_ignorable(column: Column) -> bool:
    is_index = column.is_index and column.distinct_share == 1
    return is_index or not column.filled or (column.key in ("rank", "position") and column.is_whole)


def _value_column(roles: Roles, key: list[Column], labels: Column) -> Column | None:
    if roles.chosen_names and len(roles.chosen_values) == 1:
        return roles.evident_values[0]
    numeric = [
        *roles.evident_values,
        *(column for column in roles.others if not (column.is_text or column is labels)),
    ]
    values = [
        column
        for column in roles.chosen_values or numeric
        if names.heads_values(column.name) or (column.key == "answer" and labels.key == "label")
    ]
    is_called_labels = bool(roles.chosen_names) or names.heads_label_names(labels.name)
    # Sorted by label, a long table's first rows name one label and repeat no id.
    melted = labels.key == "variable" or (labels.filled > 100 and len(set(labels.texts)) == 1)
    if set(roles.evident_values) <= set(values):
        is_long = has_duplicates(*key) or is_called_labels or melted
    else:  # a detector's table has whole numbers too, such as the channel
        fractional = {column for column in [*roles.evident_values, *values] if not column.is_whole}
        is_long = is_called_labels and (has_duplicates(*key) or bool(roles.times)) and bool(fractional)
        is_long &= fractional <= set(values) or roles.options.sparse
    if values and is_long:
        # Where scores and true labels are in one file, the headers say which is which, or else the cells.
        by_header = [
            each for each in values if (names.parse_header(each.name).kind == names.SCORE) != roles.truth
        ]
        values = by_header or values
        by_cells = [each for each in values if each.is_whole == roles.truth]
        return roles.single(by_cells or values, roles.value_flag)
    return _unnamed_value_column(roles, key, labels)


def _unnamed_value_column(roles: Roles, key: list[Column], labels: Column) -> Column | None:
    """Beside pairs of id and label that never repeat, a lone column of yes and no may say which are true.

    It does where every pair is listed, since otherwise every label would be true of every row.
    """
    found = roles.evident_values or [
        each for each in roles.others if roles.truth and each is not labels and each.denies
    ]
    if not found or not has_duplicates(*key) or has_duplicates(*key, *roles.times, labels):
        return None
    if len(found) > 1 and roles.evident_values:
        return None
    value = roles.single(found, roles.value_flag)
    every_pair = len(labels.texts) >= len(set(key[0].texts)) * len(set(labels.texts))
    if roles.truth and not roles.chosen_values and (not every_pair or _MEANS_NO.search(value.key)):
        raise may_hold_answers(roles.sheet.source, labels.name, value.name)
    return value
