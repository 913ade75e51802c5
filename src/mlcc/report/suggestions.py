"""What `mlcc suggest` writes and says."""

from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from mlcc.calibration.suggestions import Suggestions
from mlcc.data.names import counted, escape_formula
from mlcc.data.questions import new_questions
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.files import atomic_path
from mlcc.report import terminal
from mlcc.report.names import joined
from mlcc.report.numbers import number

_ENTRIES_SHOWN = 8
_ID_WIDTH = 38


def write_suggestions(path: Path, found: Suggestions, given: ScoreSet) -> None:
    as_csv = path.suffix.lower() == ".csv"
    write = csv.write_csv if as_csv else parquet.write_table
    with new_questions(path), atomic_path(path, "suggestions") as partial:
        write(suggestions_table(found, given, escaped=as_csv), partial)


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
            "real_at_most": _rounded_up(found.real_at_most),
            "score": scores.astype(np.float64),
        }
    )


def how_many_are_real(found: Suggestions, given: ScoreSet) -> list[str]:
    if not len(found):
        return ["No entry is worth a second look: none has even one chance in a thousand of being wrong."]
    kinds = {
        "unknown": found.given == UNKNOWN,
        "given as 0": found.given == 0,
        "given as 1": found.given == 1,
    }
    listed = joined([f"{kind.sum():,} {name}" for name, kind in kinds.items() if kind.any()])
    sentences = [
        f"Worth a second look: {listed}. At most about {_rounded_up(found.real_at_most)[-1]:,} of these "
        "are real, and perhaps none. Only checking can tell, since the model's own mistakes look like wrong "
        "labels.",
        "A model that was trained on these rows has learned their wrong labels, and hides them.",
    ]
    if found.likely_left_out:
        sentences.append(f"The list leaves out {counted(found.likely_left_out, 'likely one')}: raise --top.")
    if unlisted := len(given.unlisted.values):
        sentences.append(
            f"Not judged, having no score: {counted(unlisted, 'true label')} that the model does not list."
        )
    return sentences


def describe_suggestions(found: Suggestions, given: ScoreSet) -> str:
    sentences = terminal.paragraphs(how_many_are_real(found, given))
    if not len(found):
        return sentences
    counts = [*(k for k in (10, 100, 1000, 10_000) if k < len(found)), len(found)]
    at_most = found.real_at_most
    bounds = [[f"{k:,}", f"{_rounded_up(at_most[k - 1]):,}"] for k in counts]
    first = islice(zip(*_entries(found, given), found.given.tolist(), strict=True), _ENTRIES_SHOWN)
    entries = [
        [
            _ending(key),
            label,
            "unknown" if value == UNKNOWN else str(value),
            f"{value != 1:d}",
            number(score, 3),
        ]
        for key, label, score, value in first
    ]
    tables = (
        [["Among the first", "Real, at most"], *bounds],
        [["Id", "Label", "Given", "Suggested", "Score"], *entries],
    )
    return "\n\n".join([sentences, *map(terminal.table, tables)])


def _rounded_up(at_most: np.ndarray) -> np.ndarray:
    """An upper bound is rounded up."""
    return np.ceil(at_most.round(6)).astype(np.int64)


def _entries(found: Suggestions, scored: ScoreSet) -> tuple[list[str], list[str], np.ndarray]:
    """Return the ids, labels and scores of the suggested entries."""
    return (
        [scored.row_id(row) for row in found.rows],
        [scored.labels[label] for label in found.labels],
        found.scores,
    )


def _ending(key: str) -> str:
    """Keep the end of a long id, since that is where paths differ."""
    return key if len(key) <= _ID_WIDTH else "…" + key[1 - _ID_WIDTH :]
