"""The real score sets as populations, with their true labels as the answers."""

import numpy as np

from benchmarks.score_sets import DATA
from mlcc.data.pairs import read_scored
from mlcc.data.scored import ScoredLabels

# For each set, a precision that some of its labels can reach.
PRECISIONS = {
    "voc-scores": 0.9,
    "chest-xray": 0.3,
    "ecg": 0.7,
    "tox21": 0.5,
    "goemotions": 0.5,
    "proteins": 0.5,
    "toxicity": 0.7,
    "music": 0.2,
    "ptbxl": 0.7,
}
_FILES = {
    "chest-xray": ("preds.csv", "labels.csv"),
    "goemotions": ("scores_dev.csv", "labels_dev.csv"),
    "ptbxl": ("scores_test.csv.gz", "labels_test.csv.gz"),
}


def read_set(name: str, by: str | None = None) -> ScoredLabels:
    """With no flag, so any groups are those that mlcc finds."""
    scores, truth = _FILES.get(name, ("scores.csv", "labels.csv"))
    return read_scored(DATA / name / scores, DATA / name / truth, by=by)


def some_labels(scored: ScoredLabels, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The true labels and the scores of random labels, on the rows where all of those are known."""
    labels = rng.permutation(scored.n_labels)[:most]
    truth, scores = scored.truth[:, labels], scored.scores[:, labels]
    known = (truth >= 0).all(1)
    return truth[known], scores[known].astype(np.float64)
