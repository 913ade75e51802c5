"""Which columns hold the values, and of which labels."""

from collections import defaultdict

from mlcc.data.names import SCORE, folded, parse_header
from mlcc.data.options import ReadOptions
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.infer.columns import Column, columns_named, headers
from mlcc.errors import InputError, did_you_mean, either, listed

Labelled = dict[Column, str]  # columns, each with the name of its label


def chosen_values(sheet: Sheet, columns: list[Column], options: ReadOptions, truth: bool) -> Labelled:
    """Return the columns of values that the flags name. A `*` in a pattern stands for the label's name."""
    kind = "truth" if truth else "score"
    prefix = options.truth_prefix if truth else options.score_prefix
    patterns = list(options.truth_column if truth else options.score_column)
    if prefix is not None:
        patterns.append(f"{prefix}*")
    found: Labelled = {}
    for pattern in patterns:
        before, star, after = pattern.partition("*")
        fits = {column: column.name for column in columns_named(columns, [pattern]).values()} or {
            column: label
            for column in columns
            if star and column.name.startswith(before) and column.name.endswith(after)
            if (label := column.name.removeprefix(before).removesuffix(after))
        }
        if not fits:
            raise InputError(
                f"{sheet.source} has no {kind} column {pattern!r}."
                + (did_you_mean(pattern, headers(columns)) or f" There are {listed(headers(columns), 8)}.")
            )
        found |= fits
    return found


def find_values(columns: list[Column], usable: list[Column], expected: set[str], *, truth: bool) -> Labelled:
    """Infer which of the `usable` columns hold values.

    The other `columns` count as evidence: `cat` beside an ignored `pred_cat` holds true labels, not scores.
    """
    values = [
        column
        for column in usable
        if column.holds_values
        or (column.is_bookkeeping and column.is_binary and folded(column.name) in expected)
    ]
    if not truth:
        # Whole numbers in most columns are percentages or logits, and are refused as such.
        counts = [
            column
            for column in usable
            if column.is_whole
            and not (column.holds_values or column.is_metadata or column.is_time or column.is_index)
        ]
        if len(counts) > len(values):
            values = [column for column in usable if column in values or column in counts]
    predicted, true = _scores_beside_truth(columns)
    if not predicted:
        return {column: column.name for column in values}
    if truth:
        scored = {column for family in predicted.values() for column in family}
        return {column: true.get(column, column.name) for column in values if column not in scored}
    left = {
        pattern: kept
        for pattern, family in predicted.items()
        if (kept := {column: label for column, label in family.items() if column in usable})
    }
    fractional = {pattern: family for pattern, family in left.items() if _have_fractions(family)} or left
    if len(fractional) > 1:
        raise InputError(
            f"{columns[0].sheet.source} has several sets of scores. Pass "
            f"{either('--score-column', fractional)}."
        )
    return next(iter(fractional.values()), {})


def _scores_beside_truth(columns: list[Column]) -> tuple[dict[str, Labelled], Labelled]:
    """Sets of scores by their pattern, such as `pred_*`, and the true labels that stand beside them.

    Both are empty unless the sheet gives its labels twice or more.
    """
    families: dict[str, Labelled] = defaultdict(dict)
    true: Labelled = {}
    for column in columns:
        if not column.is_text:
            kind, pattern, label = parse_header(column.name)
            if kind == SCORE:
                families[pattern][column] = label
            elif column.holds_values and (
                not column.numbers.size or (column.numbers == column.numbers.round()).all()
            ):
                true[column] = label
    labels = {pattern: set(map(folded, family.values())) for pattern, family in families.items()}
    known = set(map(folded, true.values())) - ({""} if list(true.values()).count("") > 1 else set())
    predicted = {
        pattern: family
        for pattern, family in families.items()
        # Labels such as `p_wave` and `wave` look alike too, so columns of 0 and 1 must pair off exactly.
        if (labels[pattern] & known if _have_fractions(family) else labels[pattern] == known)
        or (list(labels.values()).count(labels[pattern]) > 1 and any(map(_have_fractions, families.values())))
    }
    # `y_true` and `y_score` are about one label, which has no other name.
    unnamed_label = next((column.name for column, label in true.items() if not label), "")
    scored = {label for pattern in predicted for label in labels[pattern]}
    return (
        {
            pattern: {column: label or unnamed_label for column, label in family.items()}
            for pattern, family in predicted.items()
        },
        {column: label or unnamed_label for column, label in true.items() if folded(label) in scored},
    )


def _have_fractions(family: Labelled) -> bool:
    return not all(column.is_binary for column in family)
