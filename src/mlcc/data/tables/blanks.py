"""Checks that stop where empty cells may not mean what they are read as, and no flag says what they mean."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Mask
from mlcc.errors import InputError, listed

MIN_POSITIVES_TO_SUSPECT = 10  # so many positives without one negative are hardly chance
_MIN_BLANK_RUN = 20  # so many empty rows in a row look like rows that nobody labelled
_MIN_BLANK_ROWS = 5  # fewer empty rows than this are too few to matter
_HARMLESS_BLANK_SHARE, _MAX_BLANK_SHARE = 0.03, 1 / 3  # of the rows
_RARITY_FACTOR = 4  # a count is rare if it is this many times smaller than another
_SIGNIFICANCE_LEVEL = 1e-6


def blank_is_unclear(evidence: str) -> InputError:
    return InputError(
        f"{evidence} If a blank means that the label is absent, pass --blank absent. If it means that "
        "nobody checked, pass --blank unknown."
    )


def check_zeros_were_typed(
    source: str, labels: Sequence[str], yes: Mask, no: Mask, blank: Mask, *, is_long: bool
) -> None:
    """Stop where the blanks stand among positives alone. Read as unknown, they would flatter any model.

    The masks are rows × labels. A table with no negative at all is for its user to judge.
    """
    if not (blank.any() and no.any()):
        return
    with_blanks = blank.any(axis=1)
    if _too_many_for_chance(yes[with_blanks], no[with_blanks], yes[~with_blanks], no[~with_blanks]):
        raise blank_is_unclear(
            f"{source}: the {with_blanks.sum():,} rows that have a blank mark no label as absent."
        )
    n_yes, n_no, n_blank = (mask.sum(axis=0) for mask in (yes, no, blank))
    # A long table may list only each row's best guess, which is rightly positive most of the time.
    has_few_zeros = (
        (not is_long)
        & (n_yes >= MIN_POSITIVES_TO_SUSPECT)
        & (_RARITY_FACTOR * n_no < np.minimum(n_yes, n_blank))
    )
    doubted = [
        label
        for at, label in enumerate(labels)
        if has_few_zeros[at]
        or any(
            _blanks_replace_zeros(yes[::direction, at], no[::direction, at], blank[::direction, at])
            for direction in (1, -1)
        )
    ]
    if doubted:
        raise blank_is_unclear(
            f"{source}: {listed(doubted, 3)} has 1s and blanks, and hardly a 0 among them."
        )


def _blanks_replace_zeros(yes: Mask, no: Mask, blank: Mask) -> bool:
    """Whether blanks take the place of zeros from some row on. In a column sorted by value, they do not."""
    end = len(no) - int(no[::-1].argmax()) if no.any() else 0
    if (
        end == len(no)
        or not blank[end:].any()
        or (end and blank[end:].mean() < _RARITY_FACTOR * blank[:end].mean())
    ):
        return False
    return _too_many_for_chance(yes[end:], no[end:], yes[:end], no[:end])


def _too_many_for_chance(yes: Mask, no: Mask, yes_elsewhere: Mask, no_elsewhere: Mask) -> bool:
    """Whether there are too many positives with no negative, given how common they are elsewhere."""
    if no.any() or yes.sum() < MIN_POSITIVES_TO_SUSPECT:
        return False
    if not no_elsewhere.any():
        return True
    share = (yes_elsewhere.sum() + 1) / (yes_elsewhere.sum() + no_elsewhere.sum() + 2)
    return bool(share ** yes.sum() < _SIGNIFICANCE_LEVEL)


def look_unlabelled(values: NDArray[np.floating], blank: Mask) -> bool:
    """Whether these rows of true labels, which have no label, may be rows that nobody labelled.

    Scattered ones pass where they are too few to matter, or about as many as chance would leave empty.
    """
    runs = np.diff(np.flatnonzero(np.concatenate([[True], ~blank, [True]]))) - 1
    share = blank.mean()
    if runs.max() >= _MIN_BLANK_RUN or share > _MAX_BLANK_SHARE:
        return True
    if blank.sum() < _MIN_BLANK_ROWS or share <= _HARMLESS_BLANK_SHARE:
        return False
    expected = np.prod(1 - (values == 1).mean(axis=0))
    return bool(abs(share - expected) > 2 * np.sqrt(share * (1 - share) / len(blank)))


def check_no_unlabelled_tail(place: str, blank: Mask) -> None:
    """Stop where a column of lists ends in too many empty cells, as where the labelling was broken off."""
    filled = np.flatnonzero(~blank)
    end = filled[-1] + 1 if len(filled) else 0
    rest, share = len(blank) - end, (blank[:end].sum() + 1) / (end + 2)
    if end and rest >= _MIN_BLANK_RUN and share**rest < _SIGNIFICANCE_LEVEL:
        raise blank_is_unclear(f"{place}: the last {rest:,} rows are all empty, unlike those before them.")
