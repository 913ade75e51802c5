"""One cell of a grid on disk: its run, and its scores on the test set."""

import json
import traceback
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.benchmark.datasets import Split
from mlcc.benchmark.grid import Cell, Grid
from mlcc.console import note, silenced
from mlcc.data import write_table
from mlcc.data.pairs import read_scored
from mlcc.data.reading import read_labels, read_scores
from mlcc.data.scored import ScoredLabels
from mlcc.errors import InputError, check_format_version, is_out_of_memory, out_of_memory_message
from mlcc.files import write_text
from mlcc.metrics.evaluation import Evaluation
from mlcc.migrations.runs import migrated_recipe, settings_in_folder
from mlcc.posthoc import Calibrator
from mlcc.report.training import calibrator_warning
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder, locked
from mlcc.training.job import Job
from mlcc.training.pipeline import train_run
from mlcc.training.predictor import Predictor, probabilities
from mlcc.training.settings import RUNTIME_SETTINGS

FORMAT_VERSION = 3
RECORDED_METRICS = (
    *("map", "map_voc", "auroc", "ace", "ece", "ece_floor", "mce", "classwise_ece", "ece_ml"),
    *("log_loss", "brier", "micro_f1", "macro_f1"),
)
_LOCK = ".cell.lock"


class StoredCell:
    """One combination of data set, model, method and seed, with its folder.

    That folder is its run, or with tuning holds a run for each candidate.
    """

    def __init__(
        self, cell: Cell, grid: Grid, split: Split, out: Path, version: int = FORMAT_VERSION
    ) -> None:
        """`version` is that of the folder `out`."""
        self.cell, self.split, self.out, self._version = cell, split, out, version
        self.folder = out / "runs" / str(cell)
        self._record = self.folder / "cell.json"
        self._scores = self.folder / "test_scores.parquet"
        self._started_recipe = self.folder / ".begun.json"  # what an unfinished cell is being made from
        self.untuned, self.candidates = grid.given(cell), grid.candidates(cell)
        teacher = grid.teacher_of(cell)
        self.teacher = StoredCell(teacher, grid, split, out, version) if teacher else None

    @property
    def settings(self) -> list[dict[str, Any]]:
        """What each candidate is trained with."""
        return [settings_in_folder(given, self._version) for given in self.candidates]

    @cached_property
    def _recipe(self) -> dict[str, Any]:
        """Everything that the cell's result depends on.

        It is stored, to tell whether the grid has changed.
        """
        return {
            "candidates": self.candidates,
            "teacher": self.teacher and self.teacher._recipe,
            "train": self.split.train.fingerprint(),
            "test": self.split.test.fingerprint(),
        }

    def _read_record(self) -> dict[str, Any]:
        record = json.loads(self._record.read_bytes())
        check_format_version(self._record, record.get("format_version"), FORMAT_VERSION)
        return record

    @property
    def done(self) -> bool:
        return self._record.exists() and self._scores.exists() and not self.changes()

    def changes(self) -> list[str]:
        """List the ways in which the grid now differs from the one that the cell was finished with."""
        return self._differences(self._read_record()["made_from"]) if self._record.exists() else []

    def _differences(self, made_from: dict[str, Any]) -> list[str]:
        before, now = (
            _comparable_parts(each, self._version) for each in (migrated_recipe(made_from), self._recipe)
        )
        return sorted(key for key in before | now if before.get(key) != now.get(key))

    @property
    def run(self) -> Path:
        return self.folder / self._read_record()["run"]

    def make(self, devices: Devices, *, overwrite: bool, heading: str) -> None:
        """Note the heading, then train and score the cell, unless it is done.

        Raise `BusyError` if another command is at it.
        """
        # The cell needs a lock of its own. The run's ends with the training, and whoever took that next would
        # clear away the half-written test scores.
        with locked(self.folder, _LOCK):
            if self.done:
                return
            note(heading)
            resumable = self._started_recipe.exists() and not self._differences(
                json.loads(self._started_recipe.read_bytes())
            )
            if overwrite and not resumable:
                self._set_aside()
            if not any(self.folder.rglob("config.json")):
                write_text(self._started_recipe, json.dumps(self._recipe))
            self._train_and_score(devices)
            self._started_recipe.unlink(missing_ok=True)

    def _set_aside(self) -> None:
        """Moves what the folder holds to `replaced`, since it may be days of training, or the user's own."""
        entries = [
            entry for entry in self.folder.iterdir() if entry.name not in (_LOCK, self._started_recipe.name)
        ]
        if not entries:
            return
        places = (self.out / "replaced" / f"{self.cell}.{number}" for number in count(1))
        place = next(each for each in places if not each.exists())
        place.mkdir(parents=True)
        # The record goes last, so that a cell that is half moved still counts as outdated.
        for entry in sorted(entries, key=lambda entry: entry == self._record):
            entry.rename(place / entry.name)
        note(f"The earlier run is now in {place}.")

    def _train_and_score(self, devices: Devices) -> None:
        """Train what is missing, choose on the held-out rows, and only then look at the test set."""
        n_candidates = len(self.candidates)
        names = ["."] if n_candidates == 1 else [f"candidate-{i}" for i in range(n_candidates)]
        teacher = self.teacher.run if self.teacher else None
        test = self.split.test
        jobs = {
            name: Job(
                self.split.train, self.folder / name, given, teacher=teacher, resume=True, gives_advice=False
            )
            for name, given in zip(names, self.settings, strict=True)
        }
        # One at a time, so that only the best so far stays in memory.
        runs = ((name, train_run(job, devices)) for name, job in jobs.items())
        chosen, trained = min(runs, key=lambda run: _held_out_log_loss(RunFolder(self.folder / run[0])))
        if trained is None:
            predictor = Predictor(self.folder / chosen, device=devices.device)
            task, loader = predictor.task, predictor.loader(test, devices)
        else:
            task, loader = trained
            loader.prepare(test)
        logits = loader.apply(lambda batch: task.logits(batch.inputs), test, "Scoring the test set")
        write_table(self._scores, test.table_of(probabilities(logits)))
        record = {"format_version": FORMAT_VERSION, "run": chosen, "made_from": self._recipe}
        write_text(self._record, json.dumps(record, indent=1) + "\n")

    def scores(self, *, calibrated: bool = False) -> np.ndarray:
        raw = read_scores(self._scores)
        return (
            Calibrator.load(RunFolder(self.run).calibrator).predict_proba(raw) if calibrated else raw.values
        )

    @property
    def calibrator_warning(self) -> str | None:
        with silenced():
            return calibrator_warning(read_labels(RunFolder(self.run).held_out_labels).values)

    def evaluation(self, *, calibrated: bool = False) -> Evaluation:
        test, scores = self.split.test, self.scores(calibrated=calibrated)
        return Evaluation(ScoredLabels.from_arrays(test.y, scores, test.labels, groups=test.groups))

    def metric(self, name: str, calibrated: bool) -> float:
        return self._metrics[calibrated][name]

    @cached_property
    def _metrics(self) -> dict[bool, dict[str, float]]:
        results = {calibrated: self.evaluation(calibrated=calibrated) for calibrated in (False, True)}
        return {
            calibrated: {name: getattr(result, name) for name in RECORDED_METRICS}
            for calibrated, result in results.items()
        }


def cause_of(error: Exception) -> str:
    """Why a cell failed."""
    if is_out_of_memory(error):
        return out_of_memory_message(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-1:]  # a bug may lie in a user's own loss or head
    return repr(error) + "".join(f" in {Path(frame.filename).name}, line {frame.lineno}" for frame in frames)


def _comparable_parts(made_from: dict[str, Any], version: int) -> dict[str, Any]:
    candidates = [settings_in_folder(given, version) for given in made_from["candidates"]]
    keys = [key for key in candidates[0] if key not in RUNTIME_SETTINGS]
    settings = {key: [given.get(key) for given in candidates] for key in keys}
    return settings | {
        "the teacher": made_from["teacher"] and _comparable_parts(made_from["teacher"], version),
        "the data": [made_from["train"], made_from["test"]],
    }


def _held_out_log_loss(folder: RunFolder) -> float:
    with silenced():
        return Evaluation(read_scored(folder.held_out_scores, folder.held_out_labels)).log_loss
