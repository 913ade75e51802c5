"""How well answers serve a second model, with the two models of `music` and its true labels as the answers.

python -m benchmarks.reuse [--draws 200]
"""

import argparse
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

import mlcc
from benchmarks.score_sets import DATA
from mlcc.calibration.thresholds.goals import Goal
from mlcc.console import silenced
from mlcc.data import Table
from mlcc.data.pairs import read_scored
from mlcc.data.population import Scores
from mlcc.data.questions import Questions
from mlcc.metrics.arithmetic import log_losses
from mlcc.sampling.drawing import draw
from mlcc.sampling.reuse import Learning


def reuse(draws: int) -> None:
    models = [
        read_scored(DATA / "music" / name, DATA / "music/labels.csv")
        for name in ("scores.csv", "scores_new.csv")
    ]
    old, new = (Table(each.ids, each.labels, each.scores) for each in models)
    truth, row_of = models[0].truth, {key: row for row, key in enumerate(old.ids)}
    positives, column_of = truth.sum(axis=0), {name: at for at, name in enumerate(old.labels)}
    assert (old.ids, old.labels) == (new.ids, new.labels)

    def answered(table: Table, seed: int, after: Questions | None = None) -> tuple[Questions, float]:
        """A sample with all its answers, and the share of them that was there already."""
        learning = Learning(seen=None if after is None else False)
        drawn = draw(Scores.of_table(table, False), 100, Goal(), seed, after, learning=learning)
        known = 1 - sum(drawn.open_questions()) / sum(len(each.ids) for each in drawn.draws)
        answers = [str(truth[row_of[key], column_of[name]]) for key, name in drawn.questions.pairs]
        drawn.questions.columns["answer"] = answers
        return drawn.questions, known

    found, covered = defaultdict(list), defaultdict(list)
    for seed in range(draws):
        first, _ = answered(old, seed)
        second, known = answered(new, seed, first)
        fresh, _ = answered(new, seed)
        by_chance = len(set(fresh.pairs) & set(first.pairs)) / len(fresh)
        for name, questions, share in (("`--after --unseen`", second, known), ("Fresh", fresh, by_chance)):
            rows = mlcc.estimate(new, questions.columns).per_label
            low, high = np.transpose([rows[label]["count_interval"] for label in new.labels])
            covers = ((low <= positives) & (positives <= high)).mean()
            found[name].append((share, covers, np.median((high - low) / positives)))
        comparison = mlcc.compare([first.columns, second.columns], {"old": old, "new": new})
        changes = _true_changes(old, new, truth, [comparison.top_rows[name] for name in new.labels])
        for measure, change in changes.items():
            mean = comparison.differences["new"][measure]
            covered[f"The mean of `{measure}`"].append(mean.low <= change.mean() <= mean.high)
        covered["All labels together"].append(
            all(
                each.low <= changes[measure][column_of[name]] <= each.high
                for name, of_label in comparison.per_label.items()
                for measure, each in of_label.items()
            )
        )

    print("| second sample | answered already | counts covered | median width ÷ count |\n|---|---|---|---|")
    for name, figures in found.items():
        share, covers, width = np.mean(figures, axis=0)
        print(f"| {name} | {share:.0%} | {covers:.1%} | {width:.2f} |")
    print("\n| interval of `compare` | covers |\n|---|---|")
    for name, hits in covered.items():
        print(f"| {name} | {np.mean(hits):.1%} |")


def _true_changes(old: Table, new: Table, truth: NDArray, top_rows: list[int]) -> dict[str, NDArray]:
    """For each label, the new model's measures minus the old one's, from all the true labels."""

    def measures(scores: NDArray) -> NDArray:
        found = np.take_along_axis(truth, np.argsort(-scores, axis=0), axis=0).cumsum(axis=0)
        losses = [log_losses(scores, logits=False, positive=side) for side in (True, False)]
        precision = found[np.subtract(top_rows, 1), np.arange(len(top_rows))] / top_rows
        return np.array([precision, np.where(truth == 1, *losses).mean(axis=0)])

    return dict(zip(("top_precision", "log_loss"), measures(new.values) - measures(old.values), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    with silenced():
        reuse(parser.parse_args().draws)


if __name__ == "__main__":
    main()
