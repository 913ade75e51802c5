"""A promised precision from samples as ecologists draw them, whose uneven weights no proof covers."""

from contextlib import suppress
from itertools import pairwise

import numpy as np

from benchmarks.promises.real_sets import read_set
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.data import Table
from mlcc.data.population import Population, Scores
from mlcc.sampling.bounds import lowest_bin_for_precision
from mlcc.sampling.sample import LabelSample

_ROWS, _TARGETS = 100_000, (0.9, 0.7)
_EDGES = [*np.round(np.arange(0.1, 1, 0.05), 2).tolist(), 2.0]
DESIGNS = {
    "Ten from each band of 0.05": dict.fromkeys(pairwise(_EDGES), 10),
    "50 from 0.1 to 0.85, and 50 above": {(0.1, 0.85): 50, (0.85, 2.0): 50},
}


def run(draws: int) -> None:
    """On `voc-scores`, resampled to 100,000 rows."""
    scored, rng = read_set("voc-scores"), np.random.default_rng(0)
    rows = rng.integers(len(scored), size=_ROWS)
    scores, truth = scored.scores[rows], scored.truth[rows]
    table = Table(None, scored.labels, scores)
    population = Population.from_scores(Scores.of_table(table, logits=False), bands=_EDGES[:-1])
    print("| sample | `--bands` | precision | positives kept | falls short |\n|---|---|---|---|---|")
    for name, sizes in DESIGNS.items():
        for told in (True, False):
            found = np.concatenate(
                [
                    _of_label(population, label, scores[:, label], truth[:, label], sizes, told, draws, rng)
                    for label in range(scored.n_labels)
                ]
            )
            for target, (kept, said) in zip(_TARGETS, found.transpose(1, 2, 0), strict=True):
                share, short = kept.sum() / truth.sum() / draws, np.mean(kept < target * said)
                print(
                    f"| {name} | {'yes' if told else 'no'} | {target} | {share:.2f} | {short:.1%} |",
                    flush=True,
                )


def _of_label(
    population: Population,
    label: int,
    scores: np.ndarray,
    y: np.ndarray,
    sizes: dict[tuple[float, float], int],
    told: bool,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws × targets × (the true yeses, all yeses)."""
    bins, numbers = population.bins(label), population.bin_of(scores)
    positives = np.bincount(bins.number.searchsorted(numbers), y)
    ends = population.bin_of(np.unique(list(sizes))[:-1]) if told else np.empty(0, np.intp)
    bands = [(np.flatnonzero((scores >= low) & (scores < high)), size) for (low, high), size in sizes.items()]
    found = np.zeros((draws, len(_TARGETS), 2))
    for of_draw in found:
        at = np.concatenate([rng.choice(rows, min(size, len(rows)), replace=False) for rows, size in bands])
        sample = LabelSample.picked(bins, [], scores[at], numbers[at], y[at].astype(np.float64), ends)
        for target, counts in zip(_TARGETS, of_draw, strict=True):
            with suppress(NoThreshold):
                first = lowest_bin_for_precision(sample, target, 0.95)
                counts[:] = positives[first:].sum(), bins.count[first:].sum()
    return found
