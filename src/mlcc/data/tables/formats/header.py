"""Which of a sheet's first rows is its header, if any is."""

import re
from collections import Counter
from dataclasses import dataclass

from mlcc.console import note
from mlcc.data.names import counted, heads_ids, heads_index, heads_label_names, split_suffix
from mlcc.data.table import unnamed_labels

HEADER_SEARCH_ROWS = 40
_CAFA_PREAMBLE = ("AUTHOR", "MODEL", "KEYWORDS", "ACCURACY")  # the lines that open a submission to CAFA
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|nan", re.IGNORECASE)
_FRACTION = re.compile(r"-?[0-9]*\.[0-9]+(e-[0-9]+)?|[0-9]e-[0-9]+")
_NUMBERS = re.compile(r"[0-9]+([,;| ]+[0-9]+)*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows_above_data: int


def find_header(first_rows: list[list[str]], source: object, has_header: bool | None) -> Header | None:
    """Find the header among the first rows, or return None for an empty sheet.

    `has_header` is None where no flag says whether there is one.
    """
    rows = [(at, [cell.strip() for cell in row]) for at, row in enumerate(first_rows) if "".join(row).strip()]
    if not rows:
        return None
    cells = [row for _, row in rows]
    width = Counter(len(row) for row in reversed(cells)).most_common(1)[0][0]
    after_comments = next((at for at, row in enumerate(cells) if not row[0].startswith("# ")), 0)
    after_preamble = next((at for at, row in enumerate(cells) if row[0] not in _CAFA_PREAMBLE), 0)
    if after_preamble > 1:
        start = after_preamble
    elif has_header is False:
        start = after_comments
    elif (
        after_comments
        and len(cells[after_comments - 1]) == width > 1
        and _is_plain_header(cells[after_comments - 1])
    ):
        start = (
            after_comments if _is_plain_header(cells[after_comments]) else after_comments - 1
        )  # AudioSet's last remark
    else:
        start = _first_of_table(cells, width)
    if start:
        title = " ".join(cells[0]).strip()[:60]
        note(f"{source}: skipped {counted(start, 'line')} above the table ({title!r}).")
    (at, row), below = rows[start], cells[start + 1 :]
    if has_header is None and _is_data(row, below):
        has_header = False
        note(
            f"{source} has no header, so its first row is read as data, and its columns are called "
            "0, 1, 2, … If that row is one, pass --header (for scores, --score-header)."
        )
    if has_header is False:
        return Header(unnamed_labels(len(row)), at)
    return Header(_names_fitted_to_width(row, below, width), at + 1)


def _first_of_table(rows: list[list[str]], width: int) -> int:
    """Return the table's first row. Titles above it fill few columns, or stand over a plain header."""
    filled = [sum(map(bool, row)) for row in rows]
    most = max(count for count, row in zip(filled, rows, strict=True) if len(row) == width)
    for at, row in enumerate(rows):
        full = 2 * filled[at] > most or (filled[at] == most - 1 and not row[0])
        later = [near for near in range(at + 1, min(at + 6, len(rows))) if heads_ids(rows[near][0])]
        later = [near for near in later if _is_plain_header(rows[near])]
        if _is_plain_header(row):
            return next((near for near in later if filled[near] > filled[at]), at)
        if full and len(row) == width and _is_data(row, rows[at + 1 :]):
            return at
        if split_suffix(row[0])[1] and " " not in row[0] and len(row) == width:
            return at
        if full and len(row) >= width - 1:
            return later[0] if later else at
    return 0


def _is_plain_header(row: list[str]) -> bool:
    names = [cell for cell in row if cell]
    return (
        len(names) > 1
        and (heads_ids(names[0]) or heads_label_names(names[-1]))
        and not names[0].endswith(":")
        and not _NUMBER.fullmatch(names[0])
        and not split_suffix(names[0])[1]
    )


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a sheet's first row looks like data, and not like a header."""
    first = row[0]
    if heads_ids(first) or heads_index(first):
        return False
    if split_suffix(first)[1]:
        return True
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    if _are_codes_over_values(row, below):
        return False
    if len(numbers) == len(row):
        return not _are_class_numbers(row)
    if not first:  # an unknown label, unless it is the place of a data frame's index
        return set(row) <= {"", "0", "1", "-1", "0.0", "1.0"} and row[1:] != unnamed_labels(len(row) - 1)
    if not below:
        return False
    if _NUMBER.fullmatch(first) and len(numbers) == sum(map(bool, row)):
        return True
    if any(_lists_numbers(column) for column in zip(row, *below, strict=False)) and len(numbers) < 2:
        return True
    # Rows of id, label and score.
    if first == below[0][0] or (len(row) == 3 and _FRACTION.fullmatch(row[2]) and row[1] not in numbers):
        return True
    # Like `train_0` over `train_1`.
    pattern, pattern_below = (re.sub(r"[0-9]+", "0", cells[0]) for cells in (row, below[0]))
    if "0" in pattern and pattern == pattern_below and not _NUMBER.fullmatch(first):
        return True
    return len(row) > 1 and len(numbers) == len(row) - 1 and not _are_class_numbers(row[1:], after_id=True)


def _are_codes_over_values(row: list[str], below: list[list[str]]) -> bool:
    """Labels may be numbers, as the diagnoses `250.00` and `401.9` are. The scores under them are smaller."""

    def sizes(cells: list[str]) -> list[float]:
        return [float(cell.replace(",", ".")) for cell in cells[1:] if _NUMBER.fullmatch(cell)]

    codes, values = sizes(row), [size for cells in below for size in sizes(cells)]
    if len(codes) < max(2, len(row) - 1) or not values:
        return False
    return min(codes) > 1 and min(values) >= 0 and max(values) <= 1


def _lists_numbers(column: tuple[str, ...]) -> bool:
    """Whether these cells, the first one too, give labels by number, as in `4,27`."""
    return all(map(_NUMBERS.fullmatch, column)) and not all(
        re.fullmatch(r"[01](,[0-9]+)?", cell) for cell in column[1:]
    )


def _are_class_numbers(cells: list[str], *, after_id: bool = False) -> bool:
    """Distinct whole numbers that cannot be a row of true labels."""
    whole = all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)
    return whole and not set(cells if after_id else cells[1:]) <= {"0", "1"}


def _names_fitted_to_width(names: list[str], below: list[list[str]], width: int) -> list[str]:
    """The names, one for each cell of the rows below where that is certain."""
    if names[0] == "#" and len(names) == width + 1:  # as numpy.savetxt writes a header
        names = names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]
    while len(names) > width and not names[-1]:
        names.pop()
    regular = [row for row in below if len(row) == width]
    if len(names) >= width or not regular:
        return names
    if not any(any(row[len(names) :]) for row in regular):
        return names + [""] * (width - len(names))
    # R and CelebA give the ids no header.
    is_value = _NUMBER.fullmatch(regular[0][-1]) or regular[0][-1] in ("TRUE", "FALSE", "NA")
    if len(names) == width - 1 and not heads_ids(names[0]) and is_value:
        return ["", *names]
    return names
