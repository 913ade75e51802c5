"""Read the scores and answers of entries that were picked by score and checked outside mlcc."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note, silenced
from mlcc.data.names import SCORE, counted, header_key, heads_values, parse_header
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored
from mlcc.data.score_set import UNKNOWN
from mlcc.data.sources import open_source
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.data.table import Table
from mlcc.data.tables.blanks import MIN_POSITIVES_TO_SUSPECT, blank_is_unclear
from mlcc.errors import InputError, either

MARKED_UNSURE = 2  # among the true labels of picked entries
_ANSWER = re.compile(
    r"(is)?(correct|valid(ated)?|verified|confirmed|observed|present|true(positive)?)|answer|outcome"
)
_LABELS = ("label", "commonname", "species", "taxon")


def read_picked(scores: Path, truth: Path | None, options: ReadOptions, logits: bool) -> SparseScoredLabels:
    """Read the entries. With no `truth`, one table holds both. A pair that has no answer is unknown."""

    def read(blank: str) -> SparseScoredLabels:
        reading = replace(options, blank=blank, no_group=True)
        return read_scored(scores, truth or scores, reading, logits=logits, sparse=True, rows="all")

    with silenced():  # it would warn that they look picked by score
        if truth is None or truth.resolve() == scores.resolve():
            options = _with_usual_columns(scores, options)
        picked = read(options.blank or "unknown")
        if (picked.truth == UNKNOWN).any():  # what is unknown even with blanks as absent was marked unsure
            is_unsure = read("absent").truth == UNKNOWN
            picked = replace(picked, truth=np.where(is_unsure, np.int8(MARKED_UNSURE), picked.truth))
    answers, yeses = (picked.truth != UNKNOWN).sum(), (picked.truth == 1).sum()
    if options.blank is None:
        _check_noes_were_typed(picked, truth or scores)
    note(f"Read {counted(answers, 'answer')}, of which {yeses:,} are a yes.")
    return picked


def _check_noes_were_typed(picked: SparseScoredLabels, path: Path) -> None:
    yeses, noes, blanks = (
        np.bincount(picked.label[picked.truth == value], minlength=len(picked.labels))
        for value in (1, 0, UNKNOWN)
    )
    if yeses.any() and blanks.any() and not noes.any():
        raise blank_is_unclear(f"{path} has answers of yes and blanks, and none of no.")
    for label in np.flatnonzero((yeses >= MIN_POSITIVES_TO_SUSPECT) & (blanks > 0) & (noes == 0))[:1]:
        raise blank_is_unclear(f"{path} has yeses and blanks for {picked.labels[label]!r}, and not one no.")


def _with_usual_columns(path: Path, options: ReadOptions) -> ReadOptions:
    """Find the columns of labels, scores and answers in a table with a row for each entry.

    It must have a column of answers, since otherwise every entry would be read as a yes.
    """
    sheet = open_source(path, options, truth=False)
    header = {} if isinstance(sheet, Table) else {header_key(name): name for name in sheet.header}
    labels = options.label_column or tuple(header[key] for key in _LABELS if key in header)[:1]
    if not labels:
        return options
    columns = [name for name in header.values() if name not in (*labels, *options.ignore)]
    scores = tuple(name for name in columns if parse_header(name).kind == SCORE)
    answers = [name for name in columns if _ANSWER.fullmatch(header_key(name))]
    answers = answers or [name for name in columns if heads_values(name) and name not in scores]
    if not options.truth_column and len(answers) != 1:
        choices = answers or [name for name in columns[::-1] if name not in scores]
        raise InputError(
            f"{path} needs a column that says whether each label is right. Name it with "
            f"{either('--truth-column', choices)}."
        )
    return replace(
        options,
        label_column=labels,
        truth_column=options.truth_column or tuple(answers),
        score_column=options.score_column or (scores if len(scores) == 1 else ()),
    )
