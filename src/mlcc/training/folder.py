"""A run's folder: its files, who may write to it, and how it is resumed or replaced."""

import csv
import hashlib
import io
import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from safetensors.torch import save

from mlcc.console import note
from mlcc.data.parsing import parsing
from mlcc.data.training_rows import write_trained_ids
from mlcc.errors import InputError, check_format_version, is_out_of_memory
from mlcc.files import PARTIAL_SUFFIX, RUN_FILES, atomic_path, check_output_folder, write_text
from mlcc.migrations.runs import migrated_config
from mlcc.training.settings import RUNTIME_SETTINGS

FORMAT_VERSION = 3
CHECKSUM_KEY = "weights_sha256"
TRACKED_PROJECT = "mlcc"
_LOCK = ".lock"
_REPLACEMENT = ".replacement"


class BusyError(InputError):
    """Another process is writing the folder."""


@contextmanager
def locked(folder: Path, name: str = _LOCK) -> Iterator[None]:
    """Hold the folder's lock, or raise `BusyError`.

    The system releases it when its process ends, however that happens.
    """
    folder.resolve().mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / name)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(
            f"Another command is writing {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


class RunFolder:
    """The config is written first and the weights last, so the weights' presence marks a finished run.

    A run that replaces a finished one is trained in a hidden folder inside it, and moves up once finished.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config = self.path / "config.json"
        self.weights = self.path / "model.safetensors"
        self.calibrator = self.path / "calibrator.json"
        self.history = self.path / "history.csv"
        self.held_out_scores = self.path / "held_out_scores.csv"
        self.held_out_labels = self.path / "held_out_labels.csv"
        self.out_of_fold_scores = self.path / "out_of_fold_scores.csv"
        self.unlabelled_scores = self.path / "unlabelled_scores.csv"
        self.trained_on = self.path / "trained_on.npy"
        self.report = self.path / "report.html"
        self.checkpoint = self.path / "checkpoint.pt"
        self.teacher = self.path / "teacher"
        self.logs = self.path / "logs"

    @property
    def destination(self) -> Path:
        """Where the run is once it has finished."""
        return self.path.parent if self.path.name == _REPLACEMENT else self.path

    @property
    def name(self) -> str:
        return self.destination.resolve().name

    @property
    def finished(self) -> bool:
        return self.weights.exists()

    @property
    def replacement(self) -> "RunFolder":
        return RunFolder(self.path / _REPLACEMENT)

    @property
    def current(self) -> "RunFolder":
        """Where to read the run. A finished replacement counts, even if a kill came before it moved up."""
        return self.replacement if self.replacement.finished else self

    def to_resume(self, *, overwrite: bool) -> "RunFolder | None":
        """The run that --resume would carry on with."""
        if self.replacement.config.exists():
            return self.replacement
        return self if self.config.exists() and not (overwrite and self.finished) else None

    def check_writable(self, *, resume: bool, overwrite: bool) -> None:
        run = self.current
        check_output_folder(self.path, "run", run.config.exists)
        if not run.config.exists():
            return
        run.read_config()
        if resume or overwrite:
            return
        if run is self and self.replacement.config.exists():
            raise InputError(
                f"{self.path} holds a finished run, and an unfinished one that is to replace it. "
                "Add --resume to finish that, or --overwrite to start it afresh."
            )
        if run.finished:
            raise InputError(f"{self.path} holds a finished run. Choose another --out, or add --overwrite.")
        raise InputError(f"{self.path} holds an unfinished run. Add --resume to finish it, or --overwrite.")

    def start(self, config: dict[str, Any], *, resume: bool, overwrite: bool) -> "RunFolder":
        """The folder to train in: this one, or its replacement. Call with the lock held."""
        self.check_writable(resume=resume, overwrite=overwrite)
        config = json.loads(json.dumps(config))
        moved_up = self.move_replacement_up()
        begun = [run for run in (self.replacement, self) if run.config.exists()] if resume else []
        for run in begun:
            if not run._differences(config) and (moved_up or not (overwrite and run.finished)):
                for leftover in run.path.glob(f".*{PARTIAL_SUFFIX}"):
                    leftover.unlink()
                return run
        if begun and not overwrite:
            raise InputError(
                f"{self.path} cannot be resumed, as {'; '.join(begun[0]._differences(config))}. "
                "Give the same data and settings, choose another --out, or add --overwrite to start afresh."
            )
        if self.replacement.path.exists():
            shutil.rmtree(self.replacement.path)
        run = self.replacement if self.finished else self
        if self.finished:
            note(f"The run in {self.path} stays as it is until the new one is finished.")
        run._clear()
        run._write_config(config)
        return run

    def move_replacement_up(self) -> bool:
        """Move a finished replacement into this folder, and return whether there was one.

        The replacement stays whole until its weights move, so an interrupted move can be repeated.
        """
        new = self.replacement
        if not new.finished:
            return False
        destinations = {
            file: self.path / file.relative_to(new.path) for file in new.path.rglob("*") if file.is_file()
        }
        for file, destination in destinations.items():
            if destination.exists():
                shutil.copymode(destination, file)
        self._clear()
        del destinations[new.weights]
        for file, destination in destinations.items():
            with atomic_path(destination) as partial:
                shutil.copyfile(file, partial)
            shutil.copymode(file, destination)
        new.weights.replace(self.weights)
        new.config.unlink()  # first, so that what is left never looks like a run to resume
        shutil.rmtree(new.path)
        return True

    def read_config(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run: it has no {self.config.name}.")
        try:
            config = json.loads(self.config.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.config} is damaged: {error}") from error
        version = config.get("format_version") if isinstance(config, dict) else None
        check_format_version(self.config, version, FORMAT_VERSION)
        try:
            return migrated_config(config)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{self.config} is damaged: {error!r}") from error

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        content = io.BytesIO()  # torch's own writer hides a full disk behind an internal error
        torch.save(state, content)
        with atomic_path(self.checkpoint) as partial:
            partial.write_bytes(content.getbuffer())

    def load_checkpoint(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            with zipfile.ZipFile(self.checkpoint) as archive:  # torch writes checksums but never checks them
                if part := archive.testzip():
                    raise zipfile.BadZipFile(part)
            return torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except Exception as error:  # the unpickler raises many unrelated types
            if is_out_of_memory(error):
                raise
            raise InputError(f"{self.checkpoint} is damaged. Delete it to resume from the start.") from error

    def write_history(self, rows: list[dict[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.history, text.getvalue())

    def write_trained_on(self, digests: list[str], ids: list[str]) -> None:
        write_trained_ids(self.path, ids)
        with atomic_path(self.trained_on) as partial, partial.open("wb") as stream:
            np.save(stream, np.unique(_digest_prefixes(digests)))

    def was_trained_on(self, digests: list[str]) -> np.ndarray:
        """Return, for each digest, whether the run learned from that input."""
        with parsing(self.trained_on, "a numpy file"):
            return np.isin(_digest_prefixes(digests), np.load(self.trained_on))

    def finish(self, state: dict[str, torch.Tensor]) -> None:
        """Write the weights, which marks the run as finished."""
        content = save({key: value.cpu().contiguous() for key, value in state.items()})
        self._write_config(self.read_config() | {CHECKSUM_KEY: hashlib.sha256(content).hexdigest()})
        with atomic_path(self.weights) as partial:
            partial.write_bytes(content)
        self.checkpoint.unlink(missing_ok=True)

    def _write_config(self, config: dict[str, Any]) -> None:
        write_text(self.config, json.dumps(config, indent=2, ensure_ascii=False) + "\n")

    def _clear(self) -> None:
        """Remove what a run writes, and nothing that the user has put beside it."""
        teacher = RunFolder(self.teacher)
        if self.teacher.is_symlink():
            self.teacher.unlink()
        elif teacher.config.exists():
            (teacher.path / _LOCK).unlink(missing_ok=True)
            teacher._clear()
        shutil.rmtree(self.logs / TRACKED_PROJECT, ignore_errors=True)
        for folder in (self.teacher, self.logs):
            with suppress(OSError):  # it is not there, or not empty
                folder.rmdir()
        for file in [*(self.path / name for name in RUN_FILES), *self.path.glob(f".*{PARTIAL_SUFFIX}")]:
            file.unlink(missing_ok=True)

    def _differences(self, config: dict[str, Any]) -> list[str]:
        """Describe each way in which `config` differs from that of the stored run."""
        before, now = _resume_keys(self.read_config()), _resume_keys(config)
        return [
            f"{key} was {before[key]!r} and is now {now.get(key)!r}"
            if key.startswith("setting") or key.endswith("rows")
            else f"the {key} changed"
            for key in before
            if before[key] != now.get(key)
        ]


def _digest_prefixes(digests: list[str]) -> np.ndarray:
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def _resume_keys(config: dict[str, Any]) -> dict[str, Any]:
    """Return what must be unchanged for a run to resume, keyed by the words that messages use."""
    settings = {f"setting {k}": v for k, v in config["settings"].items() if k not in RUNTIME_SETTINGS}
    return (
        settings
        | {"label names": config["labels"]}
        | {k.replace("_", " "): v for k, v in config["inputs"].items()}
    )
