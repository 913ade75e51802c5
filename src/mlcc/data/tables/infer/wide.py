"""A column per label, which is the layout where no other fits."""

from mlcc.data import names
from mlcc.data.table import unnamed_labels
from mlcc.data.tables.infer.columns import Column, has_duplicates, headers
from mlcc.data.tables.infer.roles import Roles
from mlcc.data.tables.infer.unused import check_no_shares
from mlcc.data.tables.schema import Schema
from mlcc.errors import InputError, either, listed


def column_per_label(roles: Roles) -> Schema:
    source = roles.sheet.source
    check_no_shares(roles)
    if not roles.values or _values_are_uninformative(roles):
        raise InputError(_why_no_values(roles))
    for column in roles.values:
        if column.name.startswith("Unnamed: "):
            raise InputError(
                f"{source}: column {column.position + 1} has values and no name. Name it, or pass "
                f"--ignore {column.name!r}."
            )
    labels = tuple(unnamed_labels(len(roles.values)) if roles.headless else roles.values.values())
    if len(set(labels)) < len(labels):
        raise InputError(f"{source} has several columns for one label. Choose with {roles.value_flag}.")
    ranks = {names.parse_header(label).label for label in labels}
    # In `label_1, score_1, label_2, score_2`, the scores' "labels" are the ranks that end the text headers.
    ranks_of_texts = {each.key[-1:] for each in roles.others if each.is_text} & set("123456789")
    if not roles.truth and ranks == ranks_of_texts:
        raise InputError(
            f"{source} has each row's top labels, with their scores in {listed(labels, 3)}. Give every "
            "label's score, or a row for each id, label and score with --sparse."
        )
    # The ids of true labels may be the paths of images, so they stay plain where that is enough.
    by_time = not (roles.truth and roles.ids) or has_duplicates(*roles.ids)
    return roles.schema("wide", by_time=by_time, value_columns=headers(roles.values), labels=labels)


def _values_are_uninformative(roles: Roles) -> bool:
    """Whether the columns of values are all constant, while a text column could hold the labels instead."""
    if not roles.truth or roles.chosen_values or roles.expected:
        return False
    are_constant = all(len(set(column.texts)) == 1 for column in roles.values)
    return are_constant and any(column.is_text and _recurs_and_varies(column) for column in roles.others)


def _why_no_values(roles: Roles) -> str:
    wanted = "true labels: 0 and 1, or lists of names" if roles.truth else "scores"
    start = f"{roles.sheet.source} has no column of {wanted}."
    if not roles.truth and any(names.parse_header(name).kind == names.SCORE for name in roles.ignored):
        return f"{start} --ignore leaves its scores out, and what remains are true labels."
    if not roles.others:
        return f"{start} Its header is {listed(roles.sheet.header)}."
    # Names that recur are the likeliest labels, and one value throughout the least likely.
    ordered = sorted(roles.others, key=lambda column: (not column.is_text, not _recurs_and_varies(column)))
    likeliest = ordered[:3]
    held = "; ".join(
        f"{column.name!r} holds {listed([text[:30] for text in dict.fromkeys(column.texts)], 2)}"
        for column in likeliest
    )
    flags = roles.value_flag
    if roles.truth:
        flags = f"{either('--label-column', headers(likeliest))} for names, or {flags} for yes and no"
    return f"{start} Column {held}. If this is the right file, name the column with {flags}."


def _recurs_and_varies(column: Column) -> bool:
    return 1 < len(set(column.texts)) < len(column.texts)
