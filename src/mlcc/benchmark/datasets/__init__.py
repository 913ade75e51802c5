"""A grid's data sets, as training and test rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcc.benchmark.datasets.coco2014 import read_coco2014
from mlcc.benchmark.datasets.digits import compose
from mlcc.benchmark.datasets.visual_genome import read_visual_genome
from mlcc.benchmark.grid import Dataset
from mlcc.data.options import ReadOptions
from mlcc.errors import InputError
from mlcc.training.image_set import checked_images
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet, check_apart

_DIGIT_ROWS = 600


class Split(NamedTuple):
    train: LabelledSet
    test: LabelledSet


def load_dataset(name: str, spec: Dataset, base: Path, out: Path) -> Split:
    """Paths in `spec` are relative to `base`, the grid file's folder."""

    def path(key: str) -> Path:
        if getattr(spec, key) is None:
            raise InputError(f"The data set {name!r} has the format {spec.format!r}, and so needs `{key}`.")
        return base / Path(getattr(spec, key)).expanduser()

    images, embeddings, test_embeddings = (
        getattr(spec, key) and path(key) for key in ("images", "embeddings", "test_embeddings")
    )
    source, options = InputSource(images, spec.text, embeddings), _options(spec.reading, base)

    def table(file: Path, source: InputSource = source) -> LabelledSet:
        return source.read(file, options, group=spec.group)

    if spec.format == "digits":
        rows = spec.rows or _DIGIT_ROWS
        train, test = map(table, compose(out / "data" / name, rows, rows // 2))
    elif spec.format == "table" and spec.test is None:
        train, test = table(path("train")).split(spec.test_share, seed=0)
    elif spec.format == "table":
        train = table(path("train"))
        test = table(path("test"), source.for_evaluation_rows(train, test_embeddings))
        check_apart(train, test)
    else:  # the published protocols: damaged files are skipped, and the test set is taken as it is
        folder = path("folder")
        split = path("split") if spec.split else None
        tables = (
            read_coco2014(folder)
            if spec.format == "coco2014"
            else read_visual_genome(folder, split, spec.labels)
        )
        train, test = (
            checked_images(part, [folder / key for key in part.ids or []], group=None, skip_bad=True)
            for part in tables
        )
    if spec.spare_test:
        train, test = train.split(spec.test_share, seed=1)
    return Split(_subsampled(train, spec), test.with_labels(train.labels))


def _options(reading: dict[str, Any], base: Path) -> ReadOptions:
    if isinstance(names := reading.get("names"), str) and "," not in names:
        reading = reading | {"names": base / Path(names).expanduser()}
    return ReadOptions.from_keywords(**reading)


def _subsampled(train: LabelledSet, spec: Dataset) -> LabelledSet:
    """Keep a random part of the rows or of the known labels. A smaller draw lies within a larger one."""
    rng = np.random.default_rng(0)
    order, draws = rng.permutation(len(train)), rng.random(train.y.shape, np.float32)
    if spec.known < 1:
        train = replace(
            train, table=replace(train.table, values=np.where(draws < spec.known, train.y, np.nan))
        )
    return train.take(np.sort(order[: spec.rows])) if spec.rows else train
