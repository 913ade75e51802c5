"""How the names of labels, rows and slices are written, in the terminal and on the page alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Self
from urllib.parse import quote

from mlcc.console import printable

# An invisible left-to-right letter. Without one, a Hebrew or Arabic name draws the figures beside it in.
LEFT_TO_RIGHT = "\u200e"
# Unicode's isolates, which `printable` lets no name contain. They mark a label in a page's sentence.
LABEL_START, LABEL_END = "\u2068", "\u2069"
LONGEST_NAME = 40
_LONGEST_ID = 27
_marks_labels = ContextVar("marks_labels", default=False)


class Labels(str):
    """A cell that names labels. A page links each to its view."""

    names: Sequence[str]
    more: int

    def __new__(cls, names: str | Sequence[str], most: int = 1) -> Self:
        cell = super().__new__(cls, names if isinstance(names, str) else named(names, most, labels=False))
        names = [names] if isinstance(names, str) else names
        cell.names, cell.more = names[:most], max(0, len(names) - most)
        return cell


def label_url(name: str) -> str:
    return "#label=" + quote(name, safe="", errors="backslashreplace")


@contextmanager
def for_a_page() -> Iterator[None]:
    """Sentences that are made in this block mark their labels, so that the page can link them."""
    token = _marks_labels.set(True)
    try:
        yield
    finally:
        _marks_labels.reset(token)


def whole(name: str) -> str:
    """Any name for a sentence: on one line, with no control code, and not cut."""
    return _set_apart(one_line(name))


def mention(label: str) -> str:
    """A label's name for a sentence. A page sets it off from the prose, and links it to its view."""
    return f"{LABEL_START}{one_line(label)}{LABEL_END}" if _marks_labels.get() else whole(label)


def shortened(name: str, width: int = LONGEST_NAME) -> str:
    """For a place of fixed width, such as the title of an axis."""
    return _set_apart(_cut(one_line(name), width))


def told_apart(names: Sequence[str], width: int = LONGEST_NAME) -> list[str]:
    """Shortened so that they still differ: names with a long start in common lose that, and not their end."""
    lines = list(map(one_line, names))
    ordered, shared = sorted(set(lines)), Counter[str]()
    for pair in pairwise(ordered):
        alike = next((at for at, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), len(pair[0]))
        for line in pair:
            shared[line] = max(shared[line], alike)
    short = {line: _keeping(line, shared[line], width) for line in ordered}
    uses, seen = Counter(short.values()), Counter[str]()
    for line, text in short.items():
        if uses[text] > 1:
            seen[text] += 1
            short[line] = f"{_cut(text, width - 4)} ({seen[text]})"
    return [_set_apart(short[line]) for line in lines]


def named(names: Sequence[str], most: int = 5, *, labels: bool = True) -> str:
    """As in "a, b and c", or "a, b and 7 more". Pass `labels=False` for other names, such as slices'."""
    shown = list(map(mention if labels else whole, names[:most]))
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return joined(shown)


def joined(words: Sequence[str]) -> str:
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} and {words[-1]}"


def slice_title(name: str) -> str:
    return name or "(empty)"


def tail_of(row_id: str) -> str:
    """A long path loses its outer folders, since its end is what tells rows apart."""
    if len(row_id) > _LONGEST_ID and (end := re.search(rf"[/\\].{{1,{_LONGEST_ID - 2}}}$", row_id)):
        return "…" + end.group()
    return row_id


def one_line(name: str) -> str:
    return " ".join(printable(name).split())


def _cut(line: str, width: int) -> str:
    """The end stays too, since it often is what names a thing within its family."""
    if len(line) <= width:
        return line
    end = (width - 1) // 2
    return f"{line[: width - 1 - end]}…{line[-end:]}"


def _keeping(line: str, place: int, width: int) -> str:
    """With the character at this place, and its word from the start where that fits."""
    if len(line) <= width or place < width // 2 or place >= len(line) - (width - 1) // 2:
        return _cut(line, width)
    word = len(re.sub(r"[^\W_]*$", "", line[:place]))
    rest = line[max(word, place - width // 2) :]
    return "…" + (rest if len(rest) < width else rest[: width - 2] + "…")


def _set_apart(line: str) -> str:
    turns = LEFT_TO_RIGHT not in line and any(unicodedata.bidirectional(each) in ("R", "AL") for each in line)
    return f"{LEFT_TO_RIGHT}{line}{LEFT_TO_RIGHT}" if turns else line
