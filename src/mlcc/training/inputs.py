"""Where the inputs of a table's rows are: image files, one of its columns, or a file of vectors."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlcc.data import Table
from mlcc.data.embeddings import dimensions_of, read_embeddings, vectors_of
from mlcc.data.images.locate import locate_images
from mlcc.data.matching import ids_are_row_numbers, rows_match_by_id
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS, check_options, read_labels
from mlcc.data.texts import texts_of
from mlcc.errors import InputError
from mlcc.serving.inputs import InputOptions
from mlcc.training.image_set import checked_images
from mlcc.training.labelled import LabelledSet
from mlcc.training.predictor import Predictor


@dataclass(frozen=True, eq=False)
class InputSource(InputOptions):
    """Joins a table of labels to its inputs."""

    by_id_only: bool = False  # the embeddings follow another table's order, so only ids can match them

    def for_evaluation_rows(self, train: LabelledSet, embeddings: Any) -> Self:
        """Return the source for held-out or test rows, which may have `embeddings` of their own."""
        source = replace(self, dimensions=train.dimensions)
        return (
            replace(source, by_id_only=True) if embeddings is None else replace(source, embeddings=embeddings)
        )

    def reading(self, options: ReadOptions) -> ReadOptions:
        return replace(options, text=self.text)

    def joined(
        self,
        table: Table,
        path: str | Path,
        options: ReadOptions,
        *,
        group: str | None,
        skip_bad: bool = False,
    ) -> LabelledSet:
        """Join `table` to its inputs. It must have been read from `path`, with `self.reading(options)`."""
        sources: list[Any]
        dimensions = None
        if self.text is not None:
            sources = texts_of(table, self.text)
            contents = map(str.encode, sources)
        elif self.embeddings is not None:
            embeddings = self._embeddings(table, options)
            sources, dimensions = list(vectors_of(table, embeddings)), dimensions_of(embeddings)
            contents = map(np.ndarray.tobytes, sources)
        else:
            paths = locate_images(table, path, self.images)
            folder = Path(self.images or path)
            in_folder = all(file == folder / key for key, file in zip(table.ids or [], paths, strict=True))
            return replace(
                checked_images(table, paths, group=group, skip_bad=skip_bad), ids_in_folder=in_folder
            )
        digests = [hashlib.sha256(content).hexdigest()[:32] for content in contents]
        groups = table.column(group) if group else None
        return LabelledSet(
            table.with_ids(), sources, digests, groups, self.kind, self.text, dimensions, group_column=group
        )

    def _embeddings(self, table: Table, options: ReadOptions) -> Table:
        embeddings = read_embeddings(self.embeddings, options, table.labels, self.dimensions)
        if self.by_id_only and (ids_are_row_numbers(embeddings) or not rows_match_by_id(table, embeddings)):
            raise InputError(
                f"{embeddings.source} has no ids by which to find the rows of {table.source}. Give their "
                "vectors with --val-embeddings FILE, or in a grid with test_embeddings."
            )
        return embeddings

    def read(
        self, path: str | Path, options: ReadOptions = DEFAULTS, *, group: str | None = None
    ) -> LabelledSet:
        options = self.reading(replace(options, keep=(*options.keep, group)) if group else options)
        table = read_labels(path, options)
        check_options(options, table)
        return self.joined(table, path, options, group=group)

    def read_for_run(self, run: Predictor, path: Path, options: ReadOptions) -> LabelledSet:
        if run.settings.inputs == "embeddings" and not self._flags:
            raise InputError(
                f"{run.path} was trained on embeddings. Give those of {path} with --embeddings FILE."
            )
        return self.for_model(run).read(path, options)
