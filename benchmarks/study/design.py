"""The settings of the study, and which rows train, develop and judge in each."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import few_labels
from mlcc.data.options import ReadOptions
from mlcc.data.splits import folds
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet

_FOLDS = 3
_TEXTS_IN_A_PART, _TRAINING_PARTS, _DEVELOPING_PARTS = 500, [0, 1, 2, 7, 8], [3, 4, 5, 6]
DEVELOPING_SEED = 100  # no judged model has it, so a lucky draw does not carry over


class Round(NamedTuple):
    train: LabelledSet
    unseen: LabelledSet | None  # judged in this round alone


class Design(NamedTuple):
    development: LabelledSet  # never trained on: it chooses the form, and later fits the calibrators
    rounds: list[Round]
    test: LabelledSet


def in_folds(rows: LabelledSet, test: LabelledSet) -> Design:
    """A third to develop on. Each other row is judged once, by the model of the two folds that lack it."""
    developing = folds(len(rows), 3, groups=rows.split_groups) == 0
    rest = rows.take(np.flatnonzero(~developing))
    fold_of = folds(len(rest), _FOLDS, groups=rest.split_groups)
    rounds = [
        Round(rest.take(np.flatnonzero(fold_of != fold)), rest.take(np.flatnonzero(fold_of == fold)))
        for fold in range(_FOLDS)
    ]
    return Design(rows.take(np.flatnonzero(developing)), rounds, test)


def coco(data: Path) -> Design:
    return in_folds(*few_labels.coco(data, test=True))


def ucmerced(data: Path) -> Design:
    return in_folds(*few_labels.ucmerced(data, test=True))


def goemotions(data: Path) -> Design:
    """Parts that share no text, and are small enough to overfit. The test set is `dev.tsv`."""
    options = ReadOptions.from_keywords(names=data / "goemotions/labels.txt")
    rows, test = (
        InputSource(text="0").read(data / f"goemotions/{name}.tsv", options) for name in ("train", "dev")
    )
    part_of = folds(len(rows), len(rows) // _TEXTS_IN_A_PART, groups=rows.split_groups)
    rounds = [Round(rows.take(np.flatnonzero(part_of == part)), None) for part in _TRAINING_PARTS]
    return Design(rows.take(np.flatnonzero(np.isin(part_of, _DEVELOPING_PARTS))), rounds, test)


class Setting(NamedTuple):
    title: str
    design: Callable[[Path], Design]
    given: dict[str, Any]


SETTINGS = {
    "coco": Setting("MS-COCO, the default model", coco, {}),
    "ucmerced": Setting("UC Merced, the default model", ucmerced, {}),
    "text": Setting("GoEmotions, MiniLM frozen", goemotions, {"inputs": "texts"}),
    "text-finetuned": Setting(
        "GoEmotions, MiniLM fine-tuned", goemotions, {"inputs": "texts", "preset": "finetune", "epochs": 8}
    ),
}
