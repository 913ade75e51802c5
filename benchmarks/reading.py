"""Processor time and peak memory of reading a pair of files, beside pandas, from COCO val's size up.

    python -m benchmarks.reading [--wide]

Each reading runs in a process of its own, so that its peak memory is its own. `--wide` adds
10,000 × 5,000, which writes 1 GB of scratch files and takes two minutes more.
Needs Linux, for /proc.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import timed
from mlcc.data import Table, write_table
from mlcc.data.pairs import read_scored
from mlcc.data.reading import iter_scores

COCO_VAL = (40_137, 80)


def with_mlcc(scores: Path, truth: Path) -> float:
    scored = read_scored(scores, truth)
    return checksum(scored.scores, scored.truth)


def with_pandas(scores: Path, truth: Path) -> float:
    """The same job with no checks, and with pandas' default parser, which may round a float's last digit."""
    read = pd.read_csv if scores.suffix == ".csv" else pd.read_parquet
    first, second = (read(path).set_index("id") for path in (scores, truth))
    return checksum(first.to_numpy(), second.loc[first.index, first.columns].to_numpy())


def streamed(scores: Path, truth: Path) -> float:
    return sum(len(chunk) for chunk in iter_scores(scores))


def checksum(scores: np.ndarray, truth: np.ndarray) -> float:
    return float(scores[truth == 1].sum(dtype=np.float64))


READERS: dict[str, Callable[[Path, Path], float]] = {
    "mlcc": with_mlcc,
    "pandas": with_pandas,
    "stream": streamed,
}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure_here(reader: str, scores: Path, truth: Path) -> None:
    READERS[reader](*(path.with_stem(f"{path.stem}-small") for path in (scores, truth)))  # imports
    before = megabytes("VmRSS")
    seconds, result = timed(lambda: READERS[reader](scores, truth), cpu=True)
    print(json.dumps([seconds, megabytes("VmHWM") - before, result]))


def measure(reader: str, scores: Path, truth: Path) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.reading", "--one", reader, str(scores), str(truth)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def make_files(scores: Path, truth: Path, rows: int, labels: int) -> None:
    rng = np.random.default_rng(0)
    ids, names = [f"{row:012}.jpg" for row in range(rows)], [f"label{column}" for column in range(labels)]
    values = rng.random((rows, labels), np.float32)
    write_table(scores, Table(ids, names, values))
    write_table(truth, Table(ids, names, (values > 0.96).astype(np.float32)).take(rng.permutation(rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wide", action="store_true")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        measure_here(arguments.one[0], *map(Path, arguments.one[1:]))
        return
    print("| files | size | mlcc, s | pandas, s | pandas / mlcc | mlcc, MB | pandas, MB | streamed, MB |")
    print("|---" * 8 + "|")
    shapes = [COCO_VAL, (10 * COCO_VAL[0], COCO_VAL[1]), *[(10_000, 5_000)] * arguments.wide]
    for suffix in (".csv", ".parquet"):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name + suffix) for name in ("scores", "truth")]
            make_files(*(path.with_stem(f"{path.stem}-small") for path in paths), 10, 3)
            for rows, labels in shapes:
                make_files(*paths, rows, labels)
                ours, theirs, stream = (measure(reader, *paths) for reader in READERS)
                if not np.isclose(ours[2], theirs[2], rtol=1e-9) or stream[2] != rows:
                    raise SystemExit(f"The readers disagree: {ours[2]} and {theirs[2]}.")
                print(
                    f"| {suffix} | {rows:,} × {labels:,} | {ours[0]:.2f} | {theirs[0]:.2f} | "
                    f"{theirs[0] / ours[0]:.1f} | {ours[1]:.0f} | {theirs[1]:.0f} | {stream[1]:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
