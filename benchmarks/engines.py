"""The int8 engine beside torch in float32: speed, start, and what it costs a run's calibrated scores.

Run: python -m benchmarks.engines RUN LABELS [COUNT]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mlcc
from benchmarks.timing import median_seconds, timed
from mlcc.api.run import Run
from mlcc.training.cache import FeatureCache
from mlcc.training.devices import Devices
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet

ENGINES = ("torch", "int8")
_TURN = 48  # images, so that a change in the machine's speed meets both engines alike


def predicting(runs: list[Run], rows: LabelledSet) -> None:
    turns = [
        [timed(lambda run=run, start=start: run.predict(rows.sources[start : start + _TURN])) for run in runs]
        for start in range(0, len(rows), _TURN)
    ]
    for engine, parts in zip(ENGINES, zip(*turns, strict=True), strict=True):
        seconds, values = zip(*parts, strict=True)
        result = mlcc.evaluate(rows.y, np.concatenate(values))
        print(
            f"predict, {engine}: {len(rows) / sum(seconds):.2f} images a second, mAP {result.map:.4f}, "
            f"log loss {result.log_loss:.5f}, ECE {result.ece:.4f} (floor {result.ece_floor:.4f})"
        )


def filling(runs: list[Run], rows: LabelledSet, scratch: str) -> None:
    def fill(run: Run) -> None:
        cache, devices = FeatureCache(run._predictor.task.model.backbone), Devices(run._predictor.device)
        cache.folder = Path(tempfile.mkdtemp(dir=scratch))
        cache.fill(dict(zip(rows.digests, rows.sources, strict=True)), devices, devices.workers())

    times = median_seconds(*(lambda run=run: fill(run) for run in runs), repeats=1)
    for engine, seconds in zip(ENGINES, times, strict=True):
        print(f"filling the cache, {engine}: {len(rows) / seconds:.2f} images a second")


def starting(run: str, photo: Path) -> None:
    for engine in ENGINES:
        command = [sys.executable, "-m", "mlcc", "predict", run, os.fspath(photo), "--engine", engine]
        seconds = timed(lambda command=command: subprocess.run(command, check=True, capture_output=True))[0]
        print(f"the whole command on one photo, {engine}: {seconds:.1f} s")


if __name__ == "__main__":
    loaded = [mlcc.load(sys.argv[1], device="cpu", engine=engine) for engine in ENGINES]
    images = InputSource().read(sys.argv[2]).with_labels(loaded[0].labels)
    images = images.take(np.arange(len(images))[: int(sys.argv[3]) if sys.argv[3:] else None])
    starting(sys.argv[1], images.sources[0])
    with tempfile.TemporaryDirectory() as folder:
        filling(loaded, images.take(np.arange(min(len(images), _TURN))), folder)
    predicting(loaded, images)
