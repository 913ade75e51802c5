"""MS-COCO 2014 from its download folder, as the multi-label literature uses it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.data.matching import select_labels
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_labels
from mlcc.data.table import Table
from mlcc.errors import InputError


def read_coco2014(folder: str | Path) -> tuple[Table, Table]:
    """train2014 and val2014, without the images that have no annotation. Ids are paths from `folder`."""
    folder = Path(folder)
    places = [_places(folder, split) for split in ("train2014", "val2014")]
    train, test = (_read(*place) for place in places)
    return train, select_labels(test, train.labels)


def _places(folder: Path, split: str) -> tuple[Path, str]:
    file = f"instances_{split}.json"
    annotations = next(
        (path for path in (folder / "annotations" / file, folder / file) if path.is_file()), None
    )
    images = next((name for name in (split, f"images/{split}") if (folder / name).is_dir()), None)
    if annotations is None or images is None:
        lacking = f"annotations/{file}" if annotations is None else f"the folder {split}"
        raise InputError(
            f"{folder} lacks {lacking}. Unpack train2014.zip, val2014.zip and "
            "annotations_trainval2014.zip there, or set `folder` in the grid to where they are."
        )
    return annotations, images


def _read(annotations: Path, images: str) -> Table:
    table = read_labels(annotations, ReadOptions(blank="absent"))
    table = table.take(np.flatnonzero(table.values.any(axis=1)))
    return replace(table, ids=[f"{images}/{name}" for name in table.ids or []])
