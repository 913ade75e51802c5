"""How often the 95% intervals cover the truth, and how wide they are, in simulations and on real scores.

python -m benchmarks.intervals [simulated] [real] [--data-sets N] [--seed N] [--data FOLDER]

A cell is the coverage in %, then the median width over that of the narrowest interval of the form
estimate ± constant that would have covered 95% of these data sets.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from benchmarks.score_sets import DATA, read_score_set
from benchmarks.simulated_scores import World
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.comparison import Comparison
from mlcc.metrics.evaluation import Evaluation

BINNED = ("ece", "ace", "mce")
POOLED = ("log_loss", "brier", "micro_f1")
OVER_LABELS = {"map": "ap", "auroc": "auroc"} | {f"macro_{n}": n for n in ("precision", "recall", "f1")}
SHOWN = (*BINNED, *POOLED, *OVER_LABELS)

_RARE = {"commonest": -8.9, "rarest": -8.9, "slope": 1.3}  # 0.6% positive
_ONE_LARGE = (400,) + (6,) * 100
WORLDS = {
    "Calibrated": World(),
    "Slope 1.6": World(slope=1.6),
    "150 rows": World(rows=150, slope=1.3),
    "0.6% positive": World(**_RARE),
    "0.6% positive, 1 label": World(labels=1, **_RARE),
    "0.6% positive, 50 labels of 500 rows": World(500, 50, **_RARE),
    "100 groups": World(group_size=10, slope=1.3),
    "10 groups": World(group_size=100, slope=1.3),
    "4 groups": World(group_size=250, slope=1.3),
    "One of 101 groups has 40%": World(sizes=_ONE_LARGE, slope=1.3),
    "The same, calibrated": World(sizes=_ONE_LARGE),
    "The same, correlation 0.1": World(sizes=_ONE_LARGE, slope=1.3, within=0.1),
    "Three of 103 groups have 60%": World(sizes=(200,) * 3 + (4,) * 100, slope=1.3),
    "50 groups, sizes as 1 / rank": World(sizes=tuple(225 // rank for rank in range(1, 51)), slope=1.3),
}
PAIRED = ("Calibrated", "0.6% positive", "10 groups", "One of 101 groups has 40%")
# How many rows a resample has, or for chest-xray how many patients.
REAL = {"voc-scores": 500, "chest-xray": 300, "ecg": 400, "tox21": 1000, "goemotions": 500, "proteins": 168}

Outcome = dict[str, tuple[float, float, float]]  # by metric: the estimate, low and high, less the truth


@dataclass(frozen=True)
class Truth:
    pooled: dict[str, float]
    per_label: dict

    @classmethod
    def of(cls, population: Evaluation) -> Self:
        return cls({name: getattr(population, name) for name in BINNED + POOLED}, population.per_label)

    @classmethod
    def simulated(cls, world: World, entries: int = 2_000_000) -> Self:
        """From a vast sample. The calibration errors use the true probabilities."""
        rng = np.random.default_rng(99)
        y, logits, _ = replace(world, rows=entries // world.labels, group_size=1, sizes=()).draw(rng)
        scores = world.scores(logits, rng)
        truth = cls.of(Evaluation(ScoredLabels.from_arrays(y, scores, world.names)))
        p, excess = scores.ravel(), (scores - expit(logits)).ravel()
        bins = np.minimum((15 * p).astype(int), 14)
        runs = np.searchsorted(np.quantile(p, np.arange(1, 15) / 15), p)
        truth.pooled.update(
            ece=np.abs(np.bincount(bins, excess)).sum() / len(p),
            ace=np.abs(np.bincount(runs, np.where(p >= 0.5, excess, -excess))).sum() / len(p),
            mce=np.max(np.abs(np.bincount(bins, excess)) / np.maximum(1, np.bincount(bins))),
        )
        return truth

    def for_sample(self, sample: Evaluation) -> dict[str, float]:
        """A mean over labels is of those that the sample does not leave out."""
        left_out = sample.labels_without_positives
        rows = [row for name, row in self.per_label.items() if name not in left_out]
        values = {name: [r[key] for r in rows if r[key] is not None] for name, key in OVER_LABELS.items()}
        return self.pooled | {name: np.mean(found) if found else np.nan for name, found in values.items()}


def outcome(sample: Evaluation, truth: Truth) -> Outcome:
    return {
        name: tuple(np.subtract((getattr(sample, name), *sample.intervals[name]), value))
        for name, value in truth.for_sample(sample).items()
    }


def paired_outcome(old: Evaluation, new: Evaluation, old_truth: Truth, new_truth: Truth) -> Outcome:
    found = Comparison({"old": old, "new": new}).differences["new"]
    before, after = old_truth.for_sample(old), new_truth.for_sample(new)
    return {
        name: tuple(np.subtract((d.value, d.low, d.high), after[name] - before[name]))
        for name, d in found.items()
        if name in before
    }


def summary(outcomes: Iterable[Outcome]) -> dict[str, tuple[float, float]]:
    """By metric, the coverage and the relative width. A withheld interval counts as a miss."""
    outcomes, cells = list(outcomes), {}
    for name in SHOWN:
        errors, low, high = np.array([each[name] for each in outcomes if np.isfinite(each[name][0])]).T
        needed = 2 * np.quantile(np.abs(errors), 0.95)
        width = np.nanmedian(high - low) / needed if needed else np.nan
        cells[name] = np.mean((low <= 1e-12) & (high >= -1e-12)), width
    return cells


def simulated(world: World, data_sets: int, seed: int = 1, entries: int = 2_000_000) -> Iterator[Outcome]:
    truth, rng = Truth.simulated(world, entries), np.random.default_rng(seed)
    return (outcome(world.evaluation(rng), truth) for _ in range(data_sets))


def simulated_pairs(old: World, data_sets: int, seed: int = 1, entries: int = 2_000_000) -> Iterator[Outcome]:
    """The second model is noisier and more confident."""
    new, rng = replace(old, slope=1.3 * old.slope, noise=0.5), np.random.default_rng(seed)
    truths = Truth.simulated(old, entries), Truth.simulated(new, entries)
    for _ in range(data_sets):
        y, logits, groups = old.draw(rng)
        first = ScoredLabels.from_arrays(y, old.scores(logits, rng), old.names, groups=groups)
        second = replace(first, scores=new.scores(logits, rng))
        yield paired_outcome(Evaluation(first), Evaluation(second), *truths)


def resamples(real: ScoredLabels, size: int, data_sets: int, seed: int) -> Iterator[ScoredLabels]:
    """Rows or groups drawn with replacement, so that the whole set's figures are the truth."""
    rng = np.random.default_rng(seed)
    groups = np.arange(len(real)) if real.groups is None else real.groups
    members = np.split(np.argsort(groups), np.cumsum(np.bincount(groups))[:-1])
    for _ in range(data_sets):
        drawn = [members[group] for group in rng.integers(len(members), size=size)]
        sample = real.take(np.concatenate(drawn))
        numbers = np.repeat(np.arange(size), [len(rows) for rows in drawn])
        yield sample if real.groups is None else replace(sample, groups=numbers)


def resampled(real: ScoredLabels, size: int, data_sets: int, seed: int = 1) -> Iterator[Outcome]:
    truth = Truth.of(Evaluation(real))
    return (outcome(Evaluation(sample), truth) for sample in resamples(real, size, data_sets, seed))


def resampled_pairs(real: ScoredLabels, size: int, data_sets: int, seed: int = 1) -> Iterator[Outcome]:
    """The second model is the first with its scores raised to the power 0.8 and rounded to two digits."""

    def both(scored: ScoredLabels) -> tuple[Evaluation, Evaluation]:
        changed = (scored.scores**0.8).round(2).clip(0.002, 0.998)
        return Evaluation(scored), Evaluation(replace(scored, scores=changed))

    truths = [Truth.of(model) for model in both(real)]
    return (paired_outcome(*both(sample), *truths) for sample in resamples(real, size, data_sets, seed))


def print_row(title: str, outcomes: Iterable[Outcome]) -> None:
    cells = (f"{100 * share:.0f} ({width:.1f})" for share, width in summary(outcomes).values())
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["simulated", "real"])
    parser.add_argument("--data-sets", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, default=DATA)
    given = parser.parse_args()

    print(f"| | {' | '.join(SHOWN)} |")
    if "simulated" in given.parts:
        for title, world in WORLDS.items():
            print_row(title, simulated(world, given.data_sets, given.seed))
        for title in PAIRED:
            print_row(f"Paired: {title}", simulated_pairs(WORLDS[title], given.data_sets, given.seed))
    if "real" in given.parts:
        sets = {name: read_score_set(name, given.data) for name in REAL}
        for prefix, draw in (("", resampled), ("Paired: ", resampled_pairs)):
            for name, size in REAL.items():
                print_row(f"{prefix}`{name}`", draw(sets[name], size, given.data_sets, given.seed))


if __name__ == "__main__":
    main()
