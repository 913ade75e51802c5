"""Time and memory of the default calibrator, on simulated float32 scores.

python -m benchmarks.calibration_speed [--cross-fit] [--commands] [--beside SRC]

--beside times one row, and the whole command, in turns with another version, whose src folder is SRC.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.calibration import _SigmoidCalibration  # the fit behind CalibratedClassifierCV(method="sigmoid")

from benchmarks.timing import peak_bytes, timed
from mlcc import Calibrator, evaluate
from mlcc.cli import app
from mlcc.data import Table
from mlcc.data.writing import write_tables
from mlcc.posthoc import cross_fit

SOURCE = Path(__file__).parents[1] / "src"
ONE_ROW = """
import time, timeit, numpy as np, mlcc
rng = np.random.default_rng(0)
scores = rng.random((500, 80))
y, names = rng.random(scores.shape) < scores**2, [f"l{i}" for i in range(80)]
fitted = mlcc.Calibrator().fit(scores, y, labels=names)
for method in (fitted.predict_proba, fitted.predict):
    timer = timeit.Timer(lambda: method(scores[:1]), timer=time.process_time)
    print(min(timer.repeat(10, 200)) / 200)
"""
COCO = (40_137, 80)
SCALES = (COCO, (401_370, 80), (10_000, 5_000))
cpu_timed = partial(timed, cpu=True)


def simulate(rows: int, labels: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Overconfident logits, each label in its own way. Made in blocks, to leave no peak in memory."""
    rng = np.random.default_rng(seed)
    mean, stretch, offset = (
        rng.uniform(-9, -5, labels),
        rng.uniform(1, 1.6, labels),
        rng.normal(0, 0.4, labels),
    )
    logits, y = np.empty((2, rows, labels), np.float32)
    for start in range(0, rows, 100):
        true = rng.normal(mean, 3, logits[start : start + 100].shape)
        logits[start : start + 100], y[start : start + 100] = (
            true * stretch + offset,
            rng.random(true.shape) < expit(true),
        )
    return logits, y


def beside_scikit_learn() -> None:
    logits, y = simulate(*COCO)
    ours, calibrator = cpu_timed(lambda: Calibrator(logits=True).fit(logits, y), 3)
    theirs, sigmoids = cpu_timed(
        lambda: [_SigmoidCalibration().fit(z, t) for z, t in zip(logits.T, y.T, strict=True)], 3
    )
    reference = np.column_stack([fit.predict(z) for fit, z in zip(sigmoids, logits.T, strict=True)])
    losses = [evaluate(y, p).log_loss for p in (calibrator.predict_proba(logits), reference)]
    assert np.isclose(*losses, rtol=2e-3), f"the two sides disagree: log loss {losses}"
    print(
        f"Fit at 40,137 × 80, κ chosen: {ours:.2f} s; scikit-learn's sigmoid per label {theirs:.2f} s; ",
        end="",
    )
    print(f"ratio {ours / theirs:.2f} (log loss {losses[0]:.5f} and {losses[1]:.5f})")


def as_in_a_run() -> None:
    logits, y = simulate(742, 80)
    fit = cpu_timed(lambda: Calibrator(logits=True).fit(logits, y), 3)[0]
    folds = cpu_timed(lambda: cross_fit(Calibrator(logits=True), logits, y), 3)[0]
    print(f"At 742 × 80: fit {fit:.3f} s, cross-fit {folds:.3f} s")


def at_scale(rows: int, labels: int, whole_command: bool) -> str:
    imports = peak_bytes()
    logits, y = simulate(rows, labels)
    if whole_command:
        seconds = cpu_timed(lambda: Calibrator(logits=True).assess(logits, y).to_dict())[0]
    else:
        seconds = cpu_timed(lambda: Calibrator(logits=True).fit(logits, y).predict_proba(logits))[0]
    return (
        f"{'Fit, cross-fit and assess' if whole_command else 'Fit and apply'} at {rows:,} × {labels:,}: "
        f"{seconds:.1f} s, {seconds / logits.size * 1e9:.0f} ns an entry; peak memory beyond the imports, "
        f"with the scores and labels, {(peak_bytes() - imports) / logits.nbytes:.1f}× the scores"
    )


def apply_command(folder: Path, rows: int) -> str:
    files = [str(folder / name) for name in ("calibrator.json", f"{rows}.csv", "out.csv")]
    seconds = cpu_timed(lambda: app(["apply", *files[:2], "--out", files[2]], standalone_mode=False))[0]
    return f"mlcc apply on a CSV of {rows:,} × 80: {seconds:.1f} s, peak memory {peak_bytes() / 1e6:.0f} MB"


def with_source(source: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(source.resolve())}


def process_seconds(*arguments: str, folder: Path, source: Path = SOURCE) -> tuple[float, float]:
    """The wall time and the processor time of one mlcc command, imports included."""
    before, command = os.times(), [sys.executable, "-m", "mlcc", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, env=with_source(source))
    after = os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return after.elapsed - before.elapsed, busy


def write_files(folder: Path) -> None:
    logits, y = simulate(40_000, 80)
    ids, labels = [f"image {row}" for row in range(len(y))], [f"label {i}" for i in range(y.shape[1])]
    for file, values in (("scores.csv", expit(logits)), ("truth.csv", y)):
        write_tables(folder / file, [Table(ids, labels, values)])


def beside(other: Path, repeats: int = 2) -> None:
    def seconds(source: Path, folder: Path) -> list[float]:
        one_row = subprocess.check_output([sys.executable, "-c", ONE_ROW], env=with_source(source)).split()
        (folder / "c.json").unlink(missing_ok=True)
        command = "calibrate", "scores.csv", "truth.csv", "--out", "c.json"
        return [*map(float, one_row), process_seconds(*command, folder=folder, source=source)[1]]

    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name))
        rounds = [[seconds(source, Path(name)) for source in (SOURCE, other)] for _ in range(repeats)]
    works = "predict_proba, one row of 80", "predict, one row of 80", "mlcc calibrate, 40,000 × 80"
    for work, ours, theirs in zip(works, *np.min(rounds, axis=0), strict=True):
        print(f"{work}: {ours:.3g} s of processor time beside {theirs:.3g} s, {ours / theirs:.2f}×")


def whole_commands(repeats: int = 3) -> None:
    """The commands take turns, so that a change in the machine's speed meets all alike."""
    files = "scores.csv", "truth.csv"
    commands = {
        "evaluate --report": ("evaluate", *files, "--report", "report.html"),
        "calibrate": ("calibrate", *files, "--out", "c.json"),
        "calibrate --curve joint": ("calibrate", *files, "--out", "c.json", "--curve", "joint"),
    }
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name))
        rounds = [
            [process_seconds(*command, folder=Path(name)) for command in commands.values()]
            for _ in range(repeats)
        ]
    seconds = np.median(rounds, axis=0)
    print(f"Whole processes on CSV files of 40,000 × 80, the median of {repeats} runs:")
    for command, (wall, busy), ratios in zip(commands, seconds, seconds / seconds[0], strict=True):
        print(f"  {command}: {wall:.1f} s, {ratios[0]:.2f}×; processor time {busy:.1f} s, {ratios[1]:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cross-fit", action="store_true", help="at scale, do all that `mlcc calibrate` computes"
    )
    parser.add_argument("--commands", action="store_true", help="time only the whole commands")
    parser.add_argument("--beside", type=Path, metavar="SRC", help="time only this version and that one")
    arguments = parser.parse_args()
    if arguments.beside:
        beside(arguments.beside)
        return
    whole_commands()
    if arguments.commands:
        return
    # A fresh process for each, forked from a small one, since a peak of memory never falls and is inherited.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        for size in SCALES:
            print(pool.submit(at_scale, *size, arguments.cross_fit).result())
        with tempfile.TemporaryDirectory() as name:
            logits, y = simulate(2000, 80)
            calibrator = Calibrator(logits=True).fit(logits, y, labels=[f"label {i}" for i in range(80)])
            calibrator.save(Path(name, "calibrator.json"))
            for rows in (40_000, 200_000):
                ids = ([f"image {start + i}" for i in range(2000)] for start in range(0, rows, 2000))
                write_tables(
                    Path(name, f"{rows}.csv"), (Table(some, calibrator.labels_, logits) for some in ids)
                )
                print(pool.submit(apply_command, Path(name), rows).result())
    beside_scikit_learn()
    as_in_a_run()


if __name__ == "__main__":
    main()
