"""Drift between random halves of a set, which should be rare, and between two kinds of chest film."""

import numpy as np

from benchmarks.promises.real_sets import PRECISIONS, read_set
from mlcc.calibration.drift import drifts, sketches_of_scored
from mlcc.data import Table
from mlcc.data.population import Population, Scores
from mlcc.data.scored import ScoredLabels


def drifted(old: ScoredLabels, new: ScoredLabels) -> list[str]:
    population = Population.from_scores(Scores.of_table(Table(None, new.labels, new.scores), new.logits))
    return [name for name, found in drifts(sketches_of_scored(old) or {}, population).items() if found]


def run(draws: int) -> None:
    films, rng = read_set("chest-xray", by="view"), np.random.default_rng(0)
    found = drifted(*(films.take(np.flatnonzero(films.slices == view)) for view in ("PA", "AP")))
    print(f"From PA to AP films, {len(found)} of {films.n_labels} labels drift: {', '.join(found)}")
    for name in PRECISIONS:
        scored, flags = read_set(name), 0
        units = np.arange(len(scored)) if scored.groups is None else scored.groups
        for _ in range(draws):
            first = (rng.random(units.max() + 1) < 0.5)[units]
            flags += bool(drifted(scored.take(np.flatnonzero(first)), scored.take(np.flatnonzero(~first))))
        print(
            f"{name}, halved by {scored.grouped_by or 'row'}: drift in {flags} of {draws} draws", flush=True
        )
