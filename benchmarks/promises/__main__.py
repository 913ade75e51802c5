"""Whether promises and intervals hold with no flag but the goal, on the real score sets.

python -m benchmarks.promises [PART ...] [--draws 200] [--sets ecg music] [--keep DIR] [--release SRC]

The parts are answers, release, bands, drift, groups and reuse. `--keep` stores each draw of `answers`
in that folder, so that a later run goes on from there.
`release` needs the folder `src` of an earlier release.
"""

import argparse
from pathlib import Path

from benchmarks import groups, reuse
from benchmarks.promises import answers, bands, drift, release
from benchmarks.promises.real_sets import PRECISIONS
from mlcc.console import silenced

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*")
parser.add_argument("--draws", type=int, default=200)
parser.add_argument("--labels", type=int, default=5, help="how many of a set's labels each draw takes")
parser.add_argument("--sets", nargs="+", default=list(PRECISIONS), choices=PRECISIONS)
parser.add_argument("--keep", type=Path)
parser.add_argument("--release", type=Path)
given = parser.parse_args()

parts = {
    "answers": lambda draws: answers.run(draws, given.sets, given.labels, given.keep),
    "release": lambda _: release.run(given.sets, given.release),
    "bands": bands.run,
    "drift": drift.run,
    "groups": groups.run,
    "reuse": reuse.reuse,
}
for name in given.parts or [name for name in parts if name != "release" or given.release]:
    with silenced():
        parts[name](given.draws)
    print()
