"""Open Images CSV: boxes, which list what is present, or image-level labels with a Confidence of 0 or 1."""

import csv
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import detail
from mlcc.data.names import folded
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import read_text
from mlcc.data.presence import label_numbers
from mlcc.data.table import Table
from mlcc.data.tables.cells import distinct, parse_truth
from mlcc.data.tables.formats.sheet import Sheet, as_text
from mlcc.data.tables.long import from_entries
from mlcc.errors import InputError


def fits(path: Path, content: Any) -> bool:
    return isinstance(content, Sheet) and {"ImageID", "LabelName"} <= set(content.header)


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    cells = dict(zip(content.header, content.whole(), strict=True))
    ids = content.texts(cells["ImageID"])
    if "" in ids:
        raise InputError(
            f"{path}: row {ids.index('') + 1:,} of the data has no ImageID. Add it, or delete the row."
        )
    codes, code_of_row = distinct(as_text(cells["LabelName"]))
    names = _display_names(path, [content.clean(code) for code in codes], options.encoding)
    labels, numbers = label_numbers(filter(None, names), path)
    values = None
    if "Confidence" in cells:
        confidence, bad = parse_truth(cells["Confidence"], None)
        values = np.nan_to_num(confidence, nan=1).astype(np.float32)  # exports of boxes leave it empty
        if (unsure := bad | ((values != 0) & (values != 1))).any():
            raise InputError(
                f"{path}: {ids[unsure.argmax()]!r} has a Confidence that is neither 0 nor 1, as a model's "
                "labels do. True labels are in the files of boxes and of human-verified labels."
            )
    entries = Table(ids, [], np.empty((len(ids), 0)), source=str(path), id_column="ImageID")
    return from_entries(
        entries, labels, np.array([numbers.get(name, -1) for name in names])[code_of_row], values
    )


def _display_names(path: Path, codes: list[str], encoding: str | None) -> list[str]:
    """`/m/01yrx` is `Cat`, if the data set's list of classes lies beside the file."""
    for file in sorted(path.parent.glob("*class-descriptions*.csv")):
        described = {
            row[0]: row[1].strip()
            for row in csv.reader(read_text(file, encoding).splitlines())
            if len(row) > 1
        }
        if all(code in described for code in codes if code):
            detail(f"{path}: the label names are from {file.name}.")
            names = [described.get(code, "") for code in codes]
            times = Counter(map(folded, names))
            return [
                f"{name} ({code})" if times[folded(name)] > 1 else name
                for name, code in zip(names, codes, strict=True)
            ]
    return codes
