"""What stands between the labels of a list."""

import re
from collections import Counter

from mlcc.data.names import folded
from mlcc.data.tables.lists import is_bracketed, split
from mlcc.data.tables.schema import BRACKETS
from mlcc.errors import InputError, listed
from mlcc.flags import typed

PLAIN = "|;,\t\n；，、"  # the first that occurs is the one, so a name may hold a later one
_ALSO_IN_NAMES = "# /+"
_CODE = re.compile(r"[-+0-9.e]+|<?\w+://\S+|[A-Z]+:[0-9]+")  # a number, a URI, or as in GO:0005515
_MIN_ROWS_TO_EXPECT_REPEATS = 20


def find_separator(
    cells: list[str], expected: set[str], place: str, *, rows: int, row_per_label: bool
) -> str:
    """Infer the separator from a column's distinct cells. `expected` holds any known names, folded."""
    # One `(no genres listed)` among plain cells is a name.
    if cells and (
        all(map(is_bracketed, cells))
        or any(re.match(r"""\[(['"\]]|[0-9, ]+\])|c\(".*"\)$""", c) for c in cells)
    ):
        return BRACKETS
    marks = [mark for mark in PLAIN + _ALSO_IN_NAMES if any(mark in cell for cell in cells)]
    for mark in ["", *marks, " and ", " & "] if expected else ():
        if all(folded(name) in expected for cell in cells for name in split(cell, mark, place)):
            return mark
    if _hashes_separate(cells):
        return "#"
    if marks and marks[0] in PLAIN:
        _check_one_separator(cells, marks[0], place)
        if marks[0] == "," and rows >= _MIN_ROWS_TO_EXPECT_REPEATS and not any(_share_a_piece(cells, ",")):
            raise _names_or_lists_error(cells, ",", place)  # as `Arts, Crafts` is a name
        return marks[0]
    if " " in marks and not row_per_label and _spaces_separate(cells, expected, place):
        return " "
    for mark in (mark for mark in marks if mark in "/+"):
        if any(mark in cell and set(cell.split(mark)) <= set(cells) for cell in cells):
            raise _names_or_lists_error(cells, mark, place)
    return ""


def _names_or_lists_error(cells: list[str], mark: str, place: str) -> InputError:
    return InputError(
        f"{place}: {listed([cell for cell in cells if mark in cell], 3)} could be names, or lists of labels. "
        f"Pass {typed('--list-separator', 'none')} for names, or "
        f"{typed('--list-separator', 'space' if mark == ' ' else mark)} for lists."
    )


def _share_a_piece(cells: list[str], mark: str) -> list[bool]:
    """For each piece of the cells that hold `mark`, whether another cell has it too."""
    pieces = {cell: {piece.strip() for piece in cell.split(mark)} - {""} for cell in cells}
    counts = Counter(piece for each in pieces.values() for piece in each)
    return [counts[piece] > 1 for piece in set().union(*(pieces[cell] for cell in cells if mark in cell))]


def _check_one_separator(cells: list[str], separator: str, place: str) -> None:
    """Refuse lists that mix separators: `cat, dog` cannot be one name where `cat` is a name too."""
    names = {name for cell in cells for name in split(cell, separator, place)}
    for name in sorted(names):
        for mark in (mark for mark in PLAIN if mark in name):
            if mark == "\n" or names.intersection(split(name, mark, place)):
                raise InputError(
                    f"{place}: the lists are split at {separator!r}, but {name[:60]!r} looks split at "
                    f"{mark!r}. Use one separator throughout, or if that is one name, pass "
                    f"--list-separator {separator!r}."
                )


def _hashes_separate(cells: list[str]) -> bool:
    """Whether `#` separates labels, as in doccano. It does not in `C#m`, or if every cell has as many."""
    joined = [cell for cell in cells if re.search(r"[^\s#]{2}#[^\s#]", cell) and "://" not in cell]
    if not joined or len({cell.count("#") for cell in cells}) == 1:
        return False
    recur = _share_a_piece(cells, "#")
    return 2 * sum(recur) > len(recur) or not any(mark in cell for cell in cells for mark in PLAIN)


def _spaces_separate(cells: list[str], expected: set[str], place: str) -> bool:
    """Whether spaces separate labels. It stops where the cells cannot tell.

    `cat dog` beside `cat` and `dog` is no proof, since `apple pie` may stand beside `apple` and `pie`.
    """
    spaced = [cell for cell in cells if " " in cell]
    words = {word for cell in spaced for word in cell.split()}
    if any(folded(cell) in expected for cell in spaced):
        return False
    if all(map(_CODE.fullmatch, words)):
        return True
    recur = _share_a_piece(cells, " ")
    if 2 * sum(recur) < len(recur) and expected.isdisjoint(map(folded, words)):
        return False
    # Whoever writes `deep_dent` keeps spaces for between labels. And only lists outnumber their words.
    if any("_" in word for word in words) or len(spaced) > len(words):
        return True
    raise _names_or_lists_error(cells, " ", place)
