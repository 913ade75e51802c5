"""Labelled images, checked before any long work starts."""

from pathlib import Path

import numpy as np

from mlcc.console import note, progress
from mlcc.data import Table
from mlcc.data.images.decode import find_bad_images
from mlcc.errors import InputError
from mlcc.files import file_digest
from mlcc.training.labelled import LabelledSet


def checked_images(table: Table, paths: list[Path], *, group: str | None, skip_bad: bool) -> LabelledSet:
    if group:
        table.column(group)  # report a wrong column name before the slow reading of the images
    if bad := find_bad_images(paths):
        heading = f"{len(bad):,} of the {len(paths):,} images of {table.source} cannot be read"
        if len(bad) == len(paths):
            raise InputError(
                f"{heading}, such as {paths[0]}: {bad[0]}. Say where they are with --images DIR. "
                "For other inputs, pass --text COLUMN or --embeddings FILE."
            )
        causes = "".join(f"\n  {paths[row]}: {cause}" for row, cause in bad.items())
        if not skip_bad:
            raise InputError(f"{heading}:{causes}\nMend them, or leave them out with --skip-bad-images.")
        note(f"{heading}, and are left out:{causes}")
        good = np.array([row for row in range(len(paths)) if row not in bad])
        table, paths = table.take(good), [paths[row] for row in good]
    digests = []
    with progress("Reading images", len(paths)) as advance:
        for path in paths:
            digests.append(file_digest(path))
            advance(1)
    return LabelledSet(table, paths, digests, table.column(group) if group else None, group_column=group)
