"""The column `design`, which says how each question was drawn. See docs/reference/answers.md."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

FORMAT_VERSION = 2
# Rows from a table for other scores. The model has learned from a taught row, and not from a known one.
KNOWN, TAUGHT = "known", "taught"

_DRAW = re.compile(
    r"round (?P<round>[1-9]\d?) (?:cells|bins) (?P<low>\d{1,5})-(?P<high>\d{1,5}) of (?P<entries>\d{1,15})"
    r"(?: question (?P<position>[1-9]\d{0,8}) of (?P<size>[1-9]\d{0,8}) key (?P<key>[0-9a-f]{8})"
    r"(?: slice (?P<slice>\S*) by (?P<by>\S+))?)?"
)
_CARRIED = re.compile(rf"({KNOWN}|{TAUGHT})(?: with (\S+))?")


class Stratum(NamedTuple):
    """One label's entries with scores in the bins from `low` up to `high`, and the size of their draw."""

    round: int
    low: int
    high: int
    entries: int
    size: int = 0  # how many were drawn. Version 1 stored neither this nor what follows.
    key: int = 0  # the seed of the permanent random numbers
    slice: str = ""
    by: tuple[str, ...] = ()  # the columns of the slices, as --by takes them; empty for a draw from all rows


class Draw(NamedTuple):
    stratum: Stratum
    position: int = 0  # 1 for the entry with the stratum's smallest number; 0 in version 1

    @property
    def turn(self) -> tuple[int, float, int]:
        """The order of a label's questions. Stored tables rely on it, so it must never change.

        Each stratum's first question comes first, and the others are spread evenly, so that any beginning is
        a stratified sample. Ties are shuffled, so that the order gives no hint of the score.
        """
        stratum = self.stratum
        if not self.position:
            return stratum.round, 0, 0
        shuffled = zlib.crc32(f"{stratum.key} {stratum.low} {stratum.slice} {self.position}".encode())
        return stratum.round, (self.position - 1) / stratum.size, shuffled

    def text(self) -> str:
        number, low, high, entries, size, key, name, by = self.stratum
        text = (
            f"round {number} bins {low}-{high} of {entries} question {self.position} of {size} key {key:08x}"
        )
        return f"{text} slice {_word(name)} by {'+'.join(map(_word, by))}" if by else text


class Design(NamedTuple):
    draws: tuple[Draw, ...] = ()  # one for each round that drew the question
    carried: str = ""  # KNOWN, TAUGHT, or empty for a question that was first drawn for these scores
    group: str = ""  # of a taught row, the column that names its group, which is left out with it

    @classmethod
    def parse(cls, cell: str) -> Self | None:
        """Parse a cell of the column `design`. Return None for a text that mlcc did not write."""
        version, _, rest = cell.partition(" ")
        parts = rest.split(" and ")
        carried = _CARRIED.fullmatch(parts[0])
        draw_parts = parts[1:] if carried else parts
        draws = [draw for part in draw_parts if (draw := _parse_draw(part))]
        if version not in ("v1", "v2") or len(draws) != len(draw_parts):
            return None
        return cls(tuple(draws), carried[1], unquote(carried[2] or "")) if carried else cls(tuple(draws))


def asking_order(labels: Sequence[str], designs: Sequence[str]) -> list[int]:
    """A table's rows in the order in which to ask them, however it was sorted. Undrawn rows go last."""
    parsed = map(Design.parse, designs)
    draws = {row: design.draws[0] for row, design in enumerate(parsed) if design and design.draws}
    rows = list(draws)
    order = in_turns([labels[row] for row in rows], list(draws.values()))
    return [*(rows[at] for at in order), *(row for row in range(len(labels)) if row not in draws)]


def in_turns(labels: Sequence[str], draws: Sequence[Draw]) -> list[int]:
    """An order in which the labels take turns, so that stopping early leaves answers for each."""
    first_seen = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    asked, keys = Counter[tuple[int, str]](), {}
    for at in sorted(range(len(draws)), key=lambda at: draws[at].turn):
        number, label = draws[at].stratum.round, labels[at]
        asked[number, label] += 1
        keys[at] = number, asked[number, label], first_seen[label]
    return sorted(keys, key=keys.__getitem__)


def carried_text(kind: str, group: str = "") -> str:
    return f"v{FORMAT_VERSION} {kind} with {_word(group)}" if group else f"v{FORMAT_VERSION} {kind}"


def with_draw(cell: str, draw: Draw) -> str:
    """Append a draw to a design. Its beginning stays, since the store identifies a question by that."""
    return f"{cell} and {draw.text()}" if cell else f"v{FORMAT_VERSION} {draw.text()}"


def _parse_draw(text: str) -> Draw | None:
    if not (match := _DRAW.fullmatch(text)):
        return None
    stratum = _stratum(*match.group("round", "low", "high", "entries", "size", "key", "slice", "by"))
    position = int(match["position"] or 0)
    return Draw(stratum, position) if position <= stratum.size <= stratum.entries else None


@lru_cache(maxsize=1 << 14)  # many questions share a stratum
def _stratum(*fields: str | None) -> Stratum:
    number, low, high, entries, size, key, name, by = (field or "" for field in fields)
    columns = tuple(map(unquote, by.split("+"))) if by else ()
    sizes = int(entries), int(size or 0)
    return Stratum(int(number), int(low), int(high), *sizes, int(key or "0", 16), unquote(name), columns)


def _word(text: str) -> str:
    """Percent-encode a user's text as one ASCII word, which no spreadsheet changes."""
    return quote(text, safe="<>=,:/")
