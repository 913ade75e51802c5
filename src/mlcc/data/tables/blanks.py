"""Empty cells that may not mean what they are taken for, where nobody said what they mean."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlcc.errors import InputError, listed

Mask = NDArray[np.bool_]

TOO_MANY_POSITIVES = 10  # with no negative among them
_TOO_MANY_ROWS = 20  # with no label among them
_TOO_FEW_BLANKS = 5  # rows
_HARMLESS_BLANK_SHARE, _MOST_BLANK_SHARE = 0.03, 1 / 3  # of the rows
_FEW = 4  # times fewer than another count
_CHANCE = 1e-6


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
    has_few_zeros = (not is_long) & (n_yes >= TOO_MANY_POSITIVES) & (_FEW * n_no < np.minimum(n_yes, n_blank))
    doubted = [
        label
        for at, label in enumerate(labels)
        if has_few_zeros[at]
        or any(_zeros_stop(yes[::way, at], no[::way, at], blank[::way, at]) for way in (1, -1))
    ]
    if doubted:
        raise blank_is_unclear(
            f"{source}: {listed(doubted, 3)} has 1s and blanks, and hardly a 0 among them."
        )


def _zeros_stop(yes: Mask, no: Mask, blank: Mask) -> bool:
    """Whether blanks take the place of zeros from some row on. In a column sorted by value, they do not."""
    end = len(no) - int(no[::-1].argmax()) if no.any() else 0
    if end == len(no) or not blank[end:].any() or (end and blank[end:].mean() < _FEW * blank[:end].mean()):
        return False
    return _too_many_for_chance(yes[end:], no[end:], yes[:end], no[:end])


def _too_many_for_chance(yes: Mask, no: Mask, yes_elsewhere: Mask, no_elsewhere: Mask) -> bool:
    """Whether there are too many positives with no negative, given how common they are elsewhere."""
    if no.any() or yes.sum() < TOO_MANY_POSITIVES:
        return False
    if not no_elsewhere.any():
        return True
    share = (yes_elsewhere.sum() + 1) / (yes_elsewhere.sum() + no_elsewhere.sum() + 2)
    return bool(share ** yes.sum() < _CHANCE)


def look_unlabelled(values: NDArray[np.floating], blank: Mask) -> bool:
    """Whether these rows of true labels, which have no label, may be rows that nobody labelled.

    Scattered ones pass where they are too few to matter, or about as many as chance would leave empty.
    """
    stretches = np.diff(np.flatnonzero(np.concatenate([[True], ~blank, [True]]))) - 1
    share = blank.mean()
    if stretches.max() >= _TOO_MANY_ROWS or share > _MOST_BLANK_SHARE:
        return True
    if blank.sum() < _TOO_FEW_BLANKS or share <= _HARMLESS_BLANK_SHARE:
        return False
    expected = np.prod(1 - (values == 1).mean(axis=0))
    return bool(abs(share - expected) > 2 * np.sqrt(share * (1 - share) / len(blank)))


def check_labelling_went_on(place: str, blank: Mask) -> None:
    """Stop where a column of lists ends in too many empty cells, as where the labelling was broken off."""
    filled = np.flatnonzero(~blank)
    end = filled[-1] + 1 if len(filled) else 0
    rest, share = len(blank) - end, (blank[:end].sum() + 1) / (end + 2)
    if end and rest >= _TOO_MANY_ROWS and share**rest < _CHANCE:
        raise blank_is_unclear(f"{place}: the last {rest:,} rows are all empty, unlike those before them.")
