"""The user's true labels with the answers put in, as a new file."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlcc.console import silenced
from mlcc.data.answers.reading import check_no_conflict
from mlcc.data.answers.store import NO, YES
from mlcc.data.answers.table import AnswerTable
from mlcc.data.editing.labels import EditableTable, LabelEditor
from mlcc.data.editing.records import JsonLinesTable, ParquetTable
from mlcc.data.editing.text import TextTable
from mlcc.data.ids import match_ids
from mlcc.data.matching import label_positions
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.outputs import check_output
from mlcc.data.reading import read_labels
from mlcc.data.sources import open_source
from mlcc.data.table import Table
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.infer import infer
from mlcc.data.tables.read import read_rows
from mlcc.data.writing import check_table_path, write_table
from mlcc.errors import InputError, either
from mlcc.files import atomic_path, unused_name

_EDITABLE: dict[str, type[EditableTable]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], TextTable),
    **dict.fromkeys([".jsonl", ".ndjson"], JsonLinesTable),
    **dict.fromkeys([".parquet", ".pq"], ParquetTable),
}

_Positions = dict[tuple[str, ...], tuple[int, int]]


@dataclass
class Corrections:
    """Writes the true labels to `out`, corrected by the answers.

    In the format of `truth`, the output is a copy in which only the corrected cells differ. In another
    format, it is a new table with a column for each label.
    """

    truth: Path
    reading: ReadOptions
    out: Path
    answers: AnswerTable
    overwrite: bool

    def check(self) -> None:
        """Refuse now what would otherwise fail after the last answer."""
        given, sheet = read_labels(self.truth, self.reading).with_ids(), self._editable_sheet()
        if sheet is None:
            check_table_path(self.out)
        self._check_nothing_lost(given, self._positions(given), sheet)

    def write(self) -> str:
        """Unsure and unanswered entries stay as they were. Return a sentence that says what was written."""
        histories = self.answers.histories
        check_no_conflict(self.answers.path, histories, self.answers.encoding)
        with silenced():  # `check` has said how the file is read
            given, sheet = read_labels(self.truth, self.reading).with_ids(), self._editable_sheet()
        corrected, places = replace(given, values=given.values.copy()), self._positions(given)
        for history in histories:
            if history.value in (YES, NO):
                corrected.values[places[history.question[:2]]] = history.value == YES
        changes = np.argwhere((corrected.values != given.values) & ~np.isnan(corrected.values)).tolist()
        self._check_nothing_lost(given, places, sheet)  # the file may have changed since `check`
        if sheet is None:
            write_table(self.out, corrected, "corrected labels")
        else:
            authors = {places[each.question[:2]]: each.answers[-1].who for each in histories if each.value}
            content = self._edited(
                sheet, corrected, {(row, label): authors[row, label] for row, label in changes}
            )
            with atomic_path(self.out, "corrected labels") as partial:
                partial.write_bytes(content)
        form = "" if sheet else " It has the ids and a column for each label, and no other columns."
        return f"Wrote {self.out}, with {counted(len(changes), 'label')} corrected.{form}"

    def _check_nothing_lost(self, given: Table, places: _Positions, sheet: Sheet | None) -> None:
        """An earlier output is replaced only where each of its corrections is among these answers."""
        check_output(self.out, "corrected labels", self.truth, overwrite=self.overwrite)
        if self.overwrite or not self.out.exists() or not self.out.stat().st_size:
            return
        with silenced():
            try:
                reading = self.reading if sheet else ReadOptions.from_keywords(blank="unknown")
                earlier = _values_like(given, read_labels(self.out, reading))
            except InputError:
                raise InputError(
                    f"{self.out} holds the corrected labels of another table than {self.truth}. Write to "
                    "another file, or add --overwrite to replace it."
                ) from None
        is_lost = (earlier != given.values) & ~np.isnan(earlier)
        for history in self.answers.histories:
            place = places[history.question[:2]]
            if any(answer.value == f"{earlier[place]:g}" for answer in history.answers):
                is_lost[place] = False
        if is_lost.any():
            further = unused_name(self.out)
            raise InputError(
                f"{self.out} has {counted(int(is_lost.sum()), 'correction')} that {self.answers.path} lacks, "
                f"which would be lost. To keep them, pass {either('--truth', [str(self.out)])} "
                f"{either('--out', [str(further)])}. To drop them, add --overwrite."
            )

    def _positions(self, given: Table) -> _Positions:
        """The row and the column of each question."""
        pairs = [history.question[:2] for history in self.answers.histories]
        ids, names = (list(dict.fromkeys(each)) for each in zip(*pairs, strict=True))
        rows = self._require_found(ids, match_ids(ids, given.ids or [], self.answers.path, self.truth))
        columns = self._require_found(names, label_positions(given, names))
        return {(key, name): (rows[key], columns[name]) for key, name in pairs}

    def _require_found(self, names: list[str], places: list[int | None]) -> dict[str, int]:
        if None in places:
            name = names[places.index(None)]
            raise InputError(f"{self.answers.path} asks about {name!r}, which {self.truth} does not have.")
        return {name: place for name, place in zip(names, places, strict=True) if place is not None}

    def _editable_sheet(self) -> Sheet | None:
        suffix = self.truth.suffix.lower()
        if suffix != self.out.suffix.lower() or suffix not in _EDITABLE:
            return None
        with silenced():
            source = open_source(self.truth, self.reading, truth=True)
        return source if isinstance(source, Sheet) else None

    def _edited(self, sheet: Sheet, corrected: Table, changes: dict[tuple[int, int], str]) -> bytes:
        """Return the user's file with the changes made. `changes` maps (row, label) to who answered."""
        try:
            with silenced():
                table = _EDITABLE[self.truth.suffix.lower()](self.truth, sheet)
                schema = infer(sheet, self.reading, truth=True)
                (rows,) = read_rows(sheet, schema)
                ids, names = rows.with_ids().ids or [], self.reading.names or schema.names
                editor, keys = LabelEditor(table, schema, ids, names), corrected.ids or []
                for (row, label), who in changes.items():
                    editor.set(keys[row], corrected.labels[label], bool(corrected.values[row, label]), who)
                content = table.content()
                self._check_reads_as(content, corrected)
        except InputError as error:
            other = self.out.with_suffix(".parquet" if self.out.suffix.lower() == ".csv" else ".csv")
            raise InputError(
                f"The layout of {self.truth} cannot hold these corrections. {error} The answers are saved. "
                f"For a table with a column for each label, pass {either('--out', [str(other)])}."
            ) from None
        return content

    def _check_reads_as(self, content: bytes, wanted: Table) -> None:
        """Check that the edited file reads back as `wanted`.

        One change can alter what other cells mean: the first label in a wholly unknown row makes the others
        absent.
        """
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, self.truth.name)).write_bytes(content)
            found = _values_like(wanted, read_labels(copy, self.reading))
        for name, read, expected in zip(wanted.labels, found.T, wanted.values.T, strict=True):
            if not np.array_equal(read, expected, equal_nan=True):
                raise InputError(f"They would change other entries of {name!r}.")


def _values_like(reference: Table, other: Table) -> NDArray[np.floating]:
    """Return the values of `other` in the order of the reference table's rows and labels."""
    row_of = {key: row for row, key in enumerate(other.with_ids().ids or [])}
    if row_of.keys() != set(reference.ids or []):
        raise InputError("Its ids would be read otherwise.")
    rows = other.values[[row_of[key] for key in reference.ids or []]]
    # A list cannot name a label that is no longer present in any row.
    values = np.where(np.isnan(reference.values), np.nan, 0)
    for label, column in enumerate(label_positions(other, reference.labels)):
        if column is not None:
            values[:, label] = rows[:, column]
    return values
