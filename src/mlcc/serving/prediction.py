"""A model's results as a stream of tables, so that memory does not grow with the rows."""

from collections.abc import Iterator

import numpy as np

from mlcc.console import note
from mlcc.data import Table
from mlcc.data.ids import match_ids
from mlcc.data.matching import select_labels
from mlcc.errors import InputError, listed
from mlcc.serving.inputs import Unlabelled
from mlcc.serving.scorer import NOUNS, Request, Scorer


class Prediction:
    """Yields the readable inputs' results, a batch at a time and in order."""

    def __init__(self, model: Scorer, inputs: Unlabelled, request: Request) -> None:
        self._labels, self._inputs = model.labels, inputs
        self._answers = model.answer(inputs.sources, request)
        self.failures: list[str] = []  # filled as the batches are scored
        if request.decisions:
            note_undecided(model)

    def __iter__(self) -> Iterator[Table]:
        for rows, probabilities, decisions, failures in self._answers:
            self.failures += failures
            if rows:
                ids = [self._inputs.ids[row] for row in rows]
                values = probabilities if decisions is None else decisions
                yield Table(ids, self._labels, values, id_column=self._inputs.id_column)
        if len(self.failures) == len(self._inputs.ids):
            example = f" {self.failures[0]}" if self.failures else ""
            raise InputError(
                f"None of the {len(self.failures):,} images can be read.{example} Is --images right?"
            )


def note_undecided(model: Scorer) -> None:
    if model.undecided:
        note(f"There are no decisions for {listed(model.undecided)}: the calibrator has no threshold there.")


def known_values(model: Scorer, ids: list[str], known: Table) -> np.ndarray:
    """The table's labels for these ids. Labels and rows that it leaves out are unknown."""
    labels, noun = model.labels, NOUNS[model.inputs]
    positions = Table(None, labels, np.arange(len(labels), dtype=float)[None], source=str(model.path))
    columns = select_labels(positions, known.labels).values[0].astype(int)
    matches = match_ids(ids, known.with_ids().ids or [], f"the {noun}s to score", known.source)
    found = {row: match for row, match in enumerate(matches) if match is not None}
    if not found:
        raise InputError(f"{known.source} has a row for none of the {noun}s, such as {ids[0]!r}.")
    note(f"{known.source} has known labels for {len(found):,} of the {len(ids):,} {noun}s.")
    values = np.full((len(ids), len(labels)), np.nan, np.float32)
    values[np.ix_(list(found), columns)] = known.values[list(found.values())]
    return values
