"""fastText: a line for each text, in which the words that start with `__label__` are its labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcc.data.annotations.content import Lines
from mlcc.data.annotations.unlabelled import check_blank_is_stated
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table
from mlcc.errors import InputError

_PREFIX = "__label__"


def fits(path: Path, content: Any) -> bool:
    if not isinstance(content, Lines) or not content.head or content.head[0].startswith("{"):
        return False
    # A table may have such labels in a column, under a header or after the ids.
    is_table = path.suffix.lower() in (".csv", ".tsv") and not content.head[0].startswith(_PREFIX)
    return not is_table and any(word.startswith(_PREFIX) for word in content.head[0].split())


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    rows, predicted, is_csv = [], True, path.suffix.lower() == ".csv"
    for number, line in content:
        words = line.split()
        labels = [word.removeprefix(_PREFIX) for word in words if word.startswith(_PREFIX)]
        if joined := next(
            (label for label in labels if _PREFIX in label or (is_csv and "," in label[:-1])), None
        ):
            raise InputError(
                f"{path}, line {number:,}: fastText would read {_PREFIX + joined[:60]!r} as one label. Put a "
                "space after each label, or pass --no-header to read the file as a table."
            )
        text = [word for word in words if not word.startswith(_PREFIX)]
        predicted &= len(text) == len(labels) and all(map(_is_probability, words[1::2]))
        present = {label.rstrip(",") for label in labels}
        absent: set[str] | None = set() if not present and options.blank == "unknown" else None
        rows.append(Annotated(str(number), present, absent=absent, fields={"text": " ".join(text)}))
    if predicted:
        raise InputError(f"{path} holds the output of fastText's predict-prob, and not true labels.")
    if bare := sum(not row.present for row in rows):
        items = f"there is no {_PREFIX} in {counted(bare, 'line')}, which fastText itself would pass over"
        check_blank_is_stated(path, items, options)
    sparse = options.sparse and all(row.absent is None for row in rows)  # which cannot hold unknown rows
    return replace(from_annotated(rows, None, path, sparse=sparse), ids=None, id_column="id")


def _is_probability(word: str) -> bool:
    try:
        return 0 <= float(word) < 1.001  # fastText adds 1e-5
    except ValueError:
        return False
