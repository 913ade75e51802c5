"""The ranges of scores that a label's verdict rests on, in words."""

import math
from collections.abc import Mapping
from typing import Any

from mlcc.metrics.statistics.complete import LabelResult
from mlcc.metrics.verdicts import Evidence
from mlcc.report.numbers import percent

_MOST_DECIMALS = 5


def described(row: LabelResult, most: int = 2) -> str:
    """To follow the label's name, as in "claims 88% and delivers 69%"."""
    first, *others = row["evidence"][:most]
    claimed, observed = rates(first["claimed"], first["observed"])
    where = place(row, first)
    words = f"claims {claimed} and delivers {observed}" + (f" in its scores {where}" if where else "")
    for other in others:
        claimed, observed = rates(other["claimed"], other["observed"])
        words += f"; its scores {place(row, other) or 'from 0.5 up'} claim {claimed} and deliver {observed}"
    return words


def described_with_place(row: Any) -> str:
    """The first evidence, always with its range, since a top-k label's own claim is of all its scores."""
    return described(row, most=1) + ("" if short_place(row) else " in its scores from 0.5 up")


def place(row: LabelResult, evidence: Evidence) -> str:
    """To follow "scores". Empty for all from 0.5 up, which is what a label's claim is made of."""
    lowest, highest = _score(evidence["lowest"]), _score(evidence["highest"])
    is_high = evidence["lowest"] >= 0.5
    if is_high and evidence["entries"] == row["confident"]:
        return ""
    if lowest == highest:
        return f"of {lowest}"
    if not is_high and evidence["entries"] == row["known"] - row["confident"]:
        return "below 0.5"
    return f"from {lowest} to {highest}"


def short_place(row: LabelResult) -> str:
    """For a table or a plot: the scores that a verdict rests on, unless they are all from 0.5 up."""
    where = place(row, row["evidence"][0]) if row["evidence"] else ""
    return where.replace("of ", "at ").removeprefix("from ").replace(" to ", "–")


def claim_and_delivery(row: LabelResult) -> tuple[float | None, float | None]:
    """Of the scores that a verdict rests on, and else of all from 0.5 up."""
    shown = row["evidence"][0] if row["evidence"] else row
    return shown["claimed"], shown["observed"]


def precision_of(row: Mapping[str, Any]) -> float | None:
    """Undefined where there is no yes. The metric is 0 there, which a reader would take for false alarms."""
    return row["precision"] if row["predicted"] else None


def rates(claimed: float | None, observed: float | None) -> tuple[str, str]:
    """With enough digits to compare small ones."""
    fewest = 3 if 0 < max(claimed or 0, observed or 0) < 0.1 else 2
    first, second = (percent(share, _decimals(share or 0, fewest) - 2) for share in (claimed, observed))
    return first, second


def _score(p: float) -> str:
    return f"{p:.{_decimals(min(p, 1 - p), 2)}f}".rstrip("0").removesuffix(".")


def _decimals(share: float, fewest: int) -> int:
    """Enough to show its first digit."""
    return min(max(fewest, -math.floor(math.log10(share))), _MOST_DECIMALS) if share > 0 else fewest
