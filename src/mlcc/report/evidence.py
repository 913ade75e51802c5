"""The ranges of scores that a label's verdict rests on, in words."""

import math
from collections.abc import Mapping
from typing import Any

from mlcc.metrics.statistics.complete import LabelResult
from mlcc.metrics.verdicts import Evidence
from mlcc.report.numbers import percent

_MAX_DECIMALS = 5


def described(row: LabelResult, most: int = 2) -> str:
    """Describe the evidence in words that follow the label's name, as in "claims 88% and delivers 69%"."""
    first, *others = row["evidence"][:most]
    claimed, observed = rates(first["claimed"], first["observed"])
    where = _score_range(row, first)
    words = f"claims {claimed} and delivers {observed}" + (f" in its scores {where}" if where else "")
    for other in others:
        claimed, observed = rates(other["claimed"], other["observed"])
        words += (
            f"; its scores {_score_range(row, other) or 'from 0.5 up'} claim {claimed} and deliver {observed}"
        )
    return words


def described_with_range(row: Any) -> str:
    """Describe the first evidence, always naming its range, as a top-k label's claim covers all scores."""
    return described(row, most=1) + ("" if short_range(row) else " in its scores from 0.5 up")


def _score_range(row: LabelResult, evidence: Evidence) -> str:
    """Name the evidence's range, to follow the word "scores". It is empty for the usual one, from 0.5 up."""
    lowest, highest = _score(evidence["lowest"]), _score(evidence["highest"])
    is_high = evidence["lowest"] >= 0.5
    if is_high and evidence["entries"] == row["confident"]:
        return ""
    if lowest == highest:
        return f"of {lowest}"
    if not is_high and evidence["entries"] == row["known"] - row["confident"]:
        return "below 0.5"
    return f"from {lowest} to {highest}"


def short_range(row: LabelResult) -> str:
    """Name the range that a verdict rests on, briefly for a table or a plot. It is empty from 0.5 up."""
    where = _score_range(row, row["evidence"][0]) if row["evidence"] else ""
    return where.replace("of ", "at ").removeprefix("from ").replace(" to ", "–")


def verdict_with_range(row: LabelResult) -> str:
    """Write a verdict for a table's cell, as in "overconfident (0.2–0.4)"."""
    where = short_range(row)
    return f"{row['verdict']} ({where})" if where else row["verdict"]


def claim_and_delivery(row: LabelResult) -> tuple[float | None, float | None]:
    """Return the mean score and the share that is true, in the verdict's range or else from 0.5 up."""
    shown = row["evidence"][0] if row["evidence"] else row
    return shown["claimed"], shown["observed"]


def precision_of(row: Mapping[str, Any]) -> float | None:
    """Return the precision, or None where there is no yes, since a 0 would suggest false alarms."""
    return row["precision"] if row["predicted"] else None


def rates(claimed: float | None, observed: float | None) -> tuple[str, str]:
    """Format both shares as percentages, with enough digits to compare small ones."""
    min_decimals = 3 if 0 < max(claimed or 0, observed or 0) < 0.1 else 2
    first, second = (percent(share, _decimals(share or 0, min_decimals) - 2) for share in (claimed, observed))
    return first, second


def _score(p: float) -> str:
    return f"{p:.{_decimals(min(p, 1 - p), 2)}f}".rstrip("0").removesuffix(".")


def _decimals(share: float, min_decimals: int) -> int:
    """Return enough decimals to show the share's first significant digit."""
    if share > 0:
        return min(max(min_decimals, -math.floor(math.log10(share))), _MAX_DECIMALS)
    return min_decimals
