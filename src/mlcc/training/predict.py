"""Scoring files as a stream, so that memory does not grow with the rows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcc.console import note
from mlcc.data import Table
from mlcc.data.embeddings import read_embeddings, vectors_of
from mlcc.data.ids import match_ids
from mlcc.data.images.locate import list_images
from mlcc.data.matching import select_labels
from mlcc.data.options import ReadOptions
from mlcc.data.outputs import check_nothing_lost
from mlcc.data.reading import read_without_labels
from mlcc.data.table import ROW_NUMBERS
from mlcc.data.texts import read_texts
from mlcc.errors import InputError
from mlcc.files import check_output_folder
from mlcc.training.devices import Devices
from mlcc.training.inputs import InputSource
from mlcc.training.predictor import Predictor
from mlcc.training.settings import NOUNS

_LABELS_DRAWN = 4


class Unlabelled(NamedTuple):
    ids: list[str]
    sources: list[Any]
    id_column: str = "id"


def find_inputs(run: Predictor, inputs: list[Path], source: InputSource, options: ReadOptions) -> Unlabelled:
    source = source.for_run(run)
    if run.settings.inputs == "images":
        return _find_images(inputs, source.images, options)
    found = [_texts_or_vectors(run, path, source, options) for path in inputs]
    if len(found) == 1:
        return found[0]
    ids = [key for each in found for key in each.ids]
    if len(set(ids)) < len(ids):
        ids = [
            f"{path.as_posix()}:{key}" for path, each in zip(inputs, found, strict=True) for key in each.ids
        ]
    return Unlabelled(ids, [item for each in found for item in each.sources])


def _find_images(inputs: list[Path], folder: str | Path | None, options: ReadOptions) -> Unlabelled:
    """Where one id would stand for two files, their paths become their ids."""
    found = [pair for each in inputs for pair in zip(*list_images(each, folder, options), strict=True)]
    files_of_id = Counter(key for key, _ in set(found))
    ids = [path.as_posix() if files_of_id[key] > 1 else key for key, path in found]
    return Unlabelled(ids, [path for _, path in found])


def _texts_or_vectors(run: Predictor, path: Path, source: InputSource, options: ReadOptions) -> Unlabelled:
    found: Any
    if source.text is not None:
        rows, found = read_texts(path, source.text, options)
    elif source.embeddings is None:
        rows = read_embeddings(path, options, run.labels, run.dimensions)
        found = rows.values
    else:
        rows = read_without_labels(path, options)
        found = vectors_of(rows, read_embeddings(source.embeddings, options, run.labels, run.dimensions))
    if not len(rows):
        raise InputError(f"{path} has no rows to score.")
    rows = rows.with_ids()
    by_id: dict[str, Any] = {}  # a table may have a row for each id and label
    for key, item in zip(rows.ids or [], found, strict=True):
        if (first := by_id.setdefault(key, item)) is not item and not np.array_equal(first, item):
            raise InputError(f"{path} has different rows under the id {key!r}. Choose the ids with --id.")
    header = ROW_NUMBERS if rows.id_column == ROW_NUMBERS else "id"
    return Unlabelled(list(by_id), list(by_id.values()), header)


@dataclass
class Prediction:
    predictor: Predictor
    ids: list[str]
    sources: list[Any]
    raw: bool = False
    decisions: bool = False
    known: Table | None = None
    attention: Path | None = None  # a folder for pictures
    id_column: str = "id"
    overwrite: bool = False  # whether the pictures may replace other files
    failures: list[str] = field(default_factory=list)  # filled by `tables`

    def __post_init__(self) -> None:
        self.predictor.check_request(raw=self.raw, decisions=self.decisions, known=self.known is not None)
        if self.attention and (kind := self.predictor.settings.inputs) != "images":
            raise InputError(f"--attention draws on images, and {self.predictor.path} was trained on {kind}.")
        if self.attention and not self.predictor.task.model.head.has_attention:
            raise InputError(f"{self.predictor.path} has no attention to draw, as ssgrl and attention have.")
        if self.attention:
            check_output_folder(self.attention, "folder of pictures", lambda: True)
            for row in range(len(self.sources)):
                picture = self._picture(self.attention, row)
                check_nothing_lost(picture, "picture", overwrite=self.overwrite)

    def tables(self, devices: Devices) -> Iterator[Table]:
        """The readable inputs' scores, a batch at a time and in order."""
        if self.decisions:
            self.predictor.note_missing_thresholds()
        known, any_scored = self._known_values(), False
        for scored in self.predictor.score(
            self.sources, known, devices, attention=self.attention is not None
        ):
            self.failures += scored.failures
            if scored.rows:
                any_scored = True
                values = self.predictor.answers(scored, known, raw=self.raw, decisions=self.decisions)
                if self.attention and scored.attention is not None and devices.is_main:
                    shown = self.predictor.answers(scored, known, raw=self.raw, decisions=False)
                    for picture in zip(scored.rows, shown, scored.attention, strict=True):
                        self._draw(self.attention, *picture)
                yield Table(
                    [self.ids[row] for row in scored.rows],
                    self.predictor.labels,
                    values,
                    id_column=self.id_column,
                )
        if not any_scored:
            example = f" {self.failures[0]}" if self.failures else ""
            raise InputError(
                f"None of the {len(self.sources):,} images can be read.{example} Is --images right?"
            )

    def _known_values(self) -> np.ndarray | None:
        """Labels and rows that the table leaves out are unknown."""
        if self.known is None:
            return None
        labels, noun = self.predictor.labels, NOUNS[self.predictor.settings.inputs]
        given = self.known.labels
        columns = select_labels(
            Table(None, labels, np.arange(len(labels), dtype=float)[None], source=str(self.predictor.path)),
            given,
        )
        values = np.full((len(self.ids), len(labels)), np.nan, np.float32)
        matches = match_ids(
            self.ids, self.known.with_ids().ids or [], f"the {noun}s to score", self.known.source
        )
        found = {row: match for row, match in enumerate(matches) if match is not None}
        if not found:
            raise InputError(
                f"{self.known.source} has a row for none of the {noun}s, such as {self.ids[0]!r}."
            )
        note(f"{self.known.source} has known labels for {len(found):,} of the {len(self.ids):,} {noun}s.")
        values[np.ix_(list(found), columns.values[0].astype(int))] = self.known.values[list(found.values())]
        return values

    def _draw(self, folder: Path, row: int, values: np.ndarray, maps: np.ndarray) -> None:
        from mlcc.training import pictures

        panels = [
            pictures.Panel(
                self.sources[row], maps[label], f"{self.predictor.labels[label]} {values[label]:.2f}"
            )
            for label in np.argsort(-values, kind="stable")[:_LABELS_DRAWN]
        ]
        pictures.save_png(pictures.attention(panels), self._picture(folder, row))

    def _picture(self, folder: Path, row: int) -> Path:
        name = re.sub(r"[^\w.-]", "_", self.sources[row].stem)[:100]
        return folder / f"{row + 1}-{name}.png"
