"""How well answers serve a second model, with the two models of `music` and its true labels as the answers.

python -m benchmarks.reuse [--draws 200]
"""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.score_sets import DATA
from mlcc.api.answer_comparison import AnswerComparison
from mlcc.api.sampling import estimate_sample
from mlcc.calibration.thresholds.goals import Goal
from mlcc.console import silenced
from mlcc.data import Table
from mlcc.data.pairs import read_scored
from mlcc.data.population import Scores
from mlcc.data.questions import Questions
from mlcc.metrics.arithmetic import log_losses
from mlcc.sampling.drawing import draw
from mlcc.sampling.reuse import Learning
from mlcc.sampling.two_models import Model, ModelContrasts

REUSED, FRESH = "`--after --unseen`", "Fresh"


def reuse(draws: int) -> None:
    show(list(measure(range(draws))))


def measure(seeds: Iterable[int]) -> Iterator[dict[str, Any]]:
    """For each seed, the figures of both kinds of second sample, and which intervals of `compare` cover."""
    folder = DATA / "music"
    scored = [read_scored(folder / name, folder / "labels.csv") for name in ("scores.csv", "scores_new.csv")]
    old, new = (Table(each.ids, each.labels, each.scores) for each in scored)
    assert (old.ids, old.labels) == (new.ids, new.labels)
    truth, positives = scored[0].truth, scored[0].truth.sum(axis=0)
    row_of, column_of = ({key: at for at, key in enumerate(keys)} for keys in (old.ids, old.labels))

    def answered(table: Table, seed: int, after: Questions | None = None) -> Model:
        scores, learning = Scores.of_table(table, False), Learning(seen=None if after is None else False)
        questions = draw(scores, 100, Goal(), seed, after, learning=learning).questions
        answers = [str(truth[row_of[key], column_of[name]]) for key, name in questions.pairs]
        questions.columns["answer"] = answers
        return Model.read(scores, questions)

    for seed in seeds:
        first = answered(old, seed)
        second, figures = answered(new, seed, first.answered.questions), {}
        for name, model in ((REUSED, second), (FRESH, answered(new, seed))):
            samples = list(zip(first.answered.samples, model.answered.samples, strict=True))
            known = sum(len(set(before.ids) & set(now.ids)) for before, now in samples)
            rows = estimate_sample(model.answered, None).per_label
            low, high = np.transpose([rows[label]["count_interval"] for label in new.labels])
            covers, width = (low <= positives) & (positives <= high), (high - low) / positives
            figures[name] = known / model.answered.answers, covers.mean(), np.median(width)

        result = AnswerComparison(["old", "new"], ModelContrasts(first, second))
        changes = _true_changes(old, new, truth, [result.top_rows[name] for name in new.labels])
        covered = {
            f"The mean of `{name}`": mean.low <= changes[name].mean() <= mean.high
            for name, mean in result.differences["new"].items()
        }
        covered["All labels together"] = all(
            each.low <= changes[name][column_of[label]] <= each.high
            for label, of_label in result.per_label.items()
            for name, each in of_label.items()
        )
        yield {"samples": figures, "compare": covered}


def show(draws: list[dict[str, Any]]) -> None:
    print("| second sample | answered already | counts covered | median width ÷ count |\n|---|---|---|---|")
    for name in (REUSED, FRESH):
        share, covers, width = np.mean([each["samples"][name] for each in draws], axis=0)
        print(f"| {name} | {share:.0%} | {covers:.1%} | {width:.2f} |")
    print("\n| interval of `compare` | covers |\n|---|---|")
    for name in draws[0]["compare"]:
        print(f"| {name} | {np.mean([each['compare'][name] for each in draws]):.1%} |")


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
