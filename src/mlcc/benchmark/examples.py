"""The labels and the single rows that the figures show: those that the user names, or telling ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from mlcc.benchmark.datasets import Split
from mlcc.data import Table
from mlcc.errors import InputError, check_choice, did_you_mean, listed
from mlcc.training.image_set import checked_images
from mlcc.training.labelled import LabelledSet


class Example(NamedTuple):
    row: LabelledSet  # of one row
    test_row: int | None  # its place in the test set, whose scores are stored


@dataclass(frozen=True)
class Subjects:
    """The labels and rows of one data set that the user named with --label and --example."""

    labels: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def find_subjects(
    splits: dict[str, Split], labels: Sequence[str], examples: Sequence[str]
) -> dict[str, Subjects]:
    """Look the named labels and rows up in each data set. Each must be in at least one."""
    found = {dataset: Subjects() for dataset in splits}
    all_labels = {label for split in splits.values() for label in split.test.labels}
    for label in dict.fromkeys(labels):
        if label not in all_labels:
            raise InputError(
                f"--label {label!r} is no label of {listed(splits)}.{did_you_mean(label, all_labels)} "
                "Repeat the flag for each label."
            )
        for dataset, split in splits.items():
            if label in split.test.labels:
                found[dataset].labels.append(label)
    for name in dict.fromkeys(examples):
        by_dataset = {dataset: row for dataset, split in splits.items() if (row := _find_row(name, split))}
        for dataset, example in (by_dataset or _read_image(name, splits)).items():
            found[dataset].examples.append(example)
    return found


def _find_row(name: str, split: Split) -> Example | None:
    """Find a row by its id, or else by its file's name with or without the suffix. Test rows come first."""
    for rows in (split.test, split.train):
        ids = rows.table.ids or []
        places = [at for at, key in enumerate(ids) if key == name] or [
            at for at, path in enumerate(map(PurePosixPath, ids)) if name in (path.name, path.stem)
        ]
        if len(places) > 1:
            raise InputError(
                f"--example {name!r} fits {listed([ids[at] for at in places])}. Give a whole id."
            )
        if places:
            return Example(rows.take(np.array(places)), places[0] if rows is split.test else None)
    return None


def _read_image(argument: str, splits: dict[str, Split]) -> dict[str, Example]:
    """An image from elsewhere with its true labels, as in "photo.jpg=cat,dog"."""
    file, _, label_list = argument.rpartition("=")
    path, labels = Path(file).expanduser(), [label.strip() for label in label_list.split(",")]
    if file and not path.is_file():
        raise InputError(f"--example {argument!r}: there is no file {path}.")
    if not file:
        ids = next(iter(splits.values())).test.table.ids or []
        raise InputError(
            f"--example {argument!r} is no row of {listed(splits)}. Give a row's id, such as {ids[0]!r}, "
            "or an image file and its true labels, as in --example photo.jpg=cat,dog."
        )
    all_labels = {label: None for _, test in splits.values() for label in test.labels}
    for label in labels:
        check_choice("label of --example", label, all_labels)
    found = {}
    for dataset, (_, test) in splits.items():
        if test.kind == "images" and set(labels) <= set(test.labels):
            table = Table([path.name], test.labels, np.isin(test.labels, labels)[None].astype(np.float32))
            row = checked_images(replace(table, source="--example"), [path], group=None, skip_bad=False)
            found[dataset] = Example(row, None)
    if not found:
        raise InputError(
            f"--example {argument!r}: no data set of images has all of the labels {listed(labels)}."
        )
    return found


def most_confusing_rows(test: LabelledSet, mean_scores: np.ndarray, count: int) -> list[Example]:
    """The rows in which an absent label scores highest, each for another label.

    The scores are the mean over all the compared runs. Picking one method's worst mistakes would flatter the
    others, since any second run makes other mistakes.
    """
    has_true_label = (test.y == 1).any(axis=1, keepdims=True)
    wrong = np.where((test.y == 0) & has_true_label, mean_scores, -1)
    rows = wrong.argmax(axis=0)[np.argsort(-wrong.max(axis=0), kind="stable")]
    return [Example(test.take(np.array([row])), row) for row in list(dict.fromkeys(rows.tolist()))[:count]]
