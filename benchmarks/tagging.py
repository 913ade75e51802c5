"""`mlcc.tag` on public data, with the true labels as the answers.

Run: python -m benchmarks.tagging OUT [coco banking ucmerced goemotions] [--test] [--parts PART...]

Without --test, a quarter of the training file is set aside and scored, for making choices. With
--test, the test file is scored. UC Merced has none, so a fixed quarter of it is its test set. Each figure is
kept in OUT, and a second call works out only those that are missing.

The parts: `curve` has the mAP after 0, 20, 50 and 100 answers a label, and `random` the same for random
questions. `checks` takes the model of 50 answers through calibration and a guarantee. `head` trains the full
attention head on those 50 answers, and is not run by default.
"""

import argparse
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

import mlcc
from benchmarks.score_sets import DATA
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.console import silenced
from mlcc.data import Table
from mlcc.data.options import ReadOptions
from mlcc.data.population import grid
from mlcc.sampling.bounds import lowest_bin_for_precision
from mlcc.sampling.fitting import above_last_noes
from mlcc.training.devices import Devices
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet
from mlcc.training.predictor import Predictor, probabilities
from mlcc.training.tagging.checking import Check

ANSWERS, GRID, ANSWERS_BEFORE_CHECKS, DRAWS = (0, 20, 50, 100), 10, 50, 40
CPU = Devices(torch.device("cpu"))


class DataSet(NamedTuple):
    train: str
    test: str | None
    source: InputSource
    reading: dict[str, Any] | None = None
    precision: float | None = None


DATA_SETS = {
    "coco": DataSet("coco/train.csv", "coco/val.csv", InputSource(), precision=0.9),
    "banking": DataSet("banking/train.csv", "banking/test.csv", InputSource(text="text"), precision=0.7),
    "ucmerced": DataSet("ucmerced/LandUse_Multilabeled.txt", None, InputSource(DATA / "ucmerced/images")),
    "goemotions": DataSet(
        "goemotions/train.tsv",
        "goemotions/dev.tsv",
        InputSource(text="0"),
        {"names": DATA / "goemotions/labels.txt", "label_column": "1", "id": "2", "header": False},
    ),
}


def read(data: DataSet, file: str) -> LabelledSet:
    return data.source.read(DATA / file, ReadOptions.from_keywords(**data.reading or {}))


def without_labels(rows: LabelledSet) -> pd.DataFrame:
    """All that the tagger gets to see."""
    if rows.kind == "texts":
        return pd.DataFrame({"id": rows.table.ids, "text": rows.sources})
    return pd.DataFrame({"id": [str(path.resolve()) for path in rows.sources]})


@dataclass
class Trial:
    data: DataSet
    folder: Path
    is_test: bool
    settings: dict[str, str | None]

    @cached_property
    def rows(self) -> tuple[LabelledSet, LabelledSet]:
        """Those to tag, and those to score."""
        pool = read(self.data, self.data.train)
        if self.data.test is None:
            pool, test = pool.split(0.25, seed=0)
        if not self.is_test:
            return pool.split(0.25, seed=1)
        return pool, test if self.data.test is None else read(self.data, self.data.test)

    @cached_property
    def truth(self) -> pd.DataFrame:
        pool = self.rows[0]
        return pd.DataFrame(pool.y, without_labels(pool)["id"], pool.labels)

    def opened(self, name: str) -> mlcc.Tagger:
        pool = self.rows[0]
        text = "text" if pool.kind == "texts" else None
        return mlcc.tag(
            without_labels(pool), self.folder / name, pool.labels, text, device="cpu", **self.settings
        )

    def answer(self, tagger: mlcc.Tagger, label: str, keys: list[str]) -> None:
        tagger.answer_many(label, self.truth[label][keys].to_dict())

    def teach(self, tagger: mlcc.Tagger, answers: int, *, at_random: bool = False) -> None:
        for number, label in enumerate(tagger.labels):
            while (missing := answers - len(tagger.answers(label))) > 0:
                keys = tagger.ask(label, len(tagger.ids) if at_random else min(GRID, missing))
                if at_random:
                    keys = (
                        np.random.default_rng([number, answers]).permutation(sorted(keys))[:missing].tolist()
                    )
                self.answer(tagger, label, keys)

    def raw_scores(self, run: Path, rows: LabelledSet) -> np.ndarray:
        """As `predict --raw` gives them, but through the feature cache."""
        return probabilities(Predictor(run, device="cpu").logits(rows, CPU))

    def mean_ap(self, run: Path) -> float:
        return mlcc.evaluate(self.rows[1].y, self.raw_scores(run, self.rows[1])).map

    def kept(self, name: str, work: Callable[[], Any]) -> Any:
        path = self.folder / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(work()))
        return json.loads(path.read_text())

    def curve(self, name: str) -> dict[int, float]:
        steps, taggers = ANSWERS[name == "random" :], []

        def point(answers: int) -> float:
            taggers[:] = taggers or [self.opened(name)]
            self.teach(tagger := taggers[0], answers, at_random=name == "random")
            if name == "curve" and answers == ANSWERS_BEFORE_CHECKS:
                (self.folder / "taught").mkdir(exist_ok=True)
                for file in tagger.path.glob("tagging.json*"):
                    shutil.copy(file, self.folder / "taught")
            return self.mean_ap(tagger.finish().path)

        return {n: round(self.kept(f"{name}-{n}", lambda n=n: point(n)), 3) for n in steps}

    def taught_again(self, name: str) -> mlcc.Tagger:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        shutil.copytree(self.folder / "taught", self.folder / name)
        return self.opened(name)

    def checks(self) -> dict[str, Any]:
        tagger, (pool, test) = self.taught_again("checks"), self.rows
        kept_back = tagger.ask(tagger.labels[0], len(tagger.ids), check=True)
        for label in tagger.labels:
            self.answer(tagger, label, tagger.ask(label, 20, check=True))
        run = tagger.finish()
        raw = self.raw_scores(run.path, test)
        before, after = (mlcc.evaluate(test.y, each) for each in (raw, run.calibrator.predict_proba(raw)))
        figures = {"raw ECE": before.ece, "ECE after 20": after.ece, "its floor": after.ece_floor}
        if (target := self.data.precision) is None:
            return figures

        tagger.set_goal(precision=target)
        for status in tagger.status():
            self.answer(tagger, status.name, tagger.ask(status.name, status.to_check, check=True))
        yes = tagger.finish().calibrator.predict(raw) == 1
        unseen = pool.take(self.truth.index.get_indexer(kept_back))
        scores, y = np.vstack([self.raw_scores(run.path, unseen), raw]), np.vstack([unseen.y, test.y])
        return figures | {
            "answers a label": np.mean([status.checked for status in tagger.status()]),
            "labels promised": sum(each.has_threshold for each in tagger.outcome),
            "positives kept": test.y[yes].sum() / test.y.sum(),
            "their precision": test.y[yes].mean(),
            **repeated_draws(scores, y, len(kept_back), target),
        }

    def head(self) -> float:
        tagger, (pool, test) = self.taught_again("answers"), self.rows
        answers = pd.DataFrame({label: tagger.answers(label) for label in tagger.labels}, dtype=float)
        run = mlcc.train(
            without_labels(pool).join(answers, on="id"),
            self.folder / "head",
            text="text" if pool.kind == "texts" else None,
            val=without_labels(test).join(pd.DataFrame(test.y, columns=test.labels)),
            blank="unknown",
            overwrite=True,
            device="cpu",
            **self.settings,
        )
        return self.mean_ap(run.path)


def repeated_draws(scores: np.ndarray, y: np.ndarray, rows: int, target: float) -> dict[str, float]:
    """These rows, which never taught, stand for all new rows. Each draw keeps back a sample of them.

    A label falls short where it gets a threshold, and its precision over all of them is below the target.
    """
    goal, rng, promised, short = Goal.from_parameters(precision=target), np.random.default_rng(0), 0, 0
    for draw in range(DRAWS):
        sample, ids = rng.integers(len(y), size=rows), [f"{draw} {row}" for row in range(rows)]
        for label in range(y.shape[1]):
            truth = dict(zip(ids, (y[sample, label] == 1).tolist(), strict=True))
            table = Table(ids, [str(label)], scores[sample, label, None])
            asked = Check(table, {}, goal, "", []).open_questions(100)
            answered = Check(table, {key: truth[key] for key in asked}, goal, "", []).tested().sample
            try:
                lowest = lowest_bin_for_precision(answered, target, goal.confidence)
            except NoThreshold:
                continue
            promised += 1
            threshold = above_last_noes(grid(False)[answered.bins.number[lowest]], answered)
            short += y[scores[:, label] >= threshold, label].mean() < target
    return {"promised in a draw": promised / DRAWS, "share of labels short": short / DRAWS / y.shape[1]}


def measure(trial: Trial, part: str) -> Any:
    if part in ("curve", "random"):
        return trial.curve(part)
    trial.curve("curve")
    if part == "head":
        return round(trial.kept(part, trial.head), 3)
    figures = trial.kept(part, lambda: {key: float(value) for key, value in trial.checks().items()})
    return {key: round(value, 4) for key, value in figures.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("data", nargs="*", default=list(DATA_SETS))
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--parts", nargs="+", default=["curve", "random", "checks"])
    parser.add_argument("--preset", help="give each its own OUT")
    parser.add_argument("--backbone", help="likewise")
    given = parser.parse_args()
    for data in given.data:
        folder = given.out / ("test" if given.test else "development") / data
        folder.mkdir(parents=True, exist_ok=True)
        trial = Trial(
            DATA_SETS[data], folder, given.test, {"preset": given.preset, "backbone": given.backbone}
        )
        for part in given.parts:
            with silenced():
                print(f"{data}, {part}: {measure(trial, part)}", flush=True)
