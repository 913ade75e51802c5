"""Labelled inputs of any kind: images, texts or embeddings."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from mlcc.console import note
from mlcc.data import Table
from mlcc.data.matching import select_labels
from mlcc.data.names import counted, folded
from mlcc.data.splits import holdout
from mlcc.data.table import ROW_NUMBERS
from mlcc.errors import InputError, listed, quoted
from mlcc.serving.scorer import NOUNS, Kind

_MAX_DUPLICATE_SHARE = 0.2  # with more held-out rows among the training rows, it is a leak and not chance


def _short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


NO_GROUPS = _short_digest(json.dumps(None).encode())  # in the fingerprint of rows that have none


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """A table of labels, with the input of each row."""

    table: Table
    sources: list[Any]  # what the encoder reads: paths, texts or vectors
    digests: list[str]  # a hash of each source's content
    groups: list[str] | None = None
    kind: Kind = "images"
    text_column: str | None = None
    dimensions: list[str] | None = None  # the names of the embeddings' columns, if they have any
    ids_in_folder: bool = False  # whether the ids are the images' paths within a folder that the user named
    group_column: str | None = None

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def noun(self) -> str:
        """What messages call one row."""
        return NOUNS[self.kind]

    @property
    def labels(self) -> list[str]:
        return self.table.labels

    @property
    def y(self) -> NDArray[np.float32]:
        return self.table.values.astype(np.float32, copy=False)

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """The rows with a known label."""
        return np.count_nonzero(~np.isnan(self.y), axis=1) > 0

    @property
    def split_groups(self) -> list[str] | None:
        """Each row's group for splitting: the user's groups, merged wherever two rows have the same input."""
        if len(set(self.digests)) == len(self):
            return self.groups
        linked = DisjointSet(self.groups or self.digests)
        first_group: dict[str, str] = {}
        for digest, group in zip(self.digests, self.groups or self.digests, strict=True):
            linked.merge(first_group.setdefault(digest, group), group)
        return [linked[group] for group in self.groups or self.digests]

    def table_of(self, values: np.ndarray) -> Table:
        """Wrap scores or targets for these rows in a table.

        Row numbers keep their header, so that they are still matched by position.
        """
        header = ROW_NUMBERS if self.table.id_column == ROW_NUMBERS else "id"
        return Table(self.table.ids, self.labels, values, id_column=header)

    @property
    def texts(self) -> dict[str, str] | None:
        """The texts by id, for a report to show. None for other kinds of input."""
        return dict(zip(self.table.ids or [], self.sources, strict=True)) if self.kind == "texts" else None

    def take(self, rows: NDArray[np.integer]) -> Self:
        def taken(items: Sequence) -> list:
            return [items[row] for row in rows]

        return replace(
            self,
            table=self.table.take(rows),
            sources=taken(self.sources),
            digests=taken(self.digests),
            groups=self.groups and taken(self.groups),
        )

    def with_labels(self, labels: list[str]) -> Self:
        """Return these rows with a model's labels, in its order.

        Others are left out, since the model cannot score them.
        """
        table = self.table
        wanted, own = set(map(folded, labels)), set(map(folded, self.labels))
        extra = [name for name in self.labels if folded(name) not in wanted]
        if table.omits_unused_labels and extra:
            _check_no_misspelling(table, extra, [name for name in labels if folded(name) not in own])
            table = select_labels(table, [name for name in self.labels if folded(name) in wanted])
        elif table.named and extra and wanted <= own:
            note(f"{table.source}: left out {listed(extra)}, not being among the labels in use.")
        return replace(self, table=select_labels(table, labels))

    def held_out(self, share: float, seed: int) -> NDArray[np.intp]:
        """Choose rows that hold about this share of each label's positives."""
        return holdout(self.y, share, groups=self.split_groups, seed=seed)[1]

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        held = self.held_out(share, seed)
        return self.take(np.setdiff1d(np.arange(len(self)), held)), self.take(held)

    def fingerprint(self) -> dict[str, int | str]:
        """Tells whether a resumed run has the same data, wherever its files now lie."""
        parts = {
            self.kind: json.dumps(self.digests).encode(),
            "labels": np.nan_to_num(self.y, nan=-1).tobytes(),
            "groups": json.dumps(self.groups).encode(),
        }
        return {"rows": len(self)} | {name: _short_digest(part) for name, part in parts.items()}


def _check_no_misspelling(table: Table, extra: list[str], unlisted: list[str]) -> None:
    """Refuse labels that look like another spelling of the model's, which would be read as absent."""
    if len(extra) == len(table.labels):
        raise InputError(
            f"{table.source} lists {listed(extra)}, and none of the labels in use: {listed(unlisted)}. "
            "Name the labels alike in both files."
        )
    for name in extra:
        if near := get_close_matches(name, unlisted, n=1, cutoff=0.8):
            raise InputError(
                f"{table.source} lists {name!r}, which is not among the labels in use, and never lists "
                f"{near[0]!r}. If they are one label, spell it alike. If not, take {name!r} out of that file."
            )


def check_apart(train: LabelledSet, val: LabelledSet) -> None:
    """Refuse validation rows that overlap the training rows, as they would flatter the calibration."""
    if val.kind == "embeddings" and len(val.sources[0]) != len(train.sources[0]):
        raise InputError(
            f"The embeddings of {train.table.source} have a width of {len(train.sources[0]):,}, and those of "
            f"{val.table.source} of {len(val.sources[0]):,}. All must come from one model."
        )
    trained_on = {digest: row for row, digest in enumerate(train.digests)}
    duplicates = [(row, trained_on[digest]) for row, digest in enumerate(val.digests) if digest in trained_on]
    files = f"both {train.table.source} and {val.table.source}"
    if duplicates and val.kind != "images" and len(duplicates) <= _MAX_DUPLICATE_SHARE * len(val):
        # Short texts such as "Thank you!" recur in any sample, and will in new rows too.
        note(
            f"{len(duplicates):,} of the {counted(len(val), val.noun)} of {val.table.source} are in "
            f"{train.table.source} too. They stay in both."
        )
    elif duplicates:
        plural = f"{val.noun.capitalize()}s"
        if val.table.split and not train.table.split:
            raise InputError(
                f"{plural} of the part {val.table.split!r} are among the training rows too: "
                f"{listed([_row_name(val, row) for row, _ in duplicates])}. Choose the part to train on with "
                f"--split NAME."
            )
        names, original = [_row_name(val, row) for row, _ in duplicates], _row_name(train, duplicates[0][1])
        copy_note = "" if names[0] == original else f" The first is a copy of {quoted(original)}."
        raise InputError(
            f"{plural} are in {files}: {listed(names)}.{copy_note} Take them out of one of the two."
        )
    if shared := sorted(set(train.groups or ()) & set(val.groups or ())):
        raise InputError(
            f"Groups are in {files}: {listed(shared)}. Keep each group on one side. If the model is only "
            "meant for new rows of the same groups, pass --no-group, and no --group."
        )


def _row_name(rows: LabelledSet, row: int) -> str:
    return (rows.table.ids or [])[row] if rows.kind == "embeddings" else str(rows.sources[row])
