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
_BYTES_A_TEST_SCORE, _BYTES_A_HELD_OUT_SCORE = 8, 24  # in Parquet; in CSV, with its label


@dataclass(frozen=True)
class Cost:
    """Of one run at full size, with its features in the cache."""

    seconds: float
    step_seconds: float
    row_seconds: float  # to score one
    kept_bytes: int
    checkpoint_bytes: int
    gpu_bytes: int | None


class Trials:
    def __init__(self, devices: Devices) -> None:
        self.devices = devices
        self.extraction_seconds, self.cache_bytes = 0.0, 0
        self._counted: dict[Path, set[str]] = {}  # each cache's entries that are allowed for
        self._warm: set[tuple[str, Any]] = set()

    def measure(
        self, given: dict[str, Any], split: Split, folder: Path, teacher: tuple[Path, Cost] | None
    ) -> Cost:
        """Leaves the miniature run in `folder`, where it can teach. `teacher` is such a folder."""
        asked, device = resolve(given), self.devices.device
        train, held = _samples(split.train, max(asked.batch_size, _MIN_ROWS))
        brief = given | {"epochs": 1, "out_of_fold": False, "trackers": []}
        job = Job(train, folder, brief, val=held, teacher=teacher and teacher[0], overwrite=True)
        if (loaded := (split.train.digests[0], asked.backbone)) not in self._warm:
            self._miniature(job)  # only the first run pays for imports, downloads and the engine
            self._warm.add(loaded)
        if device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(device)
        start = time.perf_counter()
        task, loader = self._miniature(job)
        miniature = time.perf_counter() - start
        held_rows = 0 if asked.out_of_fold else round(asked.holdout * len(split.train))
        rows, test_rows = max(len(split.train) - held_rows, 1), len(split.test)
        whole = asked.fitted_to(task.model.backbone, split.train.y[:rows], engine="torch")
        if whole.hidden != loader.settings.hidden:  # all the rows get a larger head than the sample did
            del task, loader
            return self.measure(given | {"hidden": whole.hidden}, split, folder, teacher)
        kept = sum(file.stat().st_size for file in folder.iterdir() if file.is_file())

        row = _timed(lambda: loader.apply(lambda batch: task.logits(batch.inputs), held, "")) / len(held)
        checking = _timed(lambda: loader.prepare(held)) / len(held)
        for part in (task.model, task.loss):
            part.requires_grad_(True)
        trainer, run = Trainer(task.train(), loader), RunFolder(folder)
        step = _step_seconds(trainer, train)
        saving = _timed(lambda: run.save_checkpoint(trainer.state_dict()))
        checkpoint = run.checkpoint.stat().st_size
        run.checkpoint.unlink()
        self._count_extraction(loader, split)

        fits = 5 if asked.out_of_fold else 1  # five on four fifths of the rows, and one on all
        seconds = max(miniature - step - saving - row * len(held), 0)
        seconds += (whole.epochs or 0) * (
            fits * loader.steps_per_epoch(rows) * step + held_rows * row + saving
        )
        seconds += test_rows * row + (len(split.train) + test_rows) * checking
        if task.model.head_start is not None:  # trying the names
            seconds += fits * rows * row
        if teacher and not asked.augment:  # else the teacher is part of each step
            seconds += fits * rows * (teacher[1].row_seconds + checking)
        scores = _BYTES_A_TEST_SCORE * test_rows + _BYTES_A_HELD_OUT_SCORE * (held_rows or rows)
        gpu = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else None
        return Cost(seconds, step, row, kept + scores * len(train.labels), checkpoint, gpu)

    def _miniature(self, job: Job) -> Trained:
        trained = train_run(job, self.devices)
        assert trained is not None
        return trained

    def _count_extraction(self, loader: Loader, split: Split) -> None:
        """Features are extracted once for all the runs that share them."""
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
        middling = np.argsort(np.abs(lengths - lengths.mean()), kind="stable")[
            : 3 * self.devices.inference_batch
        ]
        some = {missing[at]: sources[missing[at]] for at in middling}
        seconds = _timed(lambda: cache.fill(some, self.devices, loader.workers))
        times = len(missing) / len(some) - 1
        self.extraction_seconds += times * seconds
        self.cache_bytes += round(times * cache.bytes_of(some))


def _samples(rows: LabelledSet, size: int) -> tuple[LabelledSet, LabelledSet]:
    """Two sets with no row in common, of rows with a true label where there are enough."""
    distinct = np.unique(rows.digests, return_index=True)[1]  # in the order of their hashes, so at random
    chosen = distinct[np.argsort(~(rows.y[distinct] == 1).any(1), kind="stable")][: 2 * size]
    ungrouped = replace(rows, groups=None)
    return ungrouped.take(chosen[::2]), ungrouped.take(chosen[1::2])


def _step_seconds(trainer: Trainer, sample: LabelledSet) -> float:
    """With the loading of batches, for long enough to use up those that were loaded ahead."""
    least = _MIN_STEPS * max(trainer.loader.workers, 1)
    rows = sample.take(np.resize(np.arange(len(sample)), trainer.settings.batch_size * (1 + _MAX_STEPS)))
    batches = trainer.loader.epoch(rows, rows.y, 0)
    loss = trainer.step(next(batches), 0.5)  # the first sets up the optimiser
    loss.item()  # which waits for the device
    start, steps = time.perf_counter(), 0
    for batch in batches:
        loss, steps = trainer.step(batch, 0.5), steps + 1
        if steps >= least and time.perf_counter() - start >= _MIN_SECONDS:
            break
    loss.item()
    return (time.perf_counter() - start) / steps


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
