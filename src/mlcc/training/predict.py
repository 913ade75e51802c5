"""Scoring files as a stream, so that memory does not grow with the rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlcc.data import Table, align, select_labels
from mlcc.errors import InputError
from mlcc.files import atomic_path
from mlcc.training.devices import Devices
from mlcc.training.predictor import Predictor

_LABELS_DRAWN = 4


@dataclass
class Prediction:
    predictor: Predictor
    ids: list[str]
    paths: list[Path]
    raw: bool = False
    decisions: bool = False
    known: Table | None = None
    attention: Path | None = None  # a folder for pictures
    failures: list[str] = field(default_factory=list)  # filled by `tables`

    def __post_init__(self) -> None:
        self.predictor.check_request(raw=self.raw, decisions=self.decisions, known=self.known is not None)
        if self.attention and not self.predictor.task.model.head.has_label_features:
            raise InputError(f"{self.predictor.path} has no attention to draw: only ssgrl and attention do.")

    def tables(self, devices: Devices) -> Iterator[Table]:
        """The readable images' scores, a batch at a time and in order."""
        known, any_scored = self._known_values(), False
        for scored in self.predictor.score(self.paths, known, devices, attention=self.attention is not None):
            self.failures += scored.failures
            if scored.rows:
                any_scored = True
                values = self.predictor.answers(scored, known, raw=self.raw, decisions=self.decisions)
                if self.attention and scored.attention is not None and devices.is_main:
                    shown = self.predictor.answers(scored, known, raw=self.raw, decisions=False)
                    for picture in zip(scored.rows, shown, scored.attention, strict=True):
                        self._draw(self.attention, *picture)
                yield Table([self.ids[row] for row in scored.rows], self.predictor.labels, values)
        if not any_scored:
            example = f" {self.failures[0]}" if self.failures else ""
            raise InputError(
                f"None of the {len(self.paths):,} images can be read.{example} Is --images right?"
            )

    def _known_values(self) -> np.ndarray | None:
        """Labels that the table leaves out are unknown."""
        if self.known is None:
            return None
        labels = self.predictor.labels
        given = self.known.labels
        columns = select_labels(
            Table(None, labels, np.arange(len(labels), dtype=float)[None], source=str(self.predictor.path)),
            given,
        )
        values = np.full((len(self.ids), len(labels)), np.nan, np.float32)
        wanted = Table(self.ids, given, np.zeros((len(self.ids), len(given))), source="the images to score")
        values[:, columns.values[0].astype(int)] = align(wanted, self.known).values
        return values

    def _draw(self, folder: Path, row: int, values: np.ndarray, maps: np.ndarray) -> None:
        from mlcc.training import pictures

        panels = [
            pictures.Panel(
                self.paths[row], maps[label], f"{self.predictor.labels[label]} {values[label]:.2f}"
            )
            for label in np.argsort(-values, kind="stable")[:_LABELS_DRAWN]
        ]
        name = re.sub(r"[^\w.-]", "_", self.paths[row].stem)[:100]
        with atomic_path(folder / f"{row + 1}-{name}.png", durable=False) as partial:
            pictures.attention(panels).savefig(partial, format="png")
