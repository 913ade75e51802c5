"""How figures are written, in the terminal and on the page alike."""

import math
from collections.abc import Sequence

UNDEFINED = "–"


def number(value: float | None, digits: int = 4, *, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return UNDEFINED
    return f"{value:{'+' if signed else ''}z.{digits}f}"


def span(low: float, high: float, digits: int = 4, *, signed: bool = False) -> str:
    return (
        UNDEFINED
        if math.isnan(low)
        else " to ".join(number(end, digits, signed=signed) for end in (low, high))
    )


def percent(share: float | None, digits: int = 0) -> str:
    return UNDEFINED if share is None or math.isnan(share) else f"{share:.{digits}%}"


def probability(p: float) -> str:
    """Format a probability with enough digits to show how far it is from 0 or 1."""
    distance = min(p, 1 - p)
    return f"{p:.{min(8, 1 - math.floor(math.log10(distance)))}f}" if distance > 0 else f"{p:.0f}"


def compact(count: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{suffix}" if count >= 10 * size else f"{count / size:.2g}{suffix}"
    return str(int(count))


def numeric_columns(rows: Sequence[Sequence[object]]) -> list[bool]:
    """Which columns hold figures below their header. The first column names the rows."""

    def numeric(cell: object) -> bool:
        return str(cell).lstrip("+-−★≈≥± ")[:1] in (*"0123456789", "", UNDEFINED)

    columns = range(max(map(len, rows)))
    return [i > 0 and all(numeric(row[i]) for row in rows[1:] if i < len(row)) for i in columns]
