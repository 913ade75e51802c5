"""On clean answers, the widths of the intervals and the positives that a promise keeps, beside a release."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mlcc
from benchmarks.promises.real_sets import PRECISIONS, read_set, some_labels


def run(sets: list[str], release: Path) -> None:
    """Each cell is the present figure as a multiple of the release's, with all of a set's labels."""
    for at, name in enumerate(sets):
        scored = read_set(name)
        truth, scores = some_labels(scored, scored.n_labels, np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "set.npz"), truth=truth, scores=scores, precision=PRECISIONS[name])
            old, new = (_measured(source, path) for source in (release, Path(mlcc.__file__).parents[1]))
        if not at:
            print(f"| scores | {' | '.join(new)} |\n{'|---' * (1 + len(new))}|")
        cells = (f"{new[key] / old[key]:.2f}" if old[key] else f"{new[key]:.2g}, from 0" for key in new)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def _measured(source: Path, arrays: Path) -> dict[str, float]:
    command = [sys.executable, "-W", "ignore", Path(__file__).with_name("clean_answers.py"), arrays]
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
