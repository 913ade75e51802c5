"""Whether promises and verdicts hold for grouped rows when no flag names the groups.

    python -m benchmarks.groups [--draws 200] [--speed]

Each draw has 40 patients with 30 rows each, and calibrated scores, so every flag is false. Thresholds are
judged on 4,000 new patients, each counting once. `--speed` times reading with and without the search.
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import mlcc
from benchmarks.guarantees import true_rates
from benchmarks.timing import timed
from mlcc.console import silenced
from mlcc.data.object_pairs import as_scored
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored

GROUPS, SIZE = 40, 30
LABELS = ["a", "b", "c", "d"]
SHIFTS, SPREAD = np.array([1.0, 0.5, 0.0, -0.5]), 3.0  # the mean and the deviation of each label's logits
GOALS = {"recall": 0.9, "precision": 0.8}
SHARED = 0.5  # the share of the variance that the rows of a group have in common


def simulated(rng: np.random.Generator, n_groups: int, shared: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """True labels with a patient, and scores. Rows of a patient have similar scores and similar luck."""
    patient = np.repeat(np.arange(n_groups), SIZE)

    def normal() -> np.ndarray:
        of_group, own = rng.normal(size=(n_groups, 4))[patient], rng.normal(size=(len(patient), 4))
        return shared**0.5 * of_group + (1 - shared) ** 0.5 * own

    scores = pd.DataFrame(expit(SHIFTS + SPREAD * normal()), columns=LABELS)
    truth = (ndtr(normal()) < scores).astype(int)
    return truth.assign(patient_id=[f"P{each}" for each in patient]), scores


def measure(draws: int, shared: float, groups: bool | None) -> list[str]:
    rng = np.random.default_rng(0)
    world = as_scored(*simulated(rng, 4000, shared))
    rates, found, flags = {goal: [] for goal in GOALS}, [], []
    for _ in range(draws):
        truth, scores = simulated(rng, GROUPS, shared)
        flags.append(len(mlcc.evaluate(truth, scores, groups=groups).flagged))
        for goal, target in GOALS.items():
            thresholds = mlcc.Calibrator(**{goal: target}).fit(scores, truth, groups=groups).thresholds_
            rates[goal].append(true_rates(world, goal, thresholds))
        found.append((world.scores >= thresholds)[world.truth == 1].mean())
    short = (
        f"{np.mean(np.array(rates[goal]) < target):.1%} ({np.mean(~np.isnan(rates[goal])):.0%})"
        for goal, target in GOALS.items()
    )
    return [*short, f"{np.mean(found):.0%}", f"{np.mean(np.array(flags) > 0):.1%}"]


def false_groups(draws: int) -> int:
    """In how many draws of independent rows another column is taken for groups, or asked about."""
    rng, wrong = np.random.default_rng(1), 0
    for _ in range(draws):
        truth, scores = simulated(rng, GROUPS, 0)
        values = rng.integers(GROUPS, size=(4, len(truth)))
        truth = truth.drop(columns="patient_id").assign(
            language=[f"lang{each % 7}" for each in values[0]],
            lot=[f"K{each}" for each in values[1]],
            shelf=values[2] + 2,
            colour=["".join(chr(97 + int(digit)) for digit in str(each)) for each in values[3]],
        )
        try:
            wrong += as_scored(truth, scores, LABELS).groups is not None
        except mlcc.InputError:
            wrong += 1
    return wrong


def run(draws: int) -> None:
    goals = " | ".join(f"{goal} {target} falls short (promised)" for goal, target in GOALS.items())
    print(f"| rows | {goals} | positives found at that precision | draws with a false flag |")
    print("|---|---|---|---|---|")
    with silenced(), warnings.catch_warnings(action="ignore"):
        for title, shared in (("Alike within a patient", SHARED), ("Independent", 0)):
            for way, groups in (("no flag", None), ("`--no-group`", False)):
                print(f"| {title}, {way} | {' | '.join(measure(draws, shared, groups))} |", flush=True)
        print(
            f"\nBeside other columns, independent rows were grouped or stopped {false_groups(draws)} times."
        )


def speed() -> None:
    truth, scores = simulated(np.random.default_rng(0), 4000, SHARED)
    truth, scores = (each.rename(index="r{}".format).rename_axis("id") for each in (truth, scores))
    patients, rows = truth.pop("patient_id"), np.random.default_rng(0).permutation(len(truth))
    others = {
        "no other column": {},
        "language and age": {"language": [f"lang{row % 7}" for row in rows], "age": rows % 90},
        "a column in doubt": {"lot": [f"K{row % 900}" for row in rows]},
        "a patient": {"patient_id": patients},
    }
    with tempfile.TemporaryDirectory() as folder, silenced():
        files = Path(folder, "scores.csv"), Path(folder, "truth.csv")
        scores.to_csv(files[0])
        for title, columns in others.items():
            truth.assign(**columns).to_csv(files[1])
            searching, plain = (
                timed(partial(read_scored, *files, ReadOptions(no_group=off)), 3, cpu=True)[0]
                for off in (False, True)
            )
            print(f"{len(truth):,} rows, {title}: {searching:.2f} s, and {plain:.2f} s with --no-group")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        speed()
    else:
        run(arguments.draws)
