"""Thresholds as text, on the scale of the scores and on the calibrated one, and how they do."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.placing import threshold_range
from mlcc.data.array_types import Floats
from mlcc.data.score_set import ScoreSet
from mlcc.report.goals import describe_goal, reason_sentence
from mlcc.report.numbers import UNDEFINED
from mlcc.report.page import render

NEVER = "never"
_LABELS_IN_CELL = 100


def headings(calibration: Calibration) -> tuple[str, str]:
    return "logit ≥" if calibration.logits else "score ≥", "calibrated p ≥"


def texts(calibration: Calibration, labels: Sequence[int]) -> list[tuple[str, str]]:
    """For each label, its threshold under each of `headings`. One may be undefined."""
    thresholds = calibration.thresholds
    own = [_unrounded(value, calibration.logits) for value in thresholds.values[labels].tolist()]
    calibrated = map(_probability, calibration.calibrated_thresholds[labels].tolist())
    return [
        (UNDEFINED, text) if reads_calibrated else (text, p)
        for text, p, reads_calibrated in zip(
            own, calibrated, thresholds.reads_calibrated[labels], strict=True
        )
    ]


def deciding_columns(
    calibration: Calibration, labels: Sequence[int], scored: ScoreSet | None = None
) -> dict[str, list[str]]:
    """Return the thresholds that decide, by heading. With `scored`, they are rounded as its rows allow."""
    thresholds, raw = calibration.thresholds, "logit" if calibration.logits else "score"
    scale = "calibrated p" if calibration.threshold_scale == "calibrated" else raw
    sides = {f"No if {scale} <": thresholds.no_below} if calibration.refers else {}
    sides[f"Yes if {scale} ≥"] = thresholds.values
    columns = {} if scored is None else {each.label: each.scores for each in scored.columns(np.array(labels))}

    def text(value: float, label: int) -> str:
        if thresholds.reads_calibrated[label]:
            return _unrounded(value, logits=False) + (" (calibrated)" if scale == raw else "")
        return _unrounded(
            _shortest_equivalent(value, columns[label]) if columns else value, calibration.logits
        )

    return {name: [text(float(values[label]), label) for label in labels] for name, values in sides.items()}


def _shortest_equivalent(threshold: float, scores: Floats) -> float:
    """Round a threshold to the fewest digits, three or more, that keep every score on the same side."""
    if math.isnan(threshold) or not threshold:
        return threshold
    scores = scores.astype(np.float64)
    below, above = scores[scores < threshold], scores[scores >= threshold]
    for digits in range(3, 17):
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR):
            short = float(Context(digits, rounding).create_decimal(repr(threshold)))
            if below.max(initial=-np.inf) < short <= above.min(initial=np.inf):
                return short
    return threshold


def columns(calibration: Calibration, labels: Sequence[int]) -> dict[str, list[str]]:
    """By heading: the scale that decides, then the calibrated one where that differs and is known."""
    raw, calibrated = headings(calibration)
    raw_texts, calibrated_texts = map(list, zip(*texts(calibration, labels), strict=True))
    if calibration.threshold_scale == "calibrated":
        return {calibrated: calibrated_texts}
    found = {raw: raw_texts}
    if calibration.refers:
        found[f"no if {raw.replace('≥', '<')}"] = no_below_texts(calibration, labels)
    if set(calibrated_texts) != {UNDEFINED}:
        found[calibrated] = calibrated_texts
    return found


def no_below_texts(calibration: Calibration, labels: Sequence[int]) -> list[str]:
    return [
        _unrounded(value, calibration.logits) for value in calibration.thresholds.no_below[labels].tolist()
    ]


def about_scale(calibration: Calibration) -> str:
    raw = f"the model's own {'logit' if calibration.logits else 'score'}"
    if calibration.threshold_scale == "mixed":
        return f"A label with a guarantee compares {raw}, and the others the calibrated probability."
    if calibration.thresholds.on_calibrated:
        return f"A yes is where the calibrated probability reaches the threshold, and not where {raw} does."
    if not calibration.keeps_ranking and calibration.thresholds.cuts is None:
        return (
            f"A yes is where {raw} reaches the threshold. No cut of the calibrated probability decides alike."
        )
    return f"A yes is where {raw} reaches the first threshold. The second is the same cut, after calibrating."


def calibrator_cell(calibration: Calibration) -> str:
    """Render a fitted calibrator for a notebook. If it has slices, only the first is shown."""
    goal, first = describe_goal(calibration), next(iter(calibration.by_slice), None)
    shown = calibration if first is None else calibration.for_slice(first)
    found = columns(shown, range(len(shown.labels))[:_LABELS_IN_CELL])
    rows = [
        (name, shown.prevalence[label], [*cells, reason_sentence(shown, label)])
        for label, (name, *cells) in enumerate(zip(shown.labels, *found.values(), strict=False))
    ]
    titles = [title if first is None else f"{first}: {title}" for title in found]
    return render("calibrator.html", calibration=calibration, goal=goal, headings=titles, rows=rows)


def _unrounded(value: float, logits: bool) -> str:
    """Format a threshold with all its digits, since a rounded one would give other decisions."""
    if math.isnan(value):
        return UNDEFINED
    return NEVER if value == threshold_range(logits)[1] else repr(value).removesuffix(".0")


def _probability(p: float) -> str:
    """Format a probability with six significant digits of its distance from 0 or 1."""
    return UNDEFINED if math.isnan(p) else f"{p:.{min(16, 6 - int(math.log10(max(1 - p, 1e-16))))}g}"
