"""What `mlcc suggest` writes and says."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from mlcc.calibration.suggestions import Suggestions
from mlcc.data.names import counted, escape_formula
from mlcc.data.questions import new_questions
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.files import atomic_path
from mlcc.report import terminal
from mlcc.report.numbers import number

_SHOWN = 10
_ID_WIDTH = 38
_LOOSE = 1.5  # a count that may be off by this factor, and by one more, is called so


def write_suggestions(path: Path, found: Suggestions, given: ScoreSet) -> None:
    as_csv = path.suffix.lower() == ".csv"
    with new_questions(path), atomic_path(path, "suggestions") as partial:
        (csv.write_csv if as_csv else parquet.write_table)(
            suggestions_table(found, given, escaped=as_csv), partial
        )


def suggestions_table(found: Suggestions, given: ScoreSet, *, escaped: bool = False) -> pa.Table:
    ids, labels, scores = _entries(found, given)
    texts = {"id": ids, "label": labels}
    unknown = found.given == UNKNOWN
    return pa.table(
        {
            **{
                name: pa.array(map(escape_formula, cells) if escaped else cells, pa.string())
                for name, cells in texts.items()
            },
            "given": pa.array((found.given == 1).astype(np.int8), mask=unknown),
            "suggested": (found.given != 1).astype(np.int8),
            "probability": found.probability,
            "expected_real": np.cumsum(found.probability),
            "score": scores.astype(np.float64),
        }
    )


def describe_suggestions(
    every: Suggestions, listed: Suggestions, scored: ScoredLabels, source: ScoreSet
) -> str:
    """`scored` is what the suggestions were found in, and `source` what names their rows and labels."""
    if not len(listed):
        return "No entry is worth a second look: none has even one chance in a thousand of being wrong."
    expected, unknown = np.cumsum(listed.probability), listed.given == UNKNOWN
    kinds = {"unknown": unknown, "given as 0": listed.given == 0, "given as 1": listed.given == 1}
    said = [
        f"Of the {len(listed):,} listed, expect about {expected[-1]:,.0f} to be real: a wrong label, or an "
        "unknown one that is true.",
        *_how_firm(expected[-1], *listed.expected_range(scored)),
        f"They are {', '.join(f'{kind.sum():,} {name}' for name, kind in kinds.items() if kind.any())}.",
    ]
    if likely := int((every.probability[len(listed) :] >= 0.5).sum()):
        said.append(f"The list leaves out {counted(likely, 'likely one')}: raise --top to see them.")
    if not unknown.all():
        said.append(
            "The model's own surest mistakes look like wrong labels too, so check a few before you plan."
        )
    if unlisted := len(source.unlisted.values):
        said.append(
            f"Not judged, having no score: {counted(unlisted, 'true label')} that the model does not list."
        )
    counts = [k for k in (10, 50, 100, 500, 1000, 5000, 10_000) if k < len(listed)] + [len(listed)]
    yields = [
        [f"{k:,}", f"{expected[k - 1]:,.1f}", _from_to(*listed.first(k).expected_range(scored))]
        for k in counts
    ]
    top = listed.first(_SHOWN)
    entries = [
        [
            _ending(key),
            label,
            "unknown" if given == UNKNOWN else f"{given:.0f}",
            f"{given != 1:d}",
            number(p, 3),
        ]
        for key, label, given, p in zip(
            *_entries(top, source)[:2], top.given.tolist(), top.probability, strict=True
        )
    ]
    tables = (
        [["Look at the first", "Expect to be real", "Fits the rows as well"], *yields],
        [["Id", "Label", "Given", "Suggested", "Probability"], *entries],
    )
    return "\n\n".join([terminal.paragraphs(said), *map(terminal.table, tables)])


def _how_firm(expected: float, fewest: float, most: float) -> list[str]:
    if max(most - _LOOSE * expected, expected - _LOOSE * fewest) <= 1:
        return []
    bound = "floor" if most - expected > expected - fewest else "ceiling"
    return [f"Take that count only as a {bound}: anything from {_from_to(fewest, most)} fits these rows."]


def _from_to(fewest: float, most: float) -> str:
    return f"{math.floor(fewest):,} to {math.ceil(most):,}"


def _entries(found: Suggestions, scored: ScoreSet) -> tuple[list[str], list[str], np.ndarray]:
    """Their ids, labels and scores. Top-k entries were judged as the rows of one column."""
    if isinstance(scored, SparseScoredLabels):
        rows, labels, scores = (
            values[found.rows] for values in (scored.row, scored.label, scored.scores.data)
        )
    else:
        rows, labels, scores = found.rows, found.labels, scored.scores[found.rows, found.labels]
    return [scored.row_id(row) for row in rows], [scored.labels[label] for label in labels], scores


def _ending(key: str) -> str:
    """Paths differ at their ends."""
    return key if len(key) <= _ID_WIDTH else "…" + key[1 - _ID_WIDTH :]
