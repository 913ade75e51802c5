"""An exported file beside its run, with the same engine: their results, and the time of the whole command.

Run: python -m benchmarks.serving RUN MODEL.onnx IMAGES [--count N] [--python PYTHON]

The file comes from `mlcc export RUN --out MODEL.onnx --engine int8`. PYTHON scores it, and may be that of an
environment with `mlcc[serve]` alone.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import mlcc
from benchmarks.timing import median_seconds
from mlcc.data.images.locate import list_images


def compare(commands: dict[str, list], images: Path, name: str, scratch: Path, repeats: int) -> None:
    def predict(who: str) -> None:
        out = ["--out", scratch / f"{who}.csv", "--overwrite"]
        subprocess.run([*commands[who], images, *out], check=True, capture_output=True)

    run, file = median_seconds(*(partial(predict, who) for who in commands), repeats=repeats)
    expected, found = (mlcc.read_scores(scratch / f"{who}.csv") for who in commands)
    assert (found.ids, found.labels) == (expected.ids, expected.labels)
    difference = np.abs(found.values - expected.values).max()
    print(f"| {name} | {run:.2f} s | {file:.2f} s | {file / run:.2f} | {difference:.1e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "model", "images"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=48, help="how many images make the folder")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--repeats", type=int, default=3, help="of the command on one photo")
    given = parser.parse_args()
    engine, predict = mlcc.load(given.model).engine, ["-m", "mlcc", "predict"]
    commands = {
        "run": [sys.executable, *predict, given.run, "--engine", engine, "--device", "cpu"],
        "file": [given.python, *predict, given.model],
    }
    print(f"| {engine} | run | file | file ÷ run | largest difference |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (folder := scratch / "images").mkdir()
        paths = list_images(given.images)[1][: given.count]
        for number, path in enumerate(paths):
            shutil.copy(path, folder / f"{number}{path.suffix}")
        compare(commands, paths[0], "one photo", scratch, given.repeats)
        compare(commands, folder, f"{len(paths)} photos", scratch, repeats=1)


if __name__ == "__main__":
    main()
