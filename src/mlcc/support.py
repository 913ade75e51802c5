"""The kinds of input that mlcc judges, and what each of them can support.

A metric, a curve, a goal or an option says what it needs, and `require` refuses the kinds that lack it.
"""

from collections.abc import Callable
from enum import Enum
from functools import wraps
from typing import Any, TypeVar, cast

from mlcc.errors import InputError

Method = TypeVar("Method", bound=Callable)


class Need(Enum):
    EVERY_SCORE = "a score for every label of a row"
    WHOLE_ROWS = "whole rows with their true labels"
    LISTS = "rows that list only some labels"


class Kind(Enum):
    DENSE = "dense scores"
    TOP_K = "top-k scores"
    ANSWERS = "answers about a sample of entries"
    BOUNDED = "a bounded accumulator"

    @classmethod
    def of_scores(cls, *, sparse: bool) -> "Kind":
        return cls.TOP_K if sparse else cls.DENSE

    def has(self, *needs: Need) -> bool:
        return not any((self, need) in _LACKING for need in needs)


_LACKING = {
    (Kind.DENSE, Need.LISTS): "it belongs to --sparse",
    (Kind.TOP_K, Need.EVERY_SCORE): "most labels have a few scores, and nearly every negative has none",
    (Kind.ANSWERS, Need.WHOLE_ROWS): "each label's answers come from different rows",
    (Kind.ANSWERS, Need.LISTS): "nobody was asked about the pairs that are not listed",
    (Kind.BOUNDED, Need.WHOLE_ROWS): "it keeps sums, and no rows",
    (Kind.BOUNDED, Need.LISTS): "it takes a score for every label",
}

# The options that some kind of input cannot support, by their keyword.
OPTIONS = {
    "group": Need.WHOLE_ROWS,
    "groups": Need.WHOLE_ROWS,
    "sample_weight": Need.WHOLE_ROWS,
    "hierarchy": Need.WHOLE_ROWS,
    "train_labels": Need.WHOLE_ROWS,
    "plots": Need.WHOLE_ROWS,
    "prevalence": Need.EVERY_SCORE,
    "rows": Need.LISTS,
}


class UnsupportedError(InputError, AttributeError):
    """It is an `AttributeError` too, so that `hasattr` tells which figures a result has."""


def unsupported(kind: Kind, what: str, reason: str, advice: str = "") -> UnsupportedError:
    return UnsupportedError(f"{what} is not offered with {kind.value}: {reason}. {advice}".rstrip())


def require(kind: Kind, what: str, *needs: Need, advice: str = "") -> None:
    for need in needs:
        if not kind.has(need):
            raise unsupported(kind, what, _LACKING[kind, need], advice)


def needs(*needed: Need) -> Callable[[Method], Method]:
    """For a method of a result that only some kinds of input have."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def checked(self: Any, *arguments: Any, **keywords: Any) -> Any:
            require(self.kind, method.__name__, *needed)
            return method(self, *arguments, **keywords)

        return cast(Method, checked)

    return decorate


def check_options_supported(kind: Kind, **options: object) -> None:
    """An option that is None was not given, and one that is False asks for nothing."""
    for name, value in options.items():
        if value is not None and value is not False:
            is_flag = name not in ("groups", "sample_weight")
            require(kind, f"--{name.replace('_', '-')}" if is_flag else name, OPTIONS[name])
