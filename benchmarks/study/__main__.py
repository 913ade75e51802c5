"""DCLR against label smoothing and cross-entropy, and other soft targets beside it. See docs/method/paper.md.

Run: python -m benchmarks.study develop|judge OUT [--settings NAME...] [--methods METHOD...]

`develop` scores the development rows alone. Logits are kept in OUT, so a stopped study goes on.
"""

import argparse
from pathlib import Path

from benchmarks.few_labels import DATA
from benchmarks.study.design import SETTINGS
from benchmarks.study.runs import Runs
from benchmarks.study.tables import developed, judged
from mlcc.console import silenced

ESTABLISHED = ["nll", "ls", "dclr"]
TRIED = [
    "together=0.05",
    "confusions=0.05",
    "per-label=0.2",
    "own-scores=0.3",
    "moving=0.5",
    "measured=2",
    "measured=3",
]
CHOSEN = "measured=2"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["develop", "judge"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    developing = arguments.stage == "develop"
    methods = arguments.methods or [*ESTABLISHED, *(TRIED if developing else [CHOSEN])]
    for name in arguments.settings:
        setting = SETTINGS[name]
        with silenced():
            design = setting.design(arguments.data)
            logits = []
            for number in [None] if developing else range(len(design.rounds)):
                runs = Runs(setting, design, number, arguments.out / name)
                logits.append({method: runs.logits(method) for method in methods})
        tables = developed(design, logits[0]) if developing else judged(design, logits)
        print(f"## {setting.title}\n\n{tables}\n", flush=True)
