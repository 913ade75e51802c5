"""Checked reading of the JSON that a calibrator is saved as."""

import math
from collections.abc import Collection
from typing import Any, NoReturn, Self

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.errors import InputError


class JsonFields:
    """One JSON object of a calibrator file. A field that is missing or wrong is an error that names it."""

    def __init__(self, fields: Any, source: str, prefix: str = "") -> None:
        self._fields, self.source, self._prefix = fields, source, prefix

    def fail(self, key: str, wanted: str) -> NoReturn:
        raise InputError(
            f"{self.source} is damaged: {self._prefix + key!r} should be {wanted}. "
            "Restore the file, or fit the calibrator again."
        )

    def get(self, key: str, kind: type | tuple[type, ...], wanted: str) -> Any:
        value = self._fields.get(key)
        if not isinstance(value, kind):
            self.fail(key, wanted)
        return value

    def part(self, key: str) -> Self:
        return type(self)(self.get(key, dict, "an object"), self.source, f"{self._prefix}{key}.")

    def parts(self, key: str, count: int) -> list[Self]:
        items = self.get(key, list, f"a list of {count} objects")
        if len(items) != count or not all(isinstance(item, dict) for item in items):
            self.fail(key, f"a list of {count} objects")
        return [type(self)(item, self.source, f"{self._prefix}{key}[{i}].") for i, item in enumerate(items)]

    def choice(self, key: str, choices: Collection[str]) -> str:
        name = self.get(key, str, f"one of {', '.join(choices)}")
        if name not in choices:
            raise InputError(
                f"{self.source} has {name!r} as its {self._prefix + key!r}, and this mlcc knows only "
                f"{', '.join(choices)}. If a newer mlcc wrote the file, upgrade."
            )
        return name

    def is_null(self, key: str) -> bool:
        return self._fields.get(key, "missing") is None

    def number(self, key: str) -> float | None:
        """A finite number, or None for null."""
        value = float(self.numbers(key, (), nulls=True))
        return None if np.isnan(value) else value

    def numbers(self, key: str, shape: tuple[int | None, ...], *, nulls: bool = False) -> Floats:
        """Finite numbers, with NaN for null. A None in `shape` stands for any length but 0."""
        size = " × ".join("n" if length is None else str(length) for length in shape)
        wanted = f"{size} finite numbers" if shape else "a finite number"
        values = np.array(self._fields.get(key, "missing"), dtype=object)
        fits = values.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, values.shape, strict=True)
        )
        if not (
            fits
            and values.size
            and all(_is_number(value) or (nulls and value is None) for value in values.flat)
        ):
            self.fail(key, wanted)
        return values.astype(np.float64)

    def fractions(self, key: str, count: int, *, nulls: bool = False) -> Floats:
        values = self.numbers(key, (count,), nulls=nulls)
        if ((values <= 0) | (values > 1)).any():
            self.fail(key, "fractions above 0")
        return values


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= 1e300


def with_nulls(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
