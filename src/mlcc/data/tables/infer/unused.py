"""A reading is accepted only where none of the columns that it leaves out could change the answer."""

import re

import numpy as np
import pyarrow as pa

from mlcc.data import names
from mlcc.data.options import ReadOptions
from mlcc.data.tables import nested
from mlcc.data.tables.cells import are_blank, distinct_rows, parse_truth
from mlcc.data.tables.formats.sheet import Sheet, cell_text
from mlcc.data.tables.infer.columns import Column, columns_named, headers, varies_within
from mlcc.data.tables.infer.roles import Roles
from mlcc.data.tables.schema import Schema
from mlcc.errors import InputError, either, listed
from mlcc.flags import together, typed

_MIN_EXPECTED_REPEATS = 14  # where so many are expected, there are none once in a million times
# Headers, in the spelling of `names.header_key`.
_BOUNDING_BOX_HEADER = re.compile(r"[xy](min|max|1|2)|bbox.*|iscrowd|(is)?(difficult|occluded|truncated)")
_ATTRIBUTE = re.compile(
    r"sex|gender|age|lifestage|behaviou?r|pose|view|side|quality|(call)?type|language|source"
)
_LABELLED_HEADER = re.compile(r"(is)?(annotated|label+ed|reviewed|checked|done|completed?|skipped)")
_REMARK = re.compile(
    r"(comment|note|remark|author|user|source|status|evidence|design)s?(name|id)?|(created|updated)(at|by)"
)


def check_unused(roles: Roles, schema: Schema, unused: list[Column]) -> None:
    if schema.layout == "wide":
        _check_no_detections(roles, unused)
        return
    if not schema.name_columns:
        return
    (labels,) = columns_named(roles.columns, schema.name_columns[:1]).values()
    key = list(columns_named(roles.columns, schema.id_columns).values())
    if roles.truth and not schema.value_columns:
        for column in unused:
            if schema.layout == "long" or (schema.layout == "lists" and not schema.separator):
                _check_no_answers(roles, schema, key, labels, column)
            _check_rows_were_labelled(labels, column)
    # Beside scores, the ids of true labels need only be those of the scores.
    if schema.layout == "long" and not (roles.ids_are_stated or roles.expected):
        _check_ids_are_whole(roles, schema, key, labels, unused)
    if roles.truth and roles.options.by_time and len(key) == 1 and schema.layout == "long":
        _check_no_times(key, unused)
    _check_one_namespace(unused)


def _check_no_answers(
    roles: Roles, schema: Schema, key: list[Column], labels: Column, column: Column
) -> None:
    """In a table with one label a row, `column` may say whether that label is true."""
    doubt = may_hold_answers(roles.sheet.source, labels.name, column.name)
    # `is_valid` marks fastai's validation rows, but it may as well judge a detection.
    judges_entries = column.key == "isvalid" and (roles.options.sparse or varies_within(key, column))
    if judges_entries or _says_yes_or_no(column):
        raise doubt
    if _may_be_a_verdict(column, key, labels):
        as_id = _as_part_of_the_id(schema, column)
        raise InputError(f"{doubt} If it is part of what names a row, pass {as_id}.")


def check_no_answers_beside(sheet: Sheet, options: ReadOptions) -> None:
    """In `[{"name": "cat", "correct": false}]`, the names alone are not the true labels."""
    for path in options.label_column:
        for other, values in nested.values_beside(sheet, path).items():
            key = names.header_key(other.rpartition(".")[2])
            is_irrelevant = other in options.ignore or _BOUNDING_BOX_HEADER.fullmatch(key)
            if not is_irrelevant and _are_answers(
                pa.array([cell_text(value) for value in values], pa.string())
            ):
                raise may_hold_answers(sheet.source, path, other)


def may_hold_answers(source: str, labels: str, answers: str) -> InputError:
    as_answers = together(typed("--label-column", labels), typed("--truth-column", answers))
    return InputError(
        f"{source}: {answers!r} may say whether each label in {labels!r} is true. If so, with 1 or yes for "
        f"true, pass {as_answers}. If every label that is listed is true, pass {typed('--ignore', answers)}."
    )


def _may_be_a_verdict(column: Column, key: list[Column], labels: Column) -> bool:
    """Two words, or one word and blanks, that differ between the labels of one id."""
    if not column.is_text or column.is_bookkeeping or _ATTRIBUTE.fullmatch(column.key):
        return False
    return len(set(column.texts)) == 2 and varies_within(key, column) and varies_within([labels], column)


def _check_rows_were_labelled(labels: Column, column: Column) -> None:
    if _LABELLED_HEADER.fullmatch(column.key) and _says_yes_or_no(column):
        kinds = {
            flag for flag, cell in zip(column.texts, labels.texts, strict=True) if cell not in ("", "[]")
        }
        if len(kinds) == 1:  # the rows of the other kind have no label at all
            raise InputError(
                f"{labels.sheet.source}: {column.name!r} seems to mark rows that nobody labelled, and they "
                "would be read as having no label. Put null or ? in place of their lists. Or if they do "
                f"have none, pass {typed('--ignore', column.name)}."
            )


def _check_no_times(key: list[Column], unused: list[Column]) -> None:
    for column in unused:
        is_a_number = not (column.is_text or column.is_binary or column.is_index or column.is_metadata)
        if is_a_number and varies_within(key, column):
            raise InputError(
                f"The scores are for clips, and {column.sheet.source} has numbers in {column.name!r} that "
                "may be a clip's time. If so, call its columns of times 'start' and 'end'. If its labels are "
                f"for whole recordings, pass {typed('--ignore', column.name)}."
            )


def _says_yes_or_no(column: Column) -> bool:
    if column.is_bookkeeping or column.is_index or column.key in ("sex", "gender"):  # F is not false there
        return False
    if _BOUNDING_BOX_HEADER.fullmatch(column.key):
        return False
    return _are_answers(column.sheet.whole()[column.position])


def _are_answers(cells: pa.Array) -> bool:
    values, bad = parse_truth(cells, None)
    answers = np.count_nonzero((values == 0) | (values == 1))
    others = np.count_nonzero(bad | ((values != 0) & (values != 1) & ~np.isnan(values)))
    is_not_always_yes = (values == 0).any() or are_blank(cells, None).any()
    return bool(others <= answers // 10 and answers and is_not_always_yes)


def _check_ids_are_whole(
    roles: Roles, schema: Schema, key: list[Column], labels: Column, unused: list[Column]
) -> None:
    """A column that tells rows of one id apart may be the rest of that id."""
    if any(_BOUNDING_BOX_HEADER.fullmatch(column.key) for column in roles.columns):
        return  # such a column describes a box
    unused = [column for column in unused if column.name not in roles.options.truth_column]
    for column in unused:
        may_name_rows = (column.is_text or column.ends_in_id) and column.distinct_share < 1
        is_irrelevant = column.is_bookkeeping or column.is_time or column.is_prose
        is_irrelevant = is_irrelevant or bool(
            _REMARK.fullmatch(column.key) or _ATTRIBUTE.fullmatch(column.key)
        )
        if not may_name_rows or is_irrelevant or _says_yes_or_no(column) or not varies_within(key, column):
            continue
        # What follows from the label, as a species' Latin name does, is another name for the label.
        if varies_within([labels], column) and not _labels_never_recur(key, labels, column):
            raise InputError(
                f"{roles.sheet.source}: rows with the same {listed(schema.id_columns)} differ in "
                f"{column.name!r}. If that is part of what names a row, pass "
                f"{_as_part_of_the_id(schema, column)}. If not, pass {typed('--ignore', column.name)}."
            )


def _as_part_of_the_id(schema: Schema, column: Column) -> str:
    first, *times = schema.id_columns
    return typed("--id", first, column.name, *times)


def _labels_never_recur(key: list[Column], labels: Column, column: Column) -> bool:
    """Whether no id has a label twice, although many would if the rows that differ in `column` were apart."""

    def equal_pairs(*columns: Column) -> int:
        counts = np.bincount(distinct_rows([column.sheet.whole()[each.position] for each in columns])[1])
        return int(counts @ (counts - 1) // 2)

    rows = len(column.sheet.whole()[0])
    chance_of_same_label = equal_pairs(labels) / (rows * (rows - 1) / 2)
    expected = (equal_pairs(*key) - equal_pairs(*key, column)) * chance_of_same_label
    return expected > _MIN_EXPECTED_REPEATS and not equal_pairs(*key, labels)


def _check_one_namespace(unused: list[Column]) -> None:
    for column in unused:
        if column.key in ("aspect", "namespace") and len(column.all_texts) > 1:
            raise InputError(
                f"{column.sheet.source} has terms of several namespaces in {column.name!r}: "
                f"{listed(column.all_texts, 3)}. A row may have been annotated in only some, and mlcc would "
                "count its other terms as false. Make a pair of files for each namespace. Or if every row "
                f"was annotated in all of them, pass {typed('--ignore', column.name)}."
            )


def _check_no_detections(roles: Roles, unused: list[Column]) -> None:
    """A detector's table has names in one column, and its other numbers are not scores of labels."""
    fractional = [column for column in roles.evident_values if not column.is_whole]
    if (
        roles.truth
        or not roles.options.sparse
        or roles.chosen_values
        or len(fractional) in (0, len(roles.evident_values))
    ):
        return
    if texts := headers(column for column in unused if column.is_text and column.distinct_share < 0.5):
        raise InputError(
            f"{roles.sheet.source} may have a row for each detection. If so, name its labels with "
            f"{either('--label-column', texts)}, and its scores with "
            f"{either('--score-column', headers(fractional))}. If each label has a column, pass "
            "--score-column for each."
        )


def check_no_shares(roles: Roles) -> None:
    """A column of raters' shares is a label's, and would otherwise be left out for not being 0 and 1."""
    if not roles.truth or roles.chosen_values:
        return
    for column in filter(_holds_shares, (*roles.values, *roles.others)):
        if not roles.expected or names.folded(column.name) in roles.expected:
            share = column.numbers[column.numbers % 1 > 0][0]
            raise InputError(
                f"{roles.sheet.source}: {column.name!r} holds shares, such as {share:g}, as where several "
                "raters voted, and a true label is 0 or 1. Round them, say to 1 from 0.5 up. Or leave the "
                f"column out with {typed('--ignore', column.name)}."
            )


def _holds_shares(column: Column) -> bool:
    """Raters often agree, which tells their shares from other numbers between 0 and 1."""
    values = column.numbers
    if column.is_whole or len(values) != column.filled or not len(values):
        return False
    is_other = (
        _BOUNDING_BOX_HEADER.fullmatch(column.key) or names.parse_header(column.name).kind == names.SCORE
    )
    return not is_other and 0 <= values.min() <= values.max() <= 1 and np.isin(values, (0, 1)).mean() >= 0.1
