"""Thresholds as text, on the scale of the scores and on the calibrated one, and how they do."""

import math
from collections.abc import Sequence

import numpy as np

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.placing import threshold_range
from mlcc.report.evidence import precision_of
from mlcc.report.numbers import UNDEFINED

NEVER = "never"


def headings(calibration: Calibration) -> tuple[str, str]:
    return "logit ≥" if calibration.logits else "score ≥", "calibrated p ≥"


def texts(calibration: Calibration, labels: Sequence[int]) -> list[tuple[str, str]]:
    """For each label, its threshold under each of `headings`. One may be undefined."""
    own = [_in_full(value, calibration.logits) for value in calibration.thresholds.values[labels].tolist()]
    if calibration.thresholds.on_calibrated:
        return [(UNDEFINED, text) for text in own]
    return list(zip(own, map(_probability, calibration.calibrated_thresholds[labels].tolist()), strict=True))


def columns(calibration: Calibration, labels: Sequence[int]) -> dict[str, list[str]]:
    """By heading: the scale that decides, then the calibrated one where that differs and is known."""
    (raw, calibrated), found = (
        headings(calibration),
        list(map(list, zip(*texts(calibration, labels), strict=True))),
    )
    if calibration.thresholds.on_calibrated:
        return {calibrated: found[1]}
    return {raw: found[0]} | ({calibrated: found[1]} if set(found[1]) != {UNDEFINED} else {})


def measured_rates(assessment: CrossValidation, labels: Sequence[int]) -> list[dict[str, float | None]]:
    """For each label, its precision, recall and any specificity at its threshold, cross-fitted."""
    found = []
    for row in assessment.after.statistics.label_results(np.array(labels, np.intp)):
        rates = {"precision": precision_of(row)} | {
            rate: row[rate] for rate in ("recall", "specificity") if rate in row
        }
        found.append(rates if assessment.cross_fitted else dict.fromkeys(rates))
    return found


def about_scale(calibration: Calibration) -> str:
    raw = f"the model's own {'logit' if calibration.logits else 'score'}"
    if calibration.thresholds.on_calibrated:
        return f"A yes is where the calibrated probability reaches the threshold, and not where {raw} does."
    if not calibration.keeps_ranking and calibration.thresholds.cuts is None:
        return (
            f"A yes is where {raw} reaches the threshold. No cut of the calibrated probability decides alike."
        )
    return f"A yes is where {raw} reaches the first threshold. The second is the same cut, after calibrating."


def _in_full(value: float, logits: bool) -> str:
    """A rounded figure would give other decisions."""
    if math.isnan(value):
        return UNDEFINED
    return NEVER if value == threshold_range(logits)[1] else repr(value).removesuffix(".0")


def _probability(p: float) -> str:
    """With six digits of its distance from 0 or 1."""
    return UNDEFINED if math.isnan(p) else f"{p:.{min(16, 6 - int(math.log10(max(1 - p, 1e-16))))}g}"
