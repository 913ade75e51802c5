"""True labels with the answers put in, as a new file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note
from mlcc.data import ReadOptions, check_table_path, read_labels, write_table
from mlcc.data.ids import match_ids
from mlcc.data.matching import label_positions
from mlcc.data.names import counted
from mlcc.errors import InputError
from mlcc.review.sheet import AnswerSheet


class Corrections:
    def __init__(self, truth: Path, reading: ReadOptions, out: Path, sheet: AnswerSheet) -> None:
        check_table_path(out)
        self._table, self._out, self._sheet = read_labels(truth, reading), out, sheet
        ids, names = (list(dict.fromkeys(each)) for each in zip(*sheet.pairs, strict=True))
        known = self._table.ids or list(map(str, range(len(self._table))))
        rows = dict(zip(ids, match_ids(ids, known, sheet.path, truth), strict=True))
        columns = dict(zip(names, label_positions(self._table, names), strict=True))
        for name in (name for name, place in (*rows.items(), *columns.items()) if place is None):
            raise InputError(f"{sheet.path} asks about {name!r}, which {truth} does not have.")
        self._places = [(rows[key], columns[name]) for key, name in sheet.pairs]

    def write(self) -> None:
        """Unsure and unanswered entries stay as they were."""
        values = np.array(self._table.values, np.float32)
        for place, answer in zip(self._places, self._sheet.answers(), strict=True):
            if answer in ("0", "1"):
                values[place] = int(answer)
        write_table(self._out, replace(self._table, values=values), "corrected labels")
        changed = np.count_nonzero((values != self._table.values) & ~np.isnan(values))
        note(f"Wrote {self._out}, with {counted(changed, 'label')} corrected.")
