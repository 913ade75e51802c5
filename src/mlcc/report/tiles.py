"""An evaluation's headline figures, each with a cue of whether it is good."""

import math

import numpy as np

from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.skill import CLEAR, UNSURE
from mlcc.metrics.verdicts import NO_FAULT
from mlcc.report import findings
from mlcc.report.numbers import number, percent, span
from mlcc.report.page import Tile
from mlcc.support import Need

_MIN_F1_GAIN_FOR_NEW_CUT = 0.02


def of_dense_scores(evaluation: Evaluation) -> list[Tile]:
    return [_flagged(evaluation), _calibration(evaluation), _ranking(evaluation), _log_loss(evaluation)]


def of_top_k_scores(evaluation: Evaluation) -> list[Tile]:
    listed = _tile(evaluation, "listed_share", "True labels listed", cue="the most that can be found")
    f1 = _tile(evaluation, "micro_f1", "Micro F1")
    if not evaluation.has_thresholds and evaluation.best_micro_f1 > 0:
        is_near = evaluation.best_micro_f1 - evaluation.micro_f1 < _MIN_F1_GAIN_FOR_NEW_CUT
        mood, cue = ("fine", "near the best cut") if is_near else ("fault", "another cut is better")
        f1 = f1._replace(mood=mood, cue=cue)
    return [
        listed,
        _tile(evaluation, "ndcg_at_5", "Ranking (nDCG@5)", cue="1 is perfect"),
        _calibration(evaluation),
        f1,
    ]


def of_answers(evaluation: Evaluation) -> list[Tile]:
    """Only the verdicts are tested on answers, so only they get a cue of good or bad."""
    titles = {"ece": "Calibration error (ECE)", "map": "Ranking (mAP)", "log_loss": "Log loss"}
    cues = {"ece": "0 is perfect", "map": "1 is perfect", "log_loss": "lower is better"}
    flagged = Tile("Labels flagged", f"{len(evaluation.flagged):,}", f"of {len(evaluation.labels):,}")
    return [flagged._replace(mood="fault", cue="to repair") if evaluation.flagged else flagged] + [
        _tile(evaluation, metric, title, cue=cues[metric])
        for metric, title in titles.items()
        if not math.isnan(getattr(evaluation, metric))
    ]


def _flagged(evaluation: Evaluation) -> Tile:
    n_labels, mood, cue = len(evaluation.labels), "fault", "to repair"
    if not evaluation.flagged:
        most_are_sound = 2 * len(findings.labels_with_verdict(evaluation, NO_FAULT)) >= n_labels
        mood, cue = ("fine", "no fault found") if most_are_sound else ("unsure", "too few rows")
    return Tile("Labels flagged", f"{len(evaluation.flagged):,}", f"of {n_labels:,}", mood, cue)


def _calibration(evaluation: Evaluation) -> Tile:
    mood, cue = ("fault", "beyond chance") if findings.measurably_off(evaluation) else ("fine", "near chance")
    if math.isnan(evaluation.uncertainty.interval("ece")[0]):
        mood, cue = "unsure", "too few rows"
    return _tile(evaluation, "ece", "Calibration error (ECE)", mood, cue)


def _ranking(evaluation: Evaluation) -> Tile:
    cues = {CLEAR: ("fine", "beats guessing"), UNSURE: ("unsure", "too few rows")}
    return _tile(evaluation, "map", "Ranking (mAP)", *cues.get(evaluation.skill, ("fault", "little skill")))


def _log_loss(evaluation: Evaluation) -> Tile:
    """Judge the log loss against that of a model that always predicts each label's prevalence."""
    from scipy.special import entr

    sums = evaluation.statistics.sums
    prevalence = np.minimum(ratio(sums.positives, sums.known, 0), 1)
    guessing = float(ratio(sums.known @ (entr(prevalence) + entr(1 - prevalence)), sums.known.sum()))
    low, high = evaluation.uncertainty.interval("log_loss")
    mood, cue = "unsure", "near guessing"
    if high < guessing:
        mood, cue = "fine", f"{percent(1 - evaluation.log_loss / guessing)} better than guessing"
    elif low > guessing:
        mood, cue = "fault", "worse than guessing"
    return _tile(evaluation, "log_loss", "Log loss", mood, cue)


def _tile(evaluation: Evaluation, metric: str, title: str, mood: str = "", cue: str = "") -> Tile:
    """Make a metric's tile, with two significant digits. The page's last section has more."""
    value = getattr(evaluation, metric)
    digits = min(4, max(2, 1 - math.floor(math.log10(value)))) if value > 0 else 2
    has_rows = evaluation.kind.has(Need.WHOLE_ROWS)  # whose intervals are slow, and so drawn one at a time
    interval = evaluation.uncertainty.interval(metric) if has_rows else evaluation.intervals[metric]
    return Tile(title, number(value, digits), span(*interval, digits), mood, cue)
