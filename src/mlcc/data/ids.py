"""Ids that name the same file, though one has folders or an extension that the other lacks."""

from collections import defaultdict
from collections.abc import Sequence

from mlcc.data.names import folded, split_suffix
from mlcc.errors import InputError, listed, quoted


def match_ids(
    wanted: Sequence[str], offered: Sequence[str], source: object, place: object
) -> list[int | None]:
    """For each id of `source`, the position of the one in `place` that it names, or None.

    Two ids fit where one is the end of the other: `C:\\photos\\a.jpg`, `photos/a.jpg`, `a.jpg` and `a`.
    Ids that disagree on a folder or an extension never do.
    """
    exact = {key: position for position, key in enumerate(offered)}
    matches = [exact.get(key) for key in wanted]
    if None not in matches:
        return matches
    index = _Index(offered)
    taken = {match: key for key, match in zip(wanted, matches, strict=True)}
    for row, key in enumerate(wanted):
        if matches[row] is not None or not (fits := index.fits(key)):
            continue
        if len(fits) > 1:
            raise InputError(
                f"{source}: id {quoted(key)} fits more than one in {place}: "
                f"{listed([offered[fit] for fit in fits])}. Add the folder or the extension to the id."
            )
        if (earlier := taken.setdefault(fits[0], key)) != key:
            raise InputError(
                f"{source}: ids {quoted(earlier)} and {quoted(key)} both fit {quoted(offered[fits[0]])} in "
                f"{place}. Keep their folders and extensions on both sides."
            )
        matches[row] = fits[0]
    return matches


class _Index:
    def __init__(self, ids: Sequence[str]) -> None:
        self._suffixes: list[str] = []
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._ending_in: dict[str, list[int]] = defaultdict(list)
        for position, key in enumerate(ids):
            (whole, *shorter), suffix = _tails(key)
            self._suffixes.append(suffix)
            self._whole[whole].append(position)
            for tail in shorter:
                self._ending_in[tail].append(position)

    def fits(self, key: str) -> list[int]:
        """The ids that share the most with `key`."""
        (whole, *shorter), suffix = _tails(key)
        rounds = [self._whole.get(whole), self._ending_in.get(whole), *map(self._whole.get, shorter)]
        for candidates in filter(None, rounds):
            if fits := [at for at in candidates if not suffix or self._suffixes[at] in ("", suffix)]:
                return fits
        return []


def _tails(key: str) -> tuple[list[str], str]:
    """Return a path's suffixes, from the whole path to the file's stem, and its extension separately."""
    path, bar, times = folded(key).partition(" | ")
    stem, suffix = split_suffix(path.replace("\\", "/"))
    parts = [part for part in stem.split("/")[-32:] if part not in ("", ".", "..")] or [stem]
    return ["/".join(parts[start:]) + bar + times for start in range(len(parts))], suffix
