"""What one column looks like, from its header and its first cells."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mlcc.data import names
from mlcc.data.options import ReadOptions
from mlcc.data.tables.cells import distinct, distinct_rows, is_blank, parse_scores, parse_truth
from mlcc.data.tables.formats.sheet import Sheet, as_text, trimmed

_SAMPLE_ROWS = 2000
# Headers, in the spelling of `names.header_key`. Bookkeeping is no label even where it holds only 0 and 1.
_BOOKKEEPING = re.compile(
    r"(k|cv)?fold(id|idx|index|num|number)?|split|subset|partition|is(valid|validation|val|train|test)"
    r"|(annotator|rater|label+er|worker|reviewer)s?(id|name)?"
)
_METADATA = re.compile(
    r"(image|img)?(width|height)|age|year|[xy](min|max)|iscrowd|epoch|seed"
    r"|(is)?(difficult|occluded|truncated|verified|reviewed)"
)
_TIME = re.compile(
    r"(?:file)?(start|end|begin|stop|onset|offset|time|frame|segment)(times?)?(s|secs?|seconds|ms|stamp)?"
)
# Where a row was made or is kept. A recording's name is often unique only within its site or folder.
_PLACE = re.compile(
    r"((recording|recorder|rec|file|clip|video|folder|dir|directory|site|station|camera|deployment|device"
    r"|location|plot)(id|name)?)+"
)


class Column:
    def __init__(
        self, sheet: Sheet, position: int, options: ReadOptions, *, truth: bool, logits: bool
    ) -> None:
        self.sheet, self.position, self.name = sheet, position, sheet.header[position]
        self.key = names.header_key(self.name)
        self.truth, self.logits = truth, logits
        self._unknown = options.unknown
        self._cells = sheet.head.column(position)[:_SAMPLE_ROWS]
        values, self._bad = (
            parse_truth(self._cells, options.unknown, surely_values=False)
            if truth
            else parse_scores(self._cells)
        )
        self.numbers = values[~np.isnan(values)]
        self.filled = len(self.numbers) + int(self._bad.sum())

    @cached_property
    def texts(self) -> list[str]:
        return self.sheet.texts(self._cells)

    @cached_property
    def all_texts(self) -> list[str]:
        """The distinct cells of the whole column that say something. This reads the whole sheet."""
        cells = map(self.sheet.clean, distinct(as_text(self.sheet.whole()[self.position]))[0])
        return [cell for cell in cells if not is_blank(cell) and cell not in (self._unknown, "?")]

    @property
    def distinct_share(self) -> float:
        return len(set(self.texts)) / len(self.texts)

    @property
    def is_text(self) -> bool:
        return 2 * len(self.numbers) < self.filled

    @property
    def is_whole(self) -> bool:
        return 0 < len(self.numbers) == self.filled and bool((self.numbers == self.numbers.round()).all())

    @property
    def is_binary(self) -> bool:
        return self.is_whole and bool((abs(self.numbers) <= 1).all())

    @property
    def denies(self) -> bool:
        """Whether some cells say that a label is absent, by a word such as `negative` or by a count of 0."""
        values, bad = parse_truth(self._cells, self._unknown)
        is_count = self.is_whole and self.key in ("count", "counts", "abundance", "n", "severity", "grade")
        return bool((values == 0).any()) and (is_count or (self.is_text and 4 * bad.sum() < self.filled))

    @property
    def is_prose(self) -> bool:
        return self.distinct_share > 0.9 and 2 * sum(" " in text for text in self.texts) > len(self.texts)

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it records a fold, a split or an annotator, and so is no label even if all 0 and 1."""
        return bool(_BOOKKEEPING.fullmatch(self.key)) and (self.is_whole or self.is_text)

    @property
    def ends_in_id(self) -> bool:
        return names.ends_in_id(self.name)

    @property
    def is_metadata(self) -> bool:
        return self.is_bookkeeping or self.ends_in_id or bool(_METADATA.fullmatch(self.key))

    @property
    def is_place(self) -> bool:
        is_a_name = self.is_text or (self.is_whole and not self.is_binary)
        return is_a_name and bool(_PLACE.fullmatch(self.key))

    @property
    def is_time(self) -> bool:
        """Whether it holds times in a recording. `frame` or `end` may be a label, so the cells must agree."""
        if not (self.filled and (match := _TIME.fullmatch(self.key))):
            return False
        beyond_labels = self.is_text or (self.numbers.min() >= 0 and self.numbers.max() > 1)
        starts_at_zero = match[1] in ("start", "begin", "offset") and not (self.is_text or self.numbers.any())
        return all(self.texts) and bool(match[2] or match[3] or beyond_labels or starts_at_zero)

    @property
    def is_date(self) -> bool:
        """Whether a time column holds dates, which often only say when a row was written."""
        return self.is_text or self.key == "timestamp"

    @property
    def is_index(self) -> bool:
        """Whether it is the index of a data frame."""
        counts_rows = self.name == "Unnamed: 0" or (names.heads_index(self.name) and self.distinct_share == 1)
        return (
            (counts_rows and self.position == 0) or self.name in self.sheet.index or self.key == "indexlevel0"
        )

    @cached_property
    def holds_values(self) -> bool:
        """Whether it is meant as one label's values. One with a typo counts, so that the error names it."""
        if not self.filled:
            return not self.name.startswith("Unnamed: ")
        if self.name in self.sheet.class_names:  # unless its two classes are absent and present
            return len(self.sheet.class_names[self.name]) == 2 and self.is_binary and not self.names_labels
        if self.is_index or self.is_bookkeeping or self.is_time:
            return False
        if self.is_binary:
            return True
        if self.truth:
            return not (self.is_metadata or self.names_labels) and self._is_mostly_truth()
        is_count = self.is_whole and 2 * (abs(self.numbers) > 1).sum() > self.filled
        return not (self.is_text or (self.is_whole and self.is_metadata) or (is_count and not self.logits))

    @property
    def names_labels(self) -> bool:
        return names.heads_label_names(self.name) and not self.name[-1].isdigit()

    def _is_mostly_truth(self) -> bool:
        valid = np.isin(self.numbers, (-1, 0, 1))
        strays = len(set(self.numbers[~valid])) + len({self.texts[row] for row in np.flatnonzero(self._bad)})
        return bool(2 * valid.sum() >= self.filled or (valid.any() and strays == 1))


def columns_named(columns: list[Column], wanted: Iterable[str]) -> dict[str, Column]:
    """The columns of these names (in any case) or dotted paths, under the names as they were given."""
    wanted = list(wanted)
    if not wanted:
        return {}
    by_name = {".".join(column.sheet.paths[column.position]): column for column in columns}
    by_name |= {names.folded(column.name): column for column in columns}
    by_name |= {column.name: column for column in columns}
    found = {name: by_name.get(name) or by_name.get(names.folded(name)) for name in wanted}
    return {name: column for name, column in found.items() if column}


def has_duplicates(*columns: Column) -> bool:
    """Whether two of the first rows agree in all of these columns."""
    return len(set(zip(*(column.texts for column in columns), strict=True))) < len(columns[0].texts)


def varies_within(key: list[Column], column: Column, *, in_first_rows: bool = False) -> bool:
    """Whether some id comes with different cells. A row that is merely repeated does not count."""
    columns = column.sheet.head.columns if in_first_rows else column.sheet.whole()
    cells = [trimmed(columns[each.position]) for each in (*key, column)]
    return bool(key) and len(distinct_rows(cells)[0]) > len(distinct_rows(cells[:-1])[0])


def headers(columns: Iterable[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)
