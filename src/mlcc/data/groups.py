"""Which rows belong together, such as the clips of a recording or the films of a patient.

A column gives the groups where it repeats an identifier. Its name and its values say whether it does. Where
they leave that open, it matters only if rows that share a value are alike, and then the user is asked.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data import names
from mlcc.data.frame_tables import other_column, with_group_columns
from mlcc.data.options import ReadOptions
from mlcc.data.table import Table
from mlcc.errors import InputError, listed
from mlcc.flags import switched_off, typed

UNNAMED_GROUPS = "group"  # what a column is called that came as a bare array
MIN_GROUPS = 20  # a column with fewer values is a slice
_MIN_REPEATED_SHARE = 0.02  # the share of the rows that must repeat another row's value
_MIN_DESIGN_EFFECT = 1.5  # by how much the likeness of rows multiplies the variance of a mean
_MIN_CORRELATION = 0.05  # between the rows of a group, where nothing else says that they belong together
_SIGNIFICANCE_LEVEL = 1e-4  # of the F test, so the share of independent columns that pass for groups
_MIN_REPEATS_TO_TEST = 20  # the F test assumes normal values, which a few 0s and 1s are not
_TREND_BINS = 10
_SAMPLE_VALUES = 200
_NOT_AN_IDENTIFIER = re.compile(
    r"[0-9]{1,4}(?!\.0$)[-/.:][0-9]{1,2}\b.*"  # a date or a time
    r"|-?[0-9]*[.,](?!0$)[0-9]+(e[+-]?[0-9]+)?"  # a fraction
    r"|[\[{].*|.*[|;].*"  # a list
)

Signals = list[NDArray[np.float64]]  # each has a few numbers for every row


@dataclass(frozen=True, eq=False)
class Groups:
    column: str
    cells: Sequence[str] | NDArray[np.str_]  # a name for each row
    found: bool = False  # whether mlcc found the column, and the user did not name it

    def of(self, chunk: Table) -> Sequence[str]:
        """The groups of further rows of the same file."""
        cells = other_column(chunk, self.column)
        return _with_own_group_for_blanks(cells, chunk) if self.found else cells

    def describe(self, flag: str = "--group") -> str:
        opt_out = f" ({switched_off(flag)} turns that off)" if self.found else ""
        return f"in {names.counted(len(set(self.cells)), 'group')} by {self.column!r}{opt_out}"

    def numbers(self) -> NDArray[np.intp]:
        return np.unique(np.asarray(self.cells, str), return_inverse=True)[1]


def given_groups(column: str, cells: Sequence[str] | NDArray[np.str_]) -> Groups:
    if (missing := int(np.count_nonzero(np.asarray(cells, str) == ""))) > 1:
        note(f"{missing:,} rows have no group, and are taken as one group.")
    return Groups(column, cells)


def groups_of(
    rows: Table,
    options: ReadOptions,
    group: str | Literal[False] | None = None,
    *,
    scores: Table | None = None,
    logits: bool = False,
    ask: bool = True,
    announce: bool = True,
    flag: str = "--group",
) -> Groups | None:
    """The groups of the column `group`, or else those that the rows show.

    `rows` holds scores, true labels or neither. Beside true labels, `scores` are those of the same rows.
    Without `ask`, a column in doubt is used, for a caller to whom too many groups can do no harm.
    `flag` is `--groups` where the keyword in Python is `groups`.
    """
    if group and options.no_group:
        raise InputError("--group and --no-group contradict each other. Leave one out.")
    if group:
        return given_groups(group, other_column(rows, group))
    if group is False or options.no_group:
        return None
    rows = with_group_columns(rows) if scores is None else rows
    tables = [rows] if scores is None else [rows, scores]
    taken = {*options.keep, *options.ignore, options.text or ""}
    taken.update(*(table.per_entry_columns for table in tables))
    candidates = list(_candidates(rows, taken, max((table.id_parts for table in tables), key=len)))
    signals = cache(lambda: _signals(rows, scores, logits))
    chosen = _choose(candidates, signals, len(rows.labels))
    if not chosen:
        return None
    if ask and (len(chosen) > 1 or chosen[0].kind >= _Kind.FEW_INDIVIDUALS):
        raise _ambiguous_groups_error(chosen, flag)
    groups = Groups(chosen[0].name, _with_own_group_for_blanks(chosen[0].cells, rows), found=True)
    if announce:
        note(f"The rows are {groups.describe(flag)}.")
    return groups


class _Kind(IntEnum):
    """What a column seems to hold, from the surest sign of groups to the weakest."""

    INDIVIDUALS = auto()  # patients, speakers, the files of clips
    NAMED_IDS = auto()  # sites, or anything called an id, with few rows each
    CODES = auto()  # values such as P017 under a name that says nothing
    FEW_INDIVIDUALS = auto()
    LARGE_GROUPS = auto()
    WORDS_OR_NUMBERS = auto()


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: str
    cells: list[str]
    count: int
    kind: _Kind

    @cached_property
    def numbers(self) -> NDArray[np.intp]:
        """The group number of each row. A row with an empty cell is a group of its own."""
        keys: dict[object, int] = {}
        return np.array([keys.setdefault(cell or row, len(keys)) for row, cell in enumerate(self.cells)])

    def lies_within(self, other: "_Candidate") -> bool:
        """Whether these groups are nested in the other's, as studies are in patients, but for a few slips."""
        pairs = np.unique(self.numbers.astype(np.int64) * len(self.cells) + other.numbers)
        return bool(len(pairs) <= 1.05 * (self.numbers.max() + 1))


def _candidates(rows: Table, taken: Collection[str], id_parts: Sequence[str]) -> Iterator[_Candidate]:
    taken = set(map(names.folded, taken))
    for name, cells in rows.columns.items():
        if names.folded(name) in taken or not (name in id_parts[:1] or names.may_head_groups(name)):
            continue
        values = set(cells) - {""}
        repeats = len(cells) - cells.count("") - len(values)
        if len(values) < 2 or repeats < _MIN_REPEATED_SHARE * len(cells):
            continue
        sample = [cell for cell in cells[:: 1 + len(cells) // _SAMPLE_VALUES] if cell]
        if kind := _kind(name, sample, len(values), len(cells), names_clips=name in id_parts[:1]):
            yield _Candidate(name, cells, len(values), kind)


def _kind(name: str, sample: list[str], count: int, n_rows: int, *, names_clips: bool) -> _Kind | None:
    has_digits = 2 * sum(bool(re.search("[0-9]", cell)) for cell in sample) > len(sample)
    are_files = names.are_files(sample)
    if are_files or names.heads_individuals(name) or (names_clips and not names.heads_groups(name)):
        if count >= MIN_GROUPS:
            return _Kind.INDIVIDUALS
        may_be_topics = names.header_key(name) == "subject" or not names.heads_individuals(name)
        return _Kind.FEW_INDIVIDUALS if are_files or has_digits or not may_be_topics else None
    if count < MIN_GROUPS:
        return None
    # A category has more rows than there are categories, and an identifier has fewer.
    are_small = count**2 >= n_rows
    if names.heads_groups(name):
        return _Kind.NAMED_IDS if are_small else _Kind.LARGE_GROUPS
    if names.are_sentences(sample) or any(map(_NOT_AN_IDENTIFIER.fullmatch, sample)):
        return None
    if has_digits and not all(map(_is_whole_number, sample)):
        return _Kind.CODES if are_small else _Kind.LARGE_GROUPS
    return _Kind.WORDS_OR_NUMBERS if are_small else None


def _choose(candidates: list[_Candidate], signals: Callable[[], Signals], n_labels: int) -> list[_Candidate]:
    """Return the candidates of the surest kind. If there is more than one, the user has to choose."""
    for kind in _Kind:
        columns = _coarsest([column for column in candidates if column.kind is kind])
        if not columns:
            continue
        if kind <= _Kind.NAMED_IDS and len(columns) == 1:
            return columns
        if alike := [column for column in columns if _rows_are_alike(column, signals(), n_labels)]:
            return alike
        if kind <= _Kind.NAMED_IDS:
            return columns[:1]
    return []


def _coarsest(columns: list[_Candidate]) -> list[_Candidate]:
    """Drop each column whose groups are nested in those of another."""
    kept: list[_Candidate] = []
    for column in sorted(columns, key=lambda column: column.count):
        if not any(column.lies_within(other) for other in kept):
            kept.append(column)
    return kept


def _signals(rows: Table, scores: Table | None, logits: bool) -> Signals:
    """The values of each table and their difference, as a few random sums over the labels."""
    from scipy.special import expit

    own = rows.projected()
    if scores is None:
        return [own]
    predicted = (scores.with_stored(expit(scores.stored)) if logits else scores).projected()
    return [own, predicted, own - predicted]


def _rows_are_alike(column: _Candidate, signals: Signals, n_labels: int) -> bool:
    """Whether rows of one group are correlated enough to inflate the variance of a mean (design effect)."""
    min_correlation = 0 if column.kind in (_Kind.INDIVIDUALS, _Kind.FEW_INDIVIDUALS) else _MIN_CORRELATION
    if column.kind is _Kind.WORDS_OR_NUMBERS and all(map(_is_whole_number, filter(None, column.cells))):
        signals = [_without_trend(signal, column.cells) for signal in signals]
    correlations = [intraclass_correlation(signal, column.numbers) for signal in signals]
    if min_correlation and column.count <= n_labels and correlations[0] > 0.999:
        return False  # it is another name for each row's label
    sizes = np.bincount(column.numbers)
    others_in_group = sizes @ sizes / sizes.sum() - 1
    return max(correlations) >= max(min_correlation, (_MIN_DESIGN_EFFECT - 1) / others_in_group)


def intraclass_correlation(values: NDArray[np.float64], groups: NDArray[np.intp]) -> float:
    """Estimate the intraclass correlation by a one-way ANOVA, pooled over the columns of `values`.

    It is 0 where the F test says that chance could explain it.
    """
    from scipy.special import fdtrc

    sizes = np.bincount(groups)
    n_rows, n_groups = len(groups), len(sizes)
    if n_rows - n_groups < _MIN_REPEATS_TO_TEST:
        return 0.0
    values = values - values.mean(axis=0)
    means = np.stack([np.bincount(groups, column) for column in values.T], axis=1) / sizes[:, None]
    between = (sizes @ means**2).sum() / (n_groups - 1)
    within = ((values - means[groups]) ** 2).sum() / (n_rows - n_groups)
    if (
        between < 1e-12
        or fdtrc(n_groups - 1, n_rows - n_groups, between / max(within, 1e-12)) > _SIGNIFICANCE_LEVEL
    ):
        return 0.0
    mean_size = (n_rows - sizes @ sizes / n_rows) / (n_groups - 1)
    return float((between - within) / (between + (mean_size - 1) * within))


def _without_trend(values: NDArray[np.float64], cells: list[str]) -> NDArray[np.float64]:
    """Remove the trend over a numeric column, so that a quantity such as age does not pass for an id.

    Rows with equal amounts of something are alike, but so are rows with nearly equal amounts. That is not
    true of ids.
    """
    amounts = np.array([float(cell or 0) for cell in cells])
    edges = np.quantile(amounts, np.linspace(0, 1, _TREND_BINS + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, amounts), return_inverse=True)[1]
    means = np.stack([np.bincount(bins, column) for column in values.T], axis=1) / np.bincount(bins)[:, None]
    return np.asarray(values - means[bins])


def _is_whole_number(cell: str) -> bool:
    return cell.removesuffix(".0").removeprefix("-").isdecimal()


def _with_own_group_for_blanks(cells: list[str], rows: Table) -> list[str]:
    return [cell or f"(only {rows.row_name(row)})" for row, cell in enumerate(cells)]


def _ambiguous_groups_error(columns: list[_Candidate], flag: str) -> InputError:
    ways = (
        f"For a new {each.name} ({each.count:,} here), pass {typed(flag, each.name)}." for each in columns
    )
    return InputError(
        f"Rows with the same {' or '.join(listed([each.name]) for each in columns)} are alike, so it matters "
        f"what the result is to hold for. {' '.join(ways)} For new rows of the same ones, pass "
        f"{switched_off(flag)}."
    )
