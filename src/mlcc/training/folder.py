"""A run's folder: its files, who may write to it, and whether it may be resumed."""

import csv
import io
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors.torch import save

from mlcc.errors import InputError, check_format_version
from mlcc.files import PARTIAL_SUFFIX, atomic_path, holds_files, write_text
from mlcc.training.settings import RUNTIME_SETTINGS

FORMAT_VERSION = 1
_LOCK = ".lock"


class BusyError(InputError):
    """Another process is writing the folder."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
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
    """The config is written first and the weights last, so the weights' presence marks a finished run."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config = self.path / "config.json"
        self.weights = self.path / "model.safetensors"
        self.calibrator = self.path / "calibrator.json"
        self.history = self.path / "history.csv"
        self.held_out_scores = self.path / "held_out_scores.csv"
        self.held_out_labels = self.path / "held_out_labels.csv"
        self.out_of_fold_scores = self.path / "out_of_fold_scores.csv"
        self.report = self.path / "report.html"
        self.checkpoint = self.path / "checkpoint.pt"
        self.teacher = self.path / "teacher"
        self.logs = self.path / "logs"

    @property
    def finished(self) -> bool:
        return self.weights.exists()

    def check_writable(self, *, resume: bool, overwrite: bool) -> None:
        if resume and overwrite:
            raise InputError("--resume and --overwrite exclude each other.")
        if self.config.exists():
            self.read_config()
            if self.finished and not (resume or overwrite):
                raise InputError(
                    f"{self.path} holds a finished run. Choose another --out, or add --overwrite."
                )
            if not (resume or overwrite):
                raise InputError(
                    f"{self.path} holds an unfinished run. Add --resume to finish it, or --overwrite."
                )
        elif holds_files(self.path):
            raise InputError(
                f"{self.path} holds files and is not a run. Choose a new or empty folder as --out."
            )

    def start(self, config: dict[str, Any], *, resume: bool, overwrite: bool) -> None:
        """Call with the lock held."""
        self.check_writable(resume=resume, overwrite=overwrite)
        if resume and self.config.exists():
            self._check_same(json.loads(json.dumps(config)))
        else:
            self._clear()
            write_text(self.config, json.dumps(config, indent=2, ensure_ascii=False) + "\n")
        for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()

    def read_config(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run: it has no {self.config.name}.")
        try:
            config = json.loads(self.config.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.config} is damaged: {error}") from error
        version = config.get("format_version") if isinstance(config, dict) else None
        check_format_version(self.config, version, FORMAT_VERSION)
        return config

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        content = io.BytesIO()  # torch's own writer hides a full disk behind an internal error
        torch.save(state, content)
        with atomic_path(self.checkpoint) as partial:
            partial.write_bytes(content.getbuffer())

    def load_checkpoint(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            return torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except Exception as error:  # the unpickler raises many unrelated types
            raise InputError(f"{self.checkpoint} is damaged. Delete it to resume from the start.") from error

    def write_history(self, rows: list[dict[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.history, text.getvalue())

    def finish(self, state: dict[str, torch.Tensor]) -> None:
        with atomic_path(self.weights) as partial:
            partial.write_bytes(save({key: value.cpu().contiguous() for key, value in state.items()}))
        self.checkpoint.unlink(missing_ok=True)

    def _clear(self) -> None:
        """Remove what a run writes and nothing else; the weights first, so that it never looks finished."""
        scores = (self.held_out_scores, self.held_out_labels, self.out_of_fold_scores)
        for file in (self.weights, self.checkpoint, self.calibrator, self.history, self.report, *scores):
            file.unlink(missing_ok=True)
        for folder in (self.teacher, self.logs):
            if folder.exists():
                shutil.rmtree(folder)

    def _check_same(self, config: dict[str, Any]) -> None:
        before, now = _comparable(self.read_config()), _comparable(config)
        differences = [
            f"{key} was {before[key]!r} and is now {now.get(key)!r}"
            if key.startswith("setting") or key.endswith("rows")
            else f"the {key} changed"
            for key in before
            if before[key] != now.get(key)
        ]
        if differences:
            raise InputError(
                f"{self.path} cannot be resumed, as {'; '.join(differences)}. "
                "Give the same data and settings, or choose another --out."
            )


def _comparable(config: dict[str, Any]) -> dict[str, Any]:
    settings = {f"setting {k}": v for k, v in config["settings"].items() if k not in RUNTIME_SETTINGS}
    return (
        settings
        | {"label names": config["labels"]}
        | {k.replace("_", " "): v for k, v in config["inputs"].items()}
    )
