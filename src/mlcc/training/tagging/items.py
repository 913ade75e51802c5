"""The distinct images or texts, and which of them are kept back from teaching."""

from collections.abc import Collection, Sequence

import numpy as np

from mlcc.data.names import counted, folded
from mlcc.errors import InputError, quoted
from mlcc.sampling.permanent_numbers import key_from, numbers_of
from mlcc.training.labelled import LabelledSet
from mlcc.training.tagging.answers import Value

KEPT_BACK = 0.3
_MIN_ITEMS = 10


class Items:
    """The distinct inputs in a fixed, random-looking order, with those that may teach first.

    Copies of one input are one item, and an item's position in the order is its place. Whether it teaches or
    is kept back for checking follows from a hash of its content or its group, so new rows do not move it.
    """

    def __init__(self, rows: LabelledSet, seeds: Sequence[LabelledSet], taught: Collection[str]) -> None:
        """`taught` has the digests that were asked about for teaching. Their groups are never kept back."""
        self.rows = rows
        _, group_numbers = np.unique(rows.split_groups or rows.digests, return_inverse=True)
        draws = numbers_of(rows.groups or rows.digests, key_from("kept back"))
        may_teach = (draws >= KEPT_BACK) | np.array([digest in taught for digest in rows.digests])
        kept_back = ~np.isin(group_numbers, group_numbers[may_teach])
        _, first_rows = np.unique(rows.digests, return_index=True)
        sort_keys = numbers_of(rows.digests, key_from("order"))
        first_rows = first_rows[np.lexsort([sort_keys[first_rows], kept_back[first_rows]])]

        all_ids = rows.table.ids or []
        self.ids = [all_ids[row] for row in first_rows]
        self.sources = [rows.sources[row] for row in first_rows]
        self.digests = [rows.digests[row] for row in first_rows]
        self.teaching = int((~kept_back[first_rows]).sum())  # the items before this place may teach
        self.groups = group_numbers[first_rows]
        self.place_of = {digest: place for place, digest in enumerate(self.digests)}
        self.places = np.array([self.place_of[digest] for digest in rows.digests])  # for each row
        self._place_of_id = dict(zip(all_ids, self.places.tolist(), strict=True))
        self._existing_labels = _existing_labels(seeds)
        self._check_ids(all_ids)
        self._check_enough()

    def __len__(self) -> int:
        return len(self.ids)

    def place(self, key: str) -> int:
        if (place := self._place_of_id.get(str(key))) is None:
            raise InputError(f"{self.rows.table.source} has no id {quoted(key)}.")
        return place

    def known(self, label: str, answers: dict[str, Value]) -> dict[int, Value]:
        """Return what is known of a label, by place: the existing labels, overruled by `answers`."""
        by_digest = self._existing_labels.get(folded(label), {}) | answers
        return {self.place_of[key]: value for key, value in by_digest.items() if key in self.place_of}

    def to_check(self, *, one_per_group: bool) -> np.ndarray:
        """The places of the items that check questions are drawn from."""
        kept = np.arange(self.teaching, len(self))
        return np.sort(kept[np.unique(self.groups[kept], return_index=True)[1]]) if one_per_group else kept

    def _check_ids(self, ids: list[str]) -> None:
        """An answer comes with an id, which must therefore name one item."""
        for key, place in zip(ids, self.places, strict=True):
            if self._place_of_id[key] != place:
                raise InputError(
                    f"{self.rows.table.source} gives the id {quoted(key)} to different {self.rows.noun}s. "
                    "Give each its own, or pass more --id."
                )

    def _check_enough(self) -> None:
        source, noun = self.rows.table.source, self.rows.noun
        if len(self) >= _MIN_ITEMS and 0 < self.teaching < len(self):
            return
        if len(self) >= _MIN_ITEMS and self.rows.groups:
            raise InputError(
                f"{source} has {counted(len(set(self.rows.groups)), 'group')}, too few to keep some back for "
                "checking. Add more, or pass --no-group if the rows of a group are not alike."
            )
        raise InputError(
            f"{source} has {counted(len(self), f'distinct {noun}')}, too few to teach with some and check "
            "with the others. Add more."
        )


def _existing_labels(sets: Sequence[LabelledSet]) -> dict[str, dict[str, Value]]:
    """Index the known labels by folded name and then by digest. Copies that disagree count as unsure."""
    seeds: dict[str, dict[str, Value]] = {}
    for rows in sets:
        for name, column in zip(rows.labels, rows.y.T, strict=True):
            own = seeds.setdefault(folded(name), {})
            for row in np.flatnonzero(~np.isnan(column)):
                digest, value = rows.digests[row], bool(column[row])
                own[digest] = value if own.get(digest, value) == value else None
    return seeds
