"""What a run costs on this device, measured by making it in miniature and timing some further steps."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mlcc.benchmark.datasets import Split
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.job import Job
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Loader
from mlcc.training.loop import Trainer
from mlcc.training.pipeline import Trained, train_run
from mlcc.training.settings import resolve

_MIN_ROWS = 8
_MIN_STEPS, _MAX_STEPS, _MIN_SECONDS = 3, 200, 1.0
_BYTES_PER_TEST_SCORE, _BYTES_PER_HELD_OUT_SCORE = 8, 24  # in Parquet; in CSV, with its label


@dataclass(frozen=True)
class Cost:
    """The time and space that one run takes at full size, once its features are in the cache."""

    seconds: float
    step_seconds: float
    row_seconds: float  # the time to score one row
    kept_bytes: int
    checkpoint_bytes: int
    gpu_bytes: int | None


class Trials:
    def __init__(self, devices: Devices) -> None:
        self.devices = devices
        self.extraction_seconds, self.cache_bytes = 0.0, 0
        self._counted: dict[Path, set[str]] = {}  # by cache, the digests that are in the totals already
        self._warmed_up: set[tuple[str, Any]] = set()

    def measure(
        self, given: dict[str, Any], split: Split, folder: Path, teacher: tuple[Path, Cost] | None
    ) -> Cost:
        """Train a miniature run, time its parts, and scale them up to the full data.

        The run stays in `folder`, where it can teach. `teacher` is such a folder, with its cost.
        """
        asked, device = resolve(given), self.devices.device
        train, held = _samples(split.train, max(asked.batch_size, _MIN_ROWS))
        brief = given | {"epochs": 1, "out_of_fold": False, "trackers": []}
        job = Job(train, folder, brief, val=held, teacher=teacher and teacher[0], overwrite=True)
        if (loaded := (split.train.digests[0], asked.backbone)) not in self._warmed_up:
            self._miniature(job)  # only the first run pays for imports, downloads and the engine
            self._warmed_up.add(loaded)
        if device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(device)
        start = time.perf_counter()
        task, loader = self._miniature(job)
        miniature_seconds = time.perf_counter() - start
        held_rows = 0 if asked.out_of_fold else round(asked.holdout * len(split.train))
        rows, test_rows = max(len(split.train) - held_rows, 1), len(split.test)
        full_settings = asked.fitted_to(task.model.backbone, split.train.y[:rows], engine="torch")
        if full_settings.hidden != loader.settings.hidden:  # the full data gets a larger head than the sample
            del task, loader
            return self.measure(given | {"hidden": full_settings.hidden}, split, folder, teacher)
        kept_bytes = sum(file.stat().st_size for file in folder.iterdir() if file.is_file())

        scoring_seconds = _timed(lambda: loader.apply(lambda batch: task.logits(batch.inputs), held, ""))
        row_seconds = scoring_seconds / len(held)
        check_seconds = _timed(lambda: loader.prepare(held)) / len(held)
        for part in (task.model, task.loss):
            part.requires_grad_(True)
        trainer, run = Trainer(task.train(), loader), RunFolder(folder)
        step_seconds = _step_seconds(trainer, train)
        save_seconds = _timed(lambda: run.save_checkpoint(trainer.state_dict()))
        checkpoint_bytes = run.checkpoint.stat().st_size
        run.checkpoint.unlink()
        self._count_extraction(loader, split)

        fits = 5 if asked.out_of_fold else 1  # five folds on 4/5 of the rows cost four fits, plus the last
        seconds = max(miniature_seconds - step_seconds - save_seconds - row_seconds * len(held), 0)
        seconds += (full_settings.epochs or 0) * (
            fits * loader.steps_per_epoch(rows) * step_seconds + held_rows * row_seconds + save_seconds
        )
        seconds += test_rows * row_seconds + (len(split.train) + test_rows) * check_seconds
        if task.model.head_start is not None:  # trying the names
            seconds += fits * rows * row_seconds
        if teacher and not asked.augment:  # else the teacher is part of each step
            seconds += fits * rows * (teacher[1].row_seconds + check_seconds)
        bytes_per_label = _BYTES_PER_TEST_SCORE * test_rows + _BYTES_PER_HELD_OUT_SCORE * (held_rows or rows)
        gpu_bytes = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else None
        return Cost(
            seconds,
            step_seconds,
            row_seconds,
            kept_bytes + bytes_per_label * len(train.labels),
            checkpoint_bytes,
            gpu_bytes,
        )

    def _miniature(self, job: Job) -> Trained:
        trained = train_run(job, self.devices)
        assert trained is not None
        return trained

    def _count_extraction(self, loader: Loader, split: Split) -> None:
        """Add the time and space for the features that are missing, once for all the runs that share them."""
        if (cache := loader.cache) is None:
            return
        counted = self._counted.setdefault(cache.folder, set())
        sources = {
            key: source for rows in split for key, source in zip(rows.digests, rows.sources, strict=True)
        }
        missing = cache.missing(key for key in sources if key not in counted)
        counted.update(sources)
        if not missing:
            return
        # Texts are batched by length, so only those of one length fill their batches as all of them will.
        lengths = loader.encoder.lengths([sources[key] for key in missing])
        most_typical = np.argsort(np.abs(lengths - lengths.mean()), kind="stable")
        sample = {
            missing[at]: sources[missing[at]] for at in most_typical[: 3 * self.devices.inference_batch]
        }
        seconds = _timed(lambda: cache.fill(sample, self.devices, loader.workers))
        samples_left = len(missing) / len(sample) - 1
        self.extraction_seconds += samples_left * seconds
        self.cache_bytes += round(samples_left * cache.bytes_of(sample))


def _samples(rows: LabelledSet, size: int) -> tuple[LabelledSet, LabelledSet]:
    """Two sets with no row in common, of rows with a true label where there are enough."""
    distinct = np.unique(rows.digests, return_index=True)[1]  # in the order of their hashes, so at random
    chosen = distinct[np.argsort(~(rows.y[distinct] == 1).any(1), kind="stable")][: 2 * size]
    ungrouped = replace(rows, groups=None)
    return ungrouped.take(chosen[::2]), ungrouped.take(chosen[1::2])


def _step_seconds(trainer: Trainer, sample: LabelledSet) -> float:
    """Time a training step with the loading of its batch, for long enough to use up those loaded ahead."""
    min_steps = _MIN_STEPS * max(trainer.loader.workers, 1)
    rows = sample.take(np.resize(np.arange(len(sample)), trainer.settings.batch_size * (1 + _MAX_STEPS)))
    batches = trainer.loader.epoch(rows, rows.y, 0)
    loss = trainer.step(next(batches), 0.5)  # the first sets up the optimiser
    loss.item()  # which waits for the device
    start, steps = time.perf_counter(), 0
    for batch in batches:
        loss, steps = trainer.step(batch, 0.5), steps + 1
        if steps >= min_steps and time.perf_counter() - start >= _MIN_SECONDS:
            break
    loss.item()
    return (time.perf_counter() - start) / steps


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
