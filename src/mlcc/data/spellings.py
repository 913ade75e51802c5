"""Ids and names that have been through a spreadsheet or another program, and what they were before."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

from mlcc.data.names import folded

_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?(e[+-]?[0-9]{1,4})?")
_SEPARATOR = re.compile(r"(?<=[^\W\d])[ _./'-]+(?=\w)|(?<=\d)[ _./'-]+(?=[^\W\d])")
_DATE_OR_LONG_NUMBER = re.compile(r"[0-9]{12,}|[0-9]{1,4}([-/][0-9]{1,2}){1,2}([0-9]{2})?( [0-9:.]+)?")


def lost_in_a_spreadsheet(text: str) -> bool:
    """Whether a spreadsheet would save this text as a date or a rounded number, and so lose the original."""
    return bool(_DATE_OR_LONG_NUMBER.fullmatch(text))


def retyped(text: str) -> str | Decimal:
    """Return a key that is equal for texts that a spreadsheet may turn into each other.

    Those differ only in case, spacing or Unicode form, or are the same number, as `007` and `7` are.
    """
    if not text.isascii():
        with suppress(UnicodeError):  # Excel on Windows opens UTF-8 as Windows-1252
            text = text.encode("cp1252").decode()
    plain = folded(text)
    return Decimal(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else plain


def without_separators(name: str) -> str:
    """The same for `self-harm`, `self_harm` and `Self harm`, and for a URI with and without its brackets.

    The signs of `CD4-` and `c++` stay, and so does the point of `345.1`.
    """
    return _SEPARATOR.sub("", folded(name).removeprefix("<").removesuffix(">"))


def as_in_r(name: str) -> str:
    """What R's data frames make of a column's name: `2fa login` becomes `X2fa.login`."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.\D", name) else f"X{name}")


def original_spellings(typed: Iterable[str], originals: Iterable[str]) -> dict[str, str]:
    """For each of `typed` that is not among `originals`, the only one of those that it can stand for."""
    keys = {text: retyped(text) for text in typed}
    wanted, fits = set(keys.values()), defaultdict(set)
    for text in originals:
        if (key := retyped(text)) in wanted:
            fits[key].add(text)
    return {
        text: min(fits[key]) for text, key in keys.items() if len(fits[key]) == 1 and text not in fits[key]
    }
