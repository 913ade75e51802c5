"""Find the columns that may hold the names of labels. Being left over is not enough to count as one."""

import re

from mlcc.data import names
from mlcc.data.tables.infer.columns import Column

NOT_LABELS = re.compile(
    r"(comment)?text|sentence|sequence|title|caption|description|(comment|note|remark)s?|source|status|date"
    r"|(created|updated)(at|by)|authors?|user(name)?|site|sex|gender|lang(uage)?|model|set|url|attentionmask"
)
_PREDICTED = re.compile(
    r"(top|rank|guess|output|.*suggestion|y?pred(s|icted|ictions?)?)[0-9]*(label|class|tag)?s?[0-9]*"
)
_BETWEEN_NAMES = re.compile(r"""\s*[|;,#<>\[\]'"]+\s*""")
_MIN_NAMES_TO_EXPECT_REPEATS = 10


def find_label_names(
    others: list[Column], expected: set[str], *, has_values: bool, headless: bool
) -> list[Column]:
    """Return the likeliest columns: those called `labels`, else `topic` or such, else by their cells."""
    others = [column for column in others if not (column.is_index or column.is_time)]
    # A model's labels are the true ones only where the sheet has no other text, as for training on them.
    predicted = {each for each in others if _PREDICTED.fullmatch(each.key) and each.truth}
    if (
        any(each.is_text and not each.is_prose for each in others if each not in predicted)
        or len(predicted) > 1
    ):
        others = [column for column in others if column not in predicted]
    by_header = [
        column
        for column in others
        if (names.heads_label_names(column.name) and not column.is_binary)
        or column.name in column.sheet.class_names
    ]
    found = [column for column in by_header if "label" in column.key] or [
        column for column in by_header if not names.are_sentences(pieces(column))
    ]
    if not found:
        candidates = [column for column in others if column.is_text] or ([] if has_values else others)
        if headless:  # there, prose is plainly what was labelled
            candidates = [column for column in others if not column.is_prose] or others
        found = [
            column
            for column in others
            if lists_any(column, expected)
            or _look_like_labels(
                column, alone=candidates == [column], is_slot=_is_slot(column, candidates, headless)
            )
        ]
    found = [column for column in found if lists_any(column, expected)] or found
    return [column for column in found if names.parse_header(column.name).kind != names.SCORE] or found


def pieces(column: Column) -> set[str]:
    """Roughly the names in it, whatever the separator is."""
    return {piece for text in set(column.texts) for piece in _split(text)}


def lists_any(column: Column, expected: set[str]) -> bool:
    """Whether most of its cells name one of the labels that are expected."""
    if not expected or not (column.is_text or names.heads_label_names(column.name)):
        return False
    cells = [_split(names.folded(text)) for text in set(column.texts) if text]
    fit = sum(not expected.isdisjoint(each) or expected.issuperset(" ".join(each).split()) for each in cells)
    return 2 * fit > len(cells)


def _look_like_labels(column: Column, *, alone: bool, is_slot: bool) -> bool:
    """Labels are short, and they recur. Beside other text, a column must also be seen to hold lists."""
    if column.is_metadata or NOT_LABELS.fullmatch(column.key) or not (column.is_text or alone):
        return False
    lists = [_split(text) for text in column.texts if text]
    found = [piece for each in lists for piece in each]
    if names.are_sentences(found) or not (column.is_text or all(map(str.isdigit, found)) or column.is_whole):
        return False
    words = [word for piece in found for word in piece.split()]
    recur = len(set(words)) < 0.9 * len(words)
    if len(found) < _MIN_NAMES_TO_EXPECT_REPEATS:  # then only codes such as `x17` are taken for ids
        recur = recur or not (column.is_text and all(re.search("[0-9]", piece) for piece in found))
    return recur and (alone or is_slot or max(map(len, lists)) > 1)


def _is_slot(column: Column, candidates: list[Column], headless: bool) -> bool:
    """Whether it is one of several columns that make a list together, as `animal1` and `animal2` do.

    With no header, such columns are known by the names that they share.
    """
    if not headless:
        return column.name[-1].isdigit()
    return any(pieces(column) & pieces(other) for other in candidates if other is not column)


def _split(text: str) -> list[str]:
    return list(filter(None, _BETWEEN_NAMES.split(text)))
