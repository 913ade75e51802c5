"""How many positives a guarantee of precision keeps, beside MAPIE's, and whether its advice holds.

python -m benchmarks.precision_power [--data FOLDER]

That prints the figures for groups and for the advice. `benchmarks.real_scores` has the rest in its table.
"""

import argparse
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.guarantees import as_rows, resample, true_rates
from benchmarks.score_sets import DATA, SCORE_SETS, read_score_set
from mlcc.calibration.thresholds.cuts import Thresholds
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.labelled_rows import guaranteed
from mlcc.data.scored import ScoredLabels
from mlcc.data.selection import one_of_each

DRAWS = 12
_TARGETS = {"voc-scores": 0.9, "voc-rounded": 0.9, "chest-xray": 0.3}


def precision_target(name: str) -> float:
    return _TARGETS.get(name, 0.5)


def fit(scored: ScoredLabels, target: float) -> Thresholds:
    return guaranteed(Goal.from_parameters(precision=target), scored)


def ours(scored: ScoredLabels, target: float) -> np.ndarray:
    return fit(scored, target).values


def mapie(scored: ScoredLabels, target: float) -> np.ndarray:
    """With its defaults, apart from the confidence: Holm's procedure over the thresholds 0, 0.01, … 0.99."""
    from mapie.risk_control import BinaryClassificationController

    thresholds = []
    for scores, y, *_ in scored.weighted_columns():
        controller = BinaryClassificationController(
            lambda p: np.column_stack([1 - p, p]), "precision", target, confidence_level=0.95
        )
        with warnings.catch_warnings(action="ignore"):  # of each label with no threshold
            thresholds.append(controller.calibrate(scores, y.astype(int)).best_predict_param)
    return np.array(thresholds, float)


def best_possible(world: ScoredLabels, target: float) -> np.ndarray:
    """The lowest thresholds that reach the target, chosen with the answers in hand."""
    thresholds = []
    for scores, y, *_ in world.weighted_columns():
        values, place = np.unique(-scores, return_inverse=True)
        reached = np.bincount(place, y).cumsum() >= target * np.bincount(place).cumsum()
        thresholds.append(-values[reached][-1] if reached.any() else np.nan)
    return np.array(thresholds)


def kept(world: ScoredLabels, thresholds: np.ndarray) -> float:
    """The share of all positives that get a yes."""
    return float((world.scores >= thresholds)[world.truth == 1].mean())


def mean_kept(world: ScoredLabels, target: float, method: Callable = ours, draws: int = DRAWS) -> float:
    """Fitted on a resample of half as many rows or groups, and judged on all."""
    rng = np.random.default_rng(0)
    samples = (resample(world, world.n_independent // 2, rng) for _ in range(draws))
    return float(np.mean([kept(world, method(sample, target)) for sample in samples]))


def power_cells(world: ScoredLabels, target: float) -> dict[str, str]:
    world = as_rows(world)
    theirs = f"{mean_kept(world, target, mapie):.3f}" if find_spec("mapie") else "not installed"
    return {
        "Precision asked for": f"{target:g}",
        "Positives kept: ours": f"{mean_kept(world, target):.3f}",
        "Positives kept: MAPIE": theirs,
        "Positives kept: best possible": f"{kept(world, best_possible(world, target)):.3f}",
    }


def one_row_of_each(scored: ScoredLabels, target: float) -> np.ndarray:
    """The plain way to get independent rows."""
    return ours(as_rows(scored.take(one_of_each(scored.groups))), target)


def advised(reason: str) -> float | None:
    found = re.search(r"a precision of ([\d.]+) could be promised", reason)
    return found and float(found[1])


def advice_followed(world: ScoredLabels, target: float, draws: int) -> np.ndarray:
    """For each piece of advice, whether it fell short once it was fitted on the rows that gave it."""
    rng, short = np.random.default_rng(0), []
    for _ in range(draws):
        sample = resample(world, world.n_independent // 2, rng)
        for label, reason in fit(sample, target).reasons.items():
            if lower := advised(reason):
                rate = true_rates(_only(world, label), "precision", ours(_only(sample, label), lower))
                short.append(not rate[0] >= lower)
    return np.array(short)


def _only(scored: ScoredLabels, label: int) -> ScoredLabels:
    columns = {"scores": scored.scores[:, [label]], "truth": scored.truth[:, [label]]}
    return replace(scored, **columns, labels=[scored.labels[label]], selections={})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds the score sets")
    data = parser.parse_args().data
    films = read_score_set("chest-xray", data, by="view")
    print("| films | precision | one row of each patient | one alarm of each |\n|---|---|---|---|")
    for name, scored in {"PA": films.take(np.flatnonzero(films.slices == "PA")), "all": films}.items():
        for target in (0.5, 0.3):
            found = (method(scored, target) for method in (one_row_of_each, ours))
            cells = (f"{np.isfinite(values).sum()} labels, {kept(scored, values):.2f}" for values in found)
            print(f"| {name} | {target} | {' | '.join(cells)} |")
    print("\n| scores | advice given after --precision 0.9 | fell short |\n|---|---|---|")
    for name in SCORE_SETS:
        short = advice_followed(read_score_set(name, data), 0.9, 100)
        print(f"| {name} | {len(short):,} | {short.mean():.1%} |", flush=True)


if __name__ == "__main__":
    main()
