"""Match the labels of the scores to those of the true labels, and deal with labels that only one has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcc.console import detail, note
from mlcc.data.names import counted, folded, header_key, parse_header
from mlcc.data.numbered import are_numbered
from mlcc.data.sparse import matrix
from mlcc.data.spellings import as_in_r, without_separators
from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean, either, listed

_NO_LABEL_NAMES = {"nofinding", "nofindings", "nolabel", "nolabels", "nocall", "noneoftheabove"}


def align_label_names(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Give both tables label names that can be compared.

    A bare matrix has no names. It takes the other table's names by position, unless the other table names its
    labels by column number.
    """
    if not scores.is_sparse:
        scores, truth = (
            _without_header_affixes(scores, truth.labels),
            _without_header_affixes(truth, scores.labels),
        )
    bare, other = (truth, scores) if scores.named else (scores, truth)
    if bare.named or (other.named and set(other.labels) <= set(bare.labels)):
        # Top-k scores may list BirdNET's `nocall`, only to say that a row exists.
        scores = _without_none_label(scores, truth) if scores.is_sparse else scores
        return replace(scores, named=True), _without_none_label(truth, scores)
    if other.omits_unused_labels or other.has_unordered_labels:
        raise InputError(
            f"{bare.source} has {counted(len(bare.labels), 'column')} without names, and {other.source} "
            f"names its labels in no order, such as {listed(other.labels, 3)}. Give the columns' names with "
            "--names FILE, or for a matrix in Python with labels=."
        )
    if len(scores.labels) != len(truth.labels):
        raise InputError(
            f"The shapes differ: there are {counted(len(scores.labels), 'label')} in {scores.source}, and "
            f"{len(truth.labels):,} in {truth.source}. Without names on both sides, labels are matched by "
            "position."
        )
    scores = replace(scores, labels=other.labels, named=other.named, assumed_encoding=other.assumed_encoding)
    return scores, replace(truth, labels=other.labels, named=other.named)


def _without_none_label(table: Table, other: Table) -> Table:
    """Drop a column such as `No Finding`, which only says that a row has no label, unless both have it."""
    none = [name for name in table.labels if header_key(name) in _NO_LABEL_NAMES]
    none = [name for name in none if folded(name) not in map(folded, other.labels)]
    if not none or (len(none) == len(table.labels) and not table.is_sparse):
        return table
    note(f"{table.source}: {listed(none)} is read as no label.")
    return table.without_labels(none)


def with_same_labels(scores: Table, truth: Table, overlap: bool) -> tuple[Table, Table]:
    """Return both tables with the same labels in the same order, which is that of the scores."""
    positions = label_positions(truth, scores.labels)
    shared = [at for at, position in enumerate(positions) if position is not None]
    if not shared:
        raise _no_shared_label_error(scores, truth)
    report = detail if overlap else note
    # A table with a column for each label says nothing of other labels.
    if len(shared) < len(positions) and (overlap or (scores.is_sparse and not truth.has_unordered_labels)):
        others = [name for name, position in zip(scores.labels, positions, strict=True) if position is None]
        report(f"{scores.source}: left out {listed(others, 3)}, for lack of true labels.")
        scores, positions = scores.with_labels(shared), [positions[at] for at in shared]
    unscored = _unmatched_columns(truth, positions)
    if unscored and overlap:
        others = [truth.labels[at] for at in unscored]
        detail(f"{truth.source}: left out {listed(others, 3)}, for lack of scores.")
    elif unscored and scores.is_sparse:
        scores, positions = _with_unlisted_labels(scores, truth, unscored), [*positions, *unscored]
    elif None not in positions:
        _check_all_scored(scores, truth, unscored)
    advice = (
        f" It is in {scores.source}. Use one spelling in both, or leave it out with --ignore NAME. To use "
        "only the labels and rows that both have, pass --overlap."
    )
    return scores, _select_columns(
        truth, scores.labels, positions, _advice_on_numbers(scores, truth) or advice
    )


def _with_unlisted_labels(scores: Table, truth: Table, unscored: list[int]) -> Table:
    """Add empty columns to top-k scores, for the true labels that the model never lists."""
    labels, values = [*scores.labels, *(truth.labels[at] for at in unscored)], scores.values
    return replace(
        scores,
        labels=labels,
        values=matrix.from_indptr(values.indptr, values.indices, values.data, len(labels)),
        added=scores.added + len(unscored),
        assumed_encoding=scores.assumed_encoding or truth.assumed_encoding,
    )


def _check_all_scored(scores: Table, truth: Table, unscored: list[int]) -> None:
    if known := [truth.labels[at] for at in unscored if not np.isnan(truth.values[:, at]).all()]:
        raise InputError(
            f"{scores.source} has no scores for {listed(known)}, which {truth.source} has."
            f"{_why_not_a_label(scores, known[0])} Add the scores, or leave it out with --ignore NAME. To "
            "use only the labels and rows that both have, pass --overlap."
        )


def _no_shared_label_error(scores: Table, truth: Table) -> InputError:
    advice = (
        " Write them alike, or choose another column with --label-column."
        if scores.is_sparse
        else " Show where the label stands in a column's name with --score-column and --truth-column, as in "
        "'net_*' or '*_x'."
    )
    hint = _why_not_a_label(truth, scores.labels[0]) if scores.labels else ""
    return InputError(
        f"No label of {scores.source} ({listed(scores.labels, 2)}) is one of {truth.source} "
        f"({listed(truth.labels, 2)}).{hint}{_advice_on_numbers(scores, truth) or advice}"
    )


def _advice_on_numbers(scores: Table, truth: Table) -> str:
    """Return advice where only one of the tables numbers its labels, and otherwise an empty string."""
    differ = are_numbered(scores.labels) != are_numbered(truth.labels)
    advice = " One of the two numbers its labels: give their names in that order with --names FILE."
    return advice if differ else ""


def select_labels(table: Table, names: Sequence[str]) -> Table:
    """The columns of these names, in this order. A table without names must have just as many."""
    names = list(names)
    table = _without_header_affixes(table, names)
    if not table.named and len(names) == len(table.labels):
        return replace(table, labels=names, named=True)
    if not table.named and not set(names) <= set(table.labels):
        raise InputError(
            f"{table.source} has {counted(len(table.labels), 'column')} without names, and there are "
            f"{counted(len(names), 'label')}: {listed(names)}."
        )
    positions = label_positions(table, names)
    picked = _select_columns(table, names, positions, "")
    unmatched = _unmatched_columns(table, positions)
    _check_not_truth(table, picked, unmatched)
    if table.omits_unused_labels and unmatched:
        left_out = [table.labels[at] for at in unmatched]
        note(f"{table.source}: left out {listed(left_out)}, not being among the labels in use.")
    return picked


def _check_not_truth(table: Table, picked: Table, unmatched: list[int]) -> None:
    """Refuse to use a column `cat` of 0 and 1 as scores, if an unused column like `cat_model` has scores."""
    for column in unmatched:
        name = table.labels[column]
        contained_label = next((label for label in picked.labels if label in name), None)
        if contained_label and (table.values[:, column] % 1 > 0).any() and not (picked.values % 1 > 0).any():
            flag = either("--score-column", [name.replace(contained_label, "*", 1)])
            raise InputError(
                f"{table.source}: {contained_label!r} holds only 0 and 1, as true labels do, and {name!r} "
                f"holds scores. Pass {flag}, or give the scores alone."
            )


def _without_header_affixes(table: Table, others: Sequence[str]) -> Table:
    """Rename `prob_cat` to `cat`, where the other table has that label and has no `prob_cat`."""
    if table.labels == others:
        return table
    parsed = [parse_header(label) for label in table.labels]
    theirs = set(map(folded, others))
    known = theirs | {folded(parse_header(name).label) for name in others}
    patterns = {
        header.pattern for header in parsed if header.kind and header.label and folded(header.label) in known
    }
    patterns -= {
        header.pattern for header, label in zip(parsed, table.labels, strict=True) if folded(label) in theirs
    }
    labels = [
        header.label if header.pattern in patterns else label
        for header, label in zip(parsed, table.labels, strict=True)
    ]
    return replace(table, labels=labels) if len(set(labels)) == len(labels) else table


def label_positions(table: Table, names: Sequence[str]) -> list[int | None]:
    """Return the column of each name, or None where the table lacks it.

    A name is first looked up exactly, and then in ever looser spellings. A loose match counts only if it is
    unique: exactly one name and one column have that spelling.
    """
    exact = {name: column for column, name in enumerate(table.labels)}
    positions = [exact.get(name) for name in names]
    for spelling in (folded, without_separators, as_in_r):
        lacking = [at for at, position in enumerate(positions) if position is None]
        if not lacking:
            break
        unmatched = _unmatched_columns(table, positions)
        wanted = [spelling(names[at]) for at in lacking]
        offered = [spelling(table.labels[at]) for at in unmatched]
        occurrences = Counter([*wanted, *offered])
        columns = dict(zip(offered, unmatched, strict=True))
        for at, key in zip(lacking, wanted, strict=True):
            if occurrences[key] == 2 and key in columns:
                # To R, `c++` and `c--` are both `c..`, so one of the two must be as R spells it.
                pair = (names[at], table.labels[columns[key]])
                positions[at] = columns[key] if spelling is not as_in_r or key in pair else None
    return positions


def _unmatched_columns(table: Table, positions: list[int | None]) -> list[int]:
    return sorted(set(range(len(table.labels))).difference(positions))


def _select_columns(table: Table, names: list[str], positions: list[int | None], advice: str) -> Table:
    """Return the columns at `positions` under `names`. `advice` ends the error for a missing label."""
    if positions == list(range(len(table.labels))):
        return replace(table, labels=names)
    if table.is_sparse:
        columns = np.full(len(table.labels) + 1, -1)
        columns[[-1 if position is None else position for position in positions]] = np.arange(len(names))
        return replace(
            table, labels=names, values=matrix.with_columns(table.values, columns[:-1], len(names))
        )
    missing = [name for name, position in zip(names, positions, strict=True) if position is None]
    unmatched = [table.labels[column] for column in _unmatched_columns(table, positions)]
    # A list of the labels present cannot name one that never is, so a missing label is read as absent. If the
    # table also has an unmatched name, a misspelling is as likely, and we stop.
    if missing and (unmatched or not table.omits_unused_labels):
        hint = _why_not_a_label(table, missing[0]) or did_you_mean(missing[0], unmatched)
        raise InputError(f"{table.source} has no label {listed(missing)}.{hint}{advice}")
    values = table.values.take([position or 0 for position in positions], axis=1)
    if missing:
        note(f"{table.source} never lists {listed(missing)}: read as absent from every row.")
        absent = np.where(np.isnan(table.values).all(axis=1, keepdims=True), np.nan, 0)
        values[:, [position is None for position in positions]] = absent
    return replace(table, labels=names, values=values)


def _why_not_a_label(table: Table, name: str) -> str:
    for header, cells in table.columns.items():
        if folded(header) == folded(name):
            return f" Its column {header!r} was left out: it holds {listed(dict.fromkeys(cells), 3)}."
    return ""
