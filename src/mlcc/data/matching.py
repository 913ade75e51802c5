"""Scores meet true labels by id and label name, and by position only where one side has neither."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from mlcc.console import note
from mlcc.data.clips import check_same_times, with_shared_parts
from mlcc.data.ids import match_ids
from mlcc.data.names import are_files, counted, folded, header_key, marked, split_suffix
from mlcc.data.numbered import are_numbered
from mlcc.data.spellings import as_in_r, without_separators
from mlcc.data.table import ROW_NUMBERS, Table, unnamed_labels
from mlcc.errors import InputError, did_you_mean, either, listed
from mlcc.flags import typed

_NO_LABEL = {"nofinding", "nofindings", "nolabel", "nolabels", "nocall", "noneoftheabove"}


def align(scores: Table, truth: Table) -> Table:
    """The truth in the scores' row and column order, with the other columns of both."""
    scores, truth = without_marks(scores, truth)
    truth = _align_rows(scores, _align_labels(scores, truth))
    return replace(truth, columns=scores.columns | truth.columns)


def select_labels(table: Table, names: Sequence[str]) -> Table:
    """The columns of these names, in this order. A table without names must have just as many."""
    names = list(names)
    table = _without_marks(table, names)
    if not table.named and len(names) == len(table.labels):
        return replace(table, labels=names, named=True)
    if not table.named and not set(names) <= set(table.labels):
        raise InputError(
            f"{table.source} has {counted(len(table.labels), 'column')} without names, and there are "
            f"{counted(len(names), 'label')}: {listed(names)}."
        )
    positions = label_positions(table, names)
    picked = _pick(table, names, positions, "")
    _check_not_truth(table, picked, _unused(table, positions))
    if table.only_present and (spare := [table.labels[at] for at in _unused(table, positions)]):
        note(f"{table.source}: left out {listed(spare)}, not being among the labels in use.")
    return picked


def _check_not_truth(table: Table, picked: Table, spare: list[int]) -> None:
    """Beside `cat_model` with scores in it, a column `cat` of 0 and 1 holds the true labels."""
    for column in spare:
        name = table.labels[column]
        twin = next((label for label in picked.labels if label in name), None)
        if twin and (table.values[:, column] % 1 > 0).any() and not (picked.values % 1 > 0).any():
            flag = either("--score-column", [name.replace(twin, "*", 1)])
            raise InputError(
                f"{table.source}: {twin!r} holds only 0 and 1, as true labels do, and {name!r} holds scores. "
                f"Pass {flag}, or give the scores alone."
            )


def without_marks(scores: Table, truth: Table) -> tuple[Table, Table]:
    return _without_marks(scores, truth.labels), _without_marks(truth, scores.labels)


def _without_marks(table: Table, others: Sequence[str]) -> Table:
    """`prob_cat` is `cat`, where the other side knows that label and no `prob_cat`."""
    if table.labels == others:
        return table
    marks = [marked(label) for label in table.labels]
    theirs = set(map(folded, others))
    known = theirs | {folded(marked(name).label) for name in others}
    patterns = {mark.pattern for mark in marks if mark.kind and mark.label and folded(mark.label) in known}
    patterns -= {
        mark.pattern for mark, label in zip(marks, table.labels, strict=True) if folded(label) in theirs
    }
    labels = [
        mark.label if mark.pattern in patterns else label
        for mark, label in zip(marks, table.labels, strict=True)
    ]
    return replace(table, labels=labels) if len(set(labels)) == len(labels) else table


def label_positions(table: Table, names: Sequence[str]) -> list[int | None]:
    """The column of each name: in its own spelling, or in the only one that a program could make of it."""
    exact = {name: column for column, name in enumerate(table.labels)}
    positions = [exact.get(name) for name in names]
    for spelling in (folded, without_separators, as_in_r):
        lacking = [at for at, position in enumerate(positions) if position is None]
        if not lacking:
            break
        spare = _unused(table, positions)
        wanted, offered = (
            [spelling(names[at]) for at in lacking],
            [spelling(table.labels[at]) for at in spare],
        )
        rivals, columns = Counter([*wanted, *offered]), dict(zip(offered, spare, strict=True))
        for at, key in zip(lacking, wanted, strict=True):
            if rivals[key] == 2 and key in columns:
                # To R, `c++` and `c--` are both `c..`, so one of the two must be as R spells it.
                pair = (names[at], table.labels[columns[key]])
                positions[at] = columns[key] if spelling is not as_in_r or key in pair else None
    return positions


def _unused(table: Table, positions: list[int | None]) -> list[int]:
    return sorted(set(range(len(table.labels))).difference(positions))


def _pick(table: Table, names: list[str], positions: list[int | None], advice: str) -> Table:
    if positions == list(range(len(table.labels))):
        return replace(table, labels=names)
    missing = [name for name, position in zip(names, positions, strict=True) if position is None]
    spare = [table.labels[column] for column in _unused(table, positions)]
    # A list cannot name a label that is never present. With a name left over, a misspelling is as likely.
    if missing and (spare or not table.only_present):
        hint = _why_not_a_label(table, missing[0]) or did_you_mean(missing[0], spare)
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


def _align_labels(scores: Table, truth: Table) -> Table:
    if not (scores.named and truth.named) and not _share_numbers(scores, truth):
        return _by_position(scores, truth)
    truth = _without_none_label(truth, scores)
    positions = label_positions(truth, scores.labels)
    unscored = [
        truth.labels[at] for at in _unused(truth, positions) if not np.isnan(truth.values[:, at]).all()
    ]
    if unscored and None not in positions:
        raise InputError(
            f"{scores.source} has no scores for {listed(unscored)}, which {truth.source} has."
            f"{_why_not_a_label(scores, unscored[0])} Add the scores, or leave it out with --ignore NAME."
        )
    advice = f" It is in {scores.source}. Use one spelling in both, or leave it out with --ignore NAME."
    if all(position is None for position in positions):
        advice = (
            f" No name in {scores.source} fits. Show where the label stands in a column's name with "
            "--score-column and --truth-column, as in 'net_*' or '*_x'."
        )
    if any(are_numbered(table.labels) for table in (scores, truth)):
        advice = " One of the two numbers its labels: give their names in that order with --names FILE."
    return _pick(truth, scores.labels, positions, advice)


def says_no_label(name: str) -> bool:
    return header_key(name) in _NO_LABEL


def _without_none_label(truth: Table, scores: Table) -> Table:
    """`No Finding` says that a row has no label. Unless it is scored, it is not one itself."""
    scored = set(map(folded, scores.labels))
    keep = np.array([not says_no_label(name) or folded(name) in scored for name in truth.labels])
    if keep.all() or not keep.any():
        return truth
    labels = np.array(truth.labels, object)
    note(f"{truth.source}: {listed(labels[~keep].tolist())} has no scores, and is read as no label.")
    return replace(truth, labels=labels[keep].tolist(), values=truth.values[:, keep])


def _share_numbers(scores: Table, truth: Table) -> bool:
    """Whether the names on one side are the numbers of the other side's columns."""
    named, unnamed = (scores, truth) if scores.named else (truth, scores)
    return named.named and set(named.labels) <= set(unnamed.labels)


def _by_position(scores: Table, truth: Table) -> Table:
    if truth.only_present:
        raise InputError(
            f"{scores.source} has no label names, and {truth.source} gives its labels in no order. Name the "
            "scores' columns, or convert the labels with `mlcc labels --out` and put both in one order."
        )
    if len(scores.labels) != len(truth.labels):
        raise InputError(
            f"The shapes differ: {_shape(scores)}, and {_shape(truth)}. Without names on both sides, "
            "labels are matched by position."
        )
    return replace(truth, labels=scores.labels, named=True) if scores.named else truth


def _shape(table: Table) -> str:
    return f"{table.source} with {counted(len(table), 'row')} and {counted(len(table.labels), 'label')}"


def rows_match_by_id(scores: Table, truth: Table) -> bool:
    if scores.ids is None or truth.ids is None:
        return False
    if counts_its_rows(scores) == counts_its_rows(truth):
        return True
    numbered, other = (scores, truth) if counts_its_rows(scores) else (truth, scores)
    if scores.ids == truth.ids or len(scores) != len(truth):
        return set(scores.ids) <= set(truth.ids)
    if set(scores.ids) == set(truth.ids):
        raise InputError(
            f"The rows of {numbered.source} are numbered 0, 1, 2, …, and those of {other.source} have the "
            "same numbers in another order, so they could match by number or by position. For numbers, sort "
            "both by them or call both columns 'id'. For position, drop the numbers: pass arrays in Python."
        )
    return False


def counts_its_rows(table: Table) -> bool:
    """Whether the ids are just 0, 1, 2, …, as in a data frame's default index."""
    return table.id_column == ROW_NUMBERS and table.ids == unnamed_labels(len(table))


def check_same_order(scores: Table, truth: Table) -> None:
    """Rows that have no real ids may yet have a column that shows them to be in different orders."""
    mine, theirs = (
        {name: cells for name, cells in (each.columns | {each.id_column: each.ids}).items() if cells}
        for each in (scores, truth)
    )
    start = f"{scores.source} and {truth.source} have their rows in different orders"
    for name in mine.keys() & theirs.keys() - {ROW_NUMBERS}:
        if mine[name] != theirs[name] and sorted(mine[name]) == sorted(theirs[name]):
            advice = (
                f"Pass {typed('--id', name)}"
                if len(set(mine[name])) == len(scores)
                else "Name the columns that tell the rows apart with --id"
            )
            raise InputError(
                f"{start}, as their column {name!r} shows. {advice}, and leave none of them out. Data frames "
                "need a column in both that tells the rows apart."
            )
    for (name, rows), (other, other_rows) in product(_rows_by_text(mine), _rows_by_text(theirs)):
        moved = sum(other_rows.get(text, row) != row for text, row in rows.items())
        if moved and 2 * len(rows.keys() & other_rows.keys()) > len(rows):
            raise InputError(
                f"{start}, as {name!r} and {other!r} show. To match them by those, pass "
                f"{typed('--id', *dict.fromkeys([name, other]))}."
            )


def _rows_by_text(columns: dict[str, list[str]]) -> list[tuple[str, dict[str, int]]]:
    """For each column of text that tells most rows apart, the first row of each of its cells."""
    found = []
    for name, cells in columns.items():
        rows = {text: row for row, text in reversed(list(enumerate(cells)))}
        if len(rows) > 0.9 * len(cells) and any(re.search(r"[^\W\d]{2}|^[^\W\d]", text) for text in rows):
            found.append((name, rows))
    return found


def _align_rows(scores: Table, truth: Table) -> Table:
    if scores.ids is None or truth.ids is None or not rows_match_by_id(scores, truth):
        if len(scores) != len(truth):
            raise InputError(
                f"The shapes differ: {_shape(scores)}, and {_shape(truth)}. Without ids on both sides, "
                "rows are matched by position."
            )
        check_same_order(scores, truth)
        return truth
    check_same_times(scores, truth)
    if scores.ids == truth.ids:
        # R numbers each file's rows from 1, whatever they are.
        if scores.ids[:2] in (["0", "1"], ["1", "2"]):
            check_same_order(scores, truth)
        return truth
    wanted, offered = (table.ids or [] for table in with_shared_parts(scores, truth))
    rows = match_ids(wanted, offered, scores.source, truth.source)
    if all(row is None for row in rows) and are_files(wanted):
        rows = _by_other_file_names(wanted, scores, truth) or rows
    if missing := [key for key, row in zip(wanted, rows, strict=True) if row is None]:
        used = set(rows)
        spare = [key for row, key in enumerate(offered) if row not in used]
        raise InputError(
            f"In {truth.source} there are no true labels for {counted(len(missing), 'id')} of "
            f"{scores.source}: {listed(missing, 3)}.{_nearest_id(missing[0], spare)} "
            f"{advice_on_ids(scores, truth, len(missing))}"
        )
    met = ((key, offered[row]) for key, row in zip(wanted, rows, strict=True) if row is not None)
    if cased := next(((a, b) for a, b in met if a != b and a.lower() == b.lower()), None):
        note(f"Ids that differ in case alone are taken as one, such as {cased[0]!r} and {cased[1]!r}.")
    if unscored := len(truth) - len(set(rows)):
        note(f"{truth.source}: left out {counted(unscored, 'row')} that {scores.source} does not score.")
    return replace(truth.take(np.array(rows)), ids=scores.ids, reordered=rows != list(range(len(truth))))


def _by_other_file_names(wanted: list[str], scores: Table, truth: Table) -> list[int | None]:
    """A labelling tool knows a file by two names: as it was uploaded, and as it is stored."""
    for name, cells in truth.columns.items():
        if len(set(cells)) == len(cells) and are_files(cells):
            rows = match_ids(wanted, cells, scores.source, truth.source)
            if None not in rows:
                note(f"{truth.source}: the files that {scores.source} names are those in {name!r}.")
                return rows
    return []


def _nearest_id(key: str, spare: list[str]) -> str:
    def core(path: str) -> str:
        return split_suffix(folded(path).replace("\\", "/").rpartition("/")[2])[0].lstrip("0")

    wanted = core(key)
    namesake = next((other for other in spare if core(other) == wanted), None)
    return did_you_mean(key, spare[:5000]) if namesake is None else f" Did you mean {namesake!r}?"


def advice_on_ids(scores: Table, truth: Table, missing: int) -> str:
    if missing == len(scores):
        for table, other in ((truth, scores), (scores, truth)):
            for name, cells in table.columns.items():
                if 2 * len(set(other.ids or []).intersection(cells)) > len(scores):
                    return f"They are in {name!r} of {table.source}: pass {either('--id', [name])}."
        or_flag = ", or name the right column with --id" if scores.header or truth.header else ""
        return (
            f"No id in column {scores.id_column!r} fits one in column {truth.id_column!r}. Write them "
            f"alike{or_flag}."
        )
    empty_rows = (
        " A row that has no label needs a line too, with an empty label." if truth.only_present else ""
    )
    return (
        f"Add their true labels, or take them out of the scores.{empty_rows} If rows were picked for "
        "checking by their scores, keep them all and mark the rest as unknown, so that the bias can be seen."
    )
