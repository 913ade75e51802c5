"""Where the inputs of a table's rows are: image files, one of its columns, or a file of vectors."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlcc.data import Table
from mlcc.data.embeddings import dimensions_of, read_embeddings, vectors_of
from mlcc.data.images.locate import locate_images
from mlcc.data.matching import counts_its_rows, rows_match_by_id
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS, check_options, read_labels
from mlcc.data.texts import texts_of
from mlcc.errors import InputError
from mlcc.training.image_set import checked_images
from mlcc.training.labelled import LabelledSet
from mlcc.training.predictor import Predictor
from mlcc.training.settings import Kind


@dataclass(frozen=True, eq=False)
class InputSource:
    """With none of the three, they are images beside the table."""

    images: str | Path | None = None
    text: str | None = None
    embeddings: Any = None
    by_id_only: bool = False  # the embeddings' positions are those of another table's rows
    dimensions: list[str] | None = None  # the names of the training embeddings' columns

    def __post_init__(self) -> None:
        if len(self._flags) > 1:
            raise InputError(f"A run has one kind of input. Give either {' or '.join(self._flags.values())}.")

    @property
    def _flags(self) -> dict[Kind, str]:
        given: dict[Kind, Any] = {"images": self.images, "texts": self.text, "embeddings": self.embeddings}
        return {kind: f"--{kind.replace('texts', 'text')}" for kind in given if given[kind] is not None}

    @property
    def kind(self) -> Kind:
        return next(iter(self._flags), "images")

    def for_run(self, run: Predictor) -> Self:
        """With the columns that the run remembers, unless another was named for the texts."""
        if self._flags and self.kind != run.settings.inputs:
            raise InputError(
                f"{run.path} was trained on {run.settings.inputs}. Leave out {self._flags[self.kind]}."
            )
        return replace(
            self, text=run.text_column if self.text is None else self.text, dimensions=run.dimensions
        )

    def for_other_rows(self, train: LabelledSet, embeddings: Any) -> Self:
        """For held-out or test rows, which may have `embeddings` of their own."""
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
        """`table` with its inputs. It was read from `path`, with `self.reading(options)`."""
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
            return checked_images(table, paths, group=group, skip_bad=skip_bad)
        digests = [hashlib.sha256(content).hexdigest()[:32] for content in contents]
        groups = table.column(group) if group else None
        return LabelledSet(table.with_ids(), sources, digests, groups, self.kind, self.text, dimensions)

    def _embeddings(self, table: Table, options: ReadOptions) -> Table:
        embeddings = read_embeddings(self.embeddings, options, table.labels, self.dimensions)
        if self.by_id_only and (counts_its_rows(embeddings) or not rows_match_by_id(table, embeddings)):
            raise InputError(
                f"{embeddings.source} has no ids by which to find the rows of {table.source}. Give their "
                "vectors with --val-embeddings FILE, or in a grid with test_embeddings."
            )
        return embeddings

    def read(
        self, path: str | Path, options: ReadOptions = DEFAULTS, *, group: str | None = None
    ) -> LabelledSet:
        options = self.reading(replace(options, keep=(*options.keep, *filter(None, [group]))))
        table = read_labels(path, options)
        check_options(options, table)
        return self.joined(table, path, options, group=group)

    def read_for_run(
        self, run: Predictor, path: Path, options: ReadOptions, *, group: str | None = None
    ) -> LabelledSet:
        if run.settings.inputs == "embeddings" and not self._flags:
            raise InputError(
                f"{run.path} was trained on embeddings. Give those of {path} with --embeddings FILE."
            )
        return self.for_run(run).read(path, options, group=group)
