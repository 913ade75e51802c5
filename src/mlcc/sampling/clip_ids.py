"""The id of a clip: its recording's path, in one part or several, and then its start and its end."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

_TIME = re.compile(r"(\d+:){0,2}\d*\.?\d+(e-\d+)?")  # seconds, or minutes:seconds

_Parts = tuple[str | tuple[int, float], ...]


def split_clip_id(key: str) -> tuple[str, list[float]]:
    """The recording's path, and none, one or two times in seconds."""
    parts, times = key.split(" | "), list[float]()
    while len(parts) > 1 and len(times) < 2 and _TIME.fullmatch(parts[-1]):
        units = reversed(parts.pop().split(":"))
        times.insert(0, sum(float(unit) * 60**power for power, unit in enumerate(units)))
    return "/".join(parts), times


class ShortIds:
    """Ids that may lack a folder, a recording or an end, as those in the tables of mlcc 0.2 do."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids: dict[_Parts, list[str]] = defaultdict(list)
        for key in ids:
            self._ids[_parts(key)].append(key)
        self._beginnings = {parts[:end] for parts in self._ids for end in range(len(parts) + 1)}

    def within(self, whole_id: str) -> Iterator[str]:
        """The short ids whose parts all occur in this whole id, in the same order."""
        found: set[_Parts] = {()}
        for part in _parts(whole_id):
            found |= {(*beginning, part) for beginning in found} & self._beginnings
        return (key for parts in found for key in self._ids.get(parts, ()))


def _parts(key: str) -> _Parts:
    """The path's parts and then the times. Each time is numbered, so that a start never matches an end."""
    recording, times = split_clip_id(key)
    return (*filter(None, re.split(r"[/\\]", recording)), *enumerate(times))
