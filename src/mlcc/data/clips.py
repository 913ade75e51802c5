"""Rows that are named by a recording and times, and whether two tables cut their recordings alike."""

import re
from contextlib import suppress
from dataclasses import replace

from mlcc.console import note
from mlcc.data.names import header_key
from mlcc.data.sparse import matrix
from mlcc.data.table import Table
from mlcc.data.tables.long import by_id
from mlcc.errors import InputError, listed, quoted


def per_file(scores: Table) -> Table:
    """Reduce the scores of clips to one row per recording, with the highest score of each label."""
    if not scores.id_parts:
        return scores
    if re.fullmatch("(start|begin)(time)?s?", header_key(scores.id_parts[0])):
        raise InputError(
            f"{scores.source} has times but no column that names the recording, and its scores are wanted "
            "for whole recordings. Add a column of file names."
        )
    files, rows = by_id(scores.keyed_by(scores.id_parts[:1]))
    note(f"{scores.source}: each {files.id_column!r} gets the highest score of its rows for each label.")
    values, _ = matrix.max_of_duplicates(matrix.with_rows(scores.values, rows, len(files)))
    return replace(files, values=values, per_file=True)


def check_same_times(scores: Table, truth: Table) -> None:
    """Refuse tables of which one names its clips by their start times and the other by their end times."""
    for score_part, truth_part in zip(scores.id_parts[1:], truth.id_parts[1:], strict=False):
        if _is_end_time(score_part) != _is_end_time(truth_part):
            raise InputError(
                f"{scores.source} names its rows by {score_part!r}, and {truth.source} by {truth_part!r}. "
                "Give both the same columns of times."
            )


def with_shared_parts(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Shorten ids of file and time to the parts that both tables have, if the rows stay distinct."""
    fewer, more = sorted((scores, truth), key=lambda table: len(table.id_parts))
    if len(fewer.id_parts) == len(more.id_parts):
        return scores, truth
    shorter = more.keyed_by(more.id_parts[: max(1, len(fewer.id_parts))])
    if len(set(shorter.ids or [])) < len(shorter):
        raise InputError(
            f"{more.source} has a row for each {listed(more.id_parts)}, and {fewer.source} one for each "
            f"{fewer.id_column!r}. Give both the same rows, or name the columns that they share with --id."
        )
    return (shorter, truth) if more is scores else (scores, shorter)


def check_same_windows(scores: Table, truth: Table, unscored: list[str]) -> None:
    """Refuse an annotated span whose length differs from that of the scored windows.

    It would match no window, so it would count as a miss, and the detections inside it as false alarms.
    """
    if not (unscored and scores.id_parts and _is_end_time(scores.id_parts[-1])):
        return
    windows = {span for key in scores.ids or [] if (span := _span(key))}
    starts, lengths = {start for start, _ in windows}, {length for _, length in windows}
    for key in unscored if windows else ():
        if (span := _span(key)) is None or span[1] in lengths:
            continue
        # A recording's last window may be cut short.
        if span[1] > max(lengths) or span[0] not in starts:
            raise InputError(
                f"{truth.source} has the span {quoted(key)}, and the windows of {scores.source} last "
                f"{max(lengths):g} s. Give a row for each window that a span covers, or leave the times out "
                "to judge whole recordings."
            )


def _span(key: str) -> tuple[float, float] | None:
    """A clip's start and length, where its id ends in a start and an end."""
    with suppress(ValueError):
        start, end = map(float, key.split(" | ")[-2:])
        return start, round(end - start, 3)
    return None


def _is_end_time(header: str) -> bool:
    return header.lower().startswith(("end", "stop"))
