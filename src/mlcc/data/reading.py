"""Paths in, tables out."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mlcc.data.checks import checked_labels, checked_scores
from mlcc.data.matching import align
from mlcc.data.table import ReadOptions, Table

DEFAULTS = ReadOptions()


def _read(path: str | Path, options: ReadOptions) -> Table:
    with Path(path).open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    cells = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    ids = cells.pop(options.id or header[0])
    other = {name: cells.pop(name) for name in (*options.keep, *options.ignore) if name in cells}
    values = np.array([[float(cell or "nan") for cell in column] for column in cells.values()]).T.copy()
    return Table(ids, list(cells), values, other, str(path), id_column=header[0])


def read_labels(path: str | Path, options: ReadOptions = DEFAULTS) -> Table:
    return checked_labels(_read(path, options))


def read_scores(path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False) -> Table:
    return checked_scores(_read(path, options), logits=logits)


def iter_scores(
    path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False
) -> Iterator[Table]:
    yield read_scores(path, options, logits=logits)


def read_pair(
    scores_path: str | Path, truth_path: str | Path, options: ReadOptions = DEFAULTS, *, logits: bool = False
) -> tuple[Table, Table]:
    scores = read_scores(scores_path, options, logits=logits)
    return scores, align(scores, read_labels(truth_path, options))
