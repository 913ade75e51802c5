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

# Unicode's left-to-right mark. Without it, the figures beside a Hebrew or Arabic name would be reordered.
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
    """Write any name for a sentence: on one line, with no control code, and not cut short."""
    return _isolate_direction(one_line(name))


def mention(label: str) -> str:
    """A label's name for a sentence. A page sets it off from the prose, and links it to its view."""
    return f"{LABEL_START}{one_line(label)}{LABEL_END}" if _marks_labels.get() else whole(label)


def shortened(name: str, width: int = LONGEST_NAME) -> str:
    """Cut a name for a place of fixed width, such as the title of an axis."""
    return _isolate_direction(_cut(one_line(name), width))


def distinct_short_names(names: Sequence[str], width: int = LONGEST_NAME) -> list[str]:
    """Shorten names so that they still differ. Those with a long common prefix lose that, not their end."""
    lines = list(map(one_line, names))
    ordered, shared = sorted(set(lines)), Counter[str]()
    for pair in pairwise(ordered):
        common_prefix = next(
            (at for at, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), len(pair[0])
        )
        for line in pair:
            shared[line] = max(shared[line], common_prefix)
    short = {line: _cut_around(line, shared[line], width) for line in ordered}
    uses, seen = Counter(short.values()), Counter[str]()
    for line, text in short.items():
        if uses[text] > 1:
            seen[text] += 1
            short[line] = f"{_cut(text, width - 4)} ({seen[text]})"
    return [_isolate_direction(short[line]) for line in lines]


def named(names: Sequence[str], most: int = 5, *, labels: bool = True) -> str:
    """List names as "a, b and c" or "a, b and 7 more". Pass `labels=False` for names that are not labels."""
    shown = list(map(mention if labels else whole, names[:most]))
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return joined(shown)


def joined(words: Sequence[str]) -> str:
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} and {words[-1]}"


def slice_title(name: str) -> str:
    return name or "(empty)"


def shortened_id(row_id: str) -> str:
    """A long path loses its outer folders, since its end is what tells rows apart."""
    if len(row_id) > _LONGEST_ID and (end := re.search(rf"[/\\].{{1,{_LONGEST_ID - 2}}}$", row_id)):
        return "…" + end.group()
    return row_id


def one_line(name: str) -> str:
    return " ".join(printable(name).split())


def _cut(line: str, width: int) -> str:
    """Cut out the middle of a long name. Its end stays, since that often tells it from similar names."""
    if len(line) <= width:
        return line
    end = (width - 1) // 2
    return f"{line[: width - 1 - end]}…{line[-end:]}"


def _cut_around(line: str, place: int, width: int) -> str:
    """Cut a long name so that it keeps the character at `place`, and the start of its word if that fits."""
    if len(line) <= width or place < width // 2 or place >= len(line) - (width - 1) // 2:
        return _cut(line, width)
    word = len(re.sub(r"[^\W_]*$", "", line[:place]))
    rest = line[max(word, place - width // 2) :]
    return "…" + (rest if len(rest) < width else rest[: width - 2] + "…")


def _isolate_direction(line: str) -> str:
    is_right_to_left = LEFT_TO_RIGHT not in line and any(
        unicodedata.bidirectional(each) in ("R", "AL") for each in line
    )
    return f"{LEFT_TO_RIGHT}{line}{LEFT_TO_RIGHT}" if is_right_to_left else line
