"""Turn 10% of the positives to 0, and count how many of them mlcc and cleanlab put in their first 500.

pip install cleanlab
python benchmarks/suggest.py FOLDER    # holds scores.csv and labels.csv
"""

import argparse
from pathlib import Path

import numpy as np

from mlcc.calibration.suggestions import Suggestions
from mlcc.data.pairs import read_scored
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels

SHARE = 0.1
FIRST = 500
SEEDS = range(5)


def flip(y: np.ndarray, seed: int) -> np.ndarray:
    positives = np.flatnonzero(y == 1)
    given = y.copy()
    given.flat[
        np.random.default_rng(seed).choice(positives, round(SHARE * len(positives)), replace=False)
    ] = 0
    return given


def ours(scores: np.ndarray, given: np.ndarray, y: np.ndarray) -> tuple[int, float]:
    """The flips found, and the most that mlcc expected to be real."""
    first = Suggestions.find(ScoredLabels.from_arrays(given, scores, logits=False), FIRST)
    return int((given != y)[first.rows, first.labels].sum()), float(first.real_at_most[-1])


def cleanlabs(scores: np.ndarray, given: np.ndarray, y: np.ndarray) -> dict[str, int]:
    """The flips found by each of cleanlab's ways to order single entries, and by its order of rows."""
    from cleanlab.multilabel_classification import filter, rank

    lists, flipped = [np.flatnonzero(row).tolist() for row in given], given != y
    quality = rank.get_label_quality_scores_per_class(lists, scores)
    adjusted = rank.get_label_quality_scores_per_class(lists, scores, adjust_pred_probs=True)
    issues = filter.find_multilabel_issues_per_class(lists, scores, n_jobs=1)
    orders = {"default": quality, "adjusted": adjusted, "flagged first": quality - issues}
    found = {
        name: int(flipped.flat[np.argsort(key, axis=None)[:FIRST]].sum()) for name, key in orders.items()
    }
    rows = np.argsort(rank.get_label_quality_scores(lists, scores))[:FIRST]
    return found | {"rows with a flip": int(flipped[rows].any(axis=1).sum())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    scored = read_scored(folder / "scores.csv", folder / "labels.csv")
    scores, y = (scored.scores, np.where(scored.truth == UNKNOWN, np.nan, scored.truth))
    for seed in SEEDS:
        given = flip(y, seed)
        found, at_most = ours(scores, given, y)
        print(
            f"seed {seed}, {(given != y).sum()} flips: mlcc finds {found}, at most {at_most:.0f}; ",
            end="",
        )
        print(f"cleanlab finds {cleanlabs(scores, given, y)}")


if __name__ == "__main__":
    main()
