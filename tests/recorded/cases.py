"""The results whose figures are on record: each kind of scores, on real data, through public names.

After a change that is meant to move a figure, record them again and explain the difference:

    python -m tests.recorded.cases
"""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import mlcc

DATA = Path(__file__).parents[3] / "shared/data"
RECORD = Path(__file__).with_name("figures.json")
GOALS = {
    "even": {},
    "f1": {"f1": True},
    "micro_f1": {"micro_f1": True},
    "miss_cost": {"miss_cost": 4},
    "recall": {"recall": 0.5},
    "precision": {"precision": 0.6},
    "specificity": {"specificity": 0.9},
    "row_recall": {"row_recall": 0.5},
}


@cache
def dense(name):
    """The true labels and the scores, as frames."""
    truth, scores = (pd.read_csv(DATA / name / file, index_col=0) for file in ("labels.csv", "scores.csv"))
    return truth[scores.columns], scores


@cache
def top_k(part, model=""):
    truth = mlcc.read_labels(DATA / f"subjects/{part}_labels.csv", sparse=True)
    return truth, mlcc.read_scores(next(DATA.glob(f"subjects/{model}{part}_scores.csv*")), sparse=True)


@cache
def answered(name):
    """Questions that the true labels have answered, and the scores that they were drawn from."""
    truth, scores = dense(name)
    questions = mlcc.sample(scores, per_label=120)
    pairs = zip(questions["id"], questions["label"], strict=True)
    return questions.assign(answer=[int(truth.at[key, label]) for key, label in pairs]), scores


def ecg_by_sex():
    patients = pd.read_csv(DATA / "ecg/labels.csv", index_col=0)
    return mlcc.evaluate(*dense("ecg"), groups=patients["age"], by=patients["sex"])


def bounded(name):
    truth, scores = dense(name)
    accumulator = mlcc.Accumulator(bounded=True)
    for rows in np.array_split(np.arange(len(truth)), 3):
        accumulator.update(truth.iloc[rows], scores.iloc[rows])
    return accumulator.compute()


def assessed(data, curve="pooled-beta", **parameters):
    truth, scores = data
    return mlcc.Calibrator(curve, **parameters).assess(scores, truth)


def fitted(data, **parameters):
    truth, scores = data
    with warnings.catch_warnings(action="ignore"):  # of labels with no threshold
        return mlcc.Calibrator(**parameters).fit(scores, truth)


def compared(truth, old, new, **options):
    return mlcc.compare(truth, {"old": old, "new": new}, **options)


CASES = {
    "dense voc": lambda: mlcc.evaluate(*dense("voc-scores")),
    "dense with unknown labels": lambda: mlcc.evaluate(*dense("tox21"), thresholds=0.3),
    "dense with groups and slices": ecg_by_sex,
    "dense compared": lambda: compared(*dense("ecg"), dense("ecg")[1] ** 0.5),
    "dense through a calibrator": lambda: mlcc.evaluate(
        *dense("ecg"), calibrator=fitted(dense("ecg"), recall=0.9)
    ),
    "dense assessed": lambda: assessed(dense("tox21"), precision=0.6),
    "dense assessed in a hierarchy": lambda: assessed(
        dense("proteins"), hierarchy=DATA / "proteins/IDPO_disorder_function.obo", f1=True
    ),
    "top-k": lambda: mlcc.evaluate(*top_k("test"), sparse=True, train_labels=top_k("validate")[0]),
    "top-k compared": lambda: compared(*top_k("test"), top_k("test", "tfidf_")[1], sparse=True),
    "top-k through a calibrator": lambda: mlcc.evaluate(
        *top_k("test"), calibrator=fitted(top_k("validate"), sparse=True, precision=0.5)
    ),
    "top-k assessed": lambda: assessed(top_k("validate"), "ranked", sparse=True, micro_f1=True),
    "answers": lambda: mlcc.evaluate(*answered("ecg")),
    "answers through a calibrator": lambda: mlcc.estimate(
        *answered("ecg")[::-1], calibrator=fitted(answered("ecg"), f1=True)
    ),
    "bounded": lambda: bounded("voc-scores"),
}
for _name, _goal in GOALS.items():
    CASES[f"dense fitted for {_name}"] = lambda goal=_goal: fitted(dense("ecg"), **goal)
    if _name != "specificity":
        CASES[f"top-k fitted for {_name}"] = lambda goal=_goal: fitted(top_k("test"), sparse=True, **goal)
    if _name != "row_recall":
        CASES[f"answers fitted for {_name}"] = lambda goal=_goal: fitted(answered("ecg"), **goal)


def figures_of(result):
    """The numbers of its JSON by their path. Those of all labels, or of a long list, are added up."""
    content, figures = result.to_dict(), {}
    labels = set(content["labels"])

    def add(path, value):
        if isinstance(value, dict):
            is_by_label = len(labels.intersection(value)) > len(value) / 2
            for key, item in value.items():
                add(path if is_by_label else f"{path}.{key}".lstrip("."), item)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                add(f"{path}.{index}" if "intervals" in path else path, item)
        elif isinstance(value, int | float):
            figures[path] = figures.get(path, 0) + value

    for key in ("format_version", "models", "sketches", "moments"):
        content.pop(key, None)
    content["slices"] = {name: part["ece"] for name, part in (content.get("slices") or {}).items()}
    content["flagged"] = len(content.get("flagged", ()))
    add("", content)
    return {path: float(f"{value:.7g}") for path, value in figures.items()}


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(figures_of(case()))}" for name, case in CASES.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
