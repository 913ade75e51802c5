"""Visual Genome 500 from its download folder, with a seeded split or the community's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcc.console import note
from mlcc.data.folders import files_in
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import parsing, read_json, read_text
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.reading import read_labels
from mlcc.data.sources import check_exists
from mlcc.data.table import Table, unnamed_labels
from mlcc.errors import InputError, listed

TEST_IMAGES = 10_000
_DAMAGED = {"1592.jpg", "1722.jpg", "4616.jpg", "4617.jpg"}
_IMAGE_FOLDERS = ("VG_100K", "VG_100K_2")


def read_visual_genome(
    folder: str | Path, split_folder: str | Path | None = None, labels: int | None = None
) -> tuple[Table, Table]:
    """Training and test rows. Ids are paths from `folder`.

    `split_folder` holds the community's train_list_500.txt, test_list_500.txt and
    vg_category_500_labels_index.json, whose labels have numbers and no names.
    `labels` keeps only the first ones, which are the commonest. The 200 of the authors' code are made so.
    """
    folder = Path(folder)
    paths = {
        name: f"{images}/{name}" for images in _IMAGE_FOLDERS for name in files_in(folder / images, {".jpg"})
    }
    if not paths:
        raise InputError(
            f"{folder} has no images in {' or '.join(_IMAGE_FOLDERS)}. Unpack images.zip, images2.zip and "
            "objects.json.zip there, or set `folder` in the grid to where they are."
        )
    splits = _seeded_split(folder) if split_folder is None else _community_split(Path(split_folder))
    splits = [table.with_labels(range(len(table.labels))[:labels]) for table in splits]
    train, test = (
        replace(table, ids=[paths.get(name, f"{_IMAGE_FOLDERS[0]}/{name}") for name in table.ids or []])
        for table in splits
    )
    return train, test


def _seeded_split(folder: Path) -> list[Table]:
    # In the published protocol, an image with no objects has none of the labels.
    table = read_labels(folder / "objects.json", ReadOptions(blank="absent"))
    # In order of name, so that the draw does not depend on the order of the file.
    rows = np.array(
        [
            row
            for name, row in sorted((name, row) for row, name in enumerate(table.ids or []))
            if name not in _DAMAGED
        ]
    )
    size = TEST_IMAGES
    if len(rows) < 2 * TEST_IMAGES:
        size = max(1, len(rows) // 10)
        note(f"{folder} holds only {counted(len(rows), 'image')}, so a tenth of them are the test set.")
    # RandomState's stream is frozen, so every version of numpy draws the same images.
    drawn = np.random.RandomState(0).permutation(rows)
    return [table.take(np.sort(part)) for part in (drawn[size:], drawn[:size])]


def _community_split(folder: Path) -> list[Table]:
    index, *lists = (
        folder / name
        for name in ("vg_category_500_labels_index.json", "train_list_500.txt", "test_list_500.txt")
    )
    for path in (index, *lists):
        check_exists(path)
    with parsing(index, "an object from file names to label numbers"):
        present = {
            name: {str(int(number)) for number in numbers} for name, numbers in read_json(index).items()
        }
    tables = []
    for path in lists:
        names = [name for name in read_text(path).split() if name not in _DAMAGED]
        if missing := [name for name in names if name not in present]:
            raise InputError(f"{index} has no labels for {listed(missing)}, which {path.name} lists.")
        tables.append(
            from_annotated([Annotated(name, present[name]) for name in names], unnamed_labels(500), path)
        )
    return tables
