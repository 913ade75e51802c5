"""The plain sentences that open an evaluation of top-k scores."""

from typing import Any

from mlcc.data.names import counted
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.verdicts import NO_FAULT, POSSIBLE_FAULT, is_flagged
from mlcc.report import findings
from mlcc.report.answer import BEYOND_CALIBRATION, ON_WEIGHTS, Answer
from mlcc.report.evidence import described_with_range
from mlcc.report.names import named
from mlcc.report.numbers import number, percent

_MIN_LISTED_SHARE = 0.05
_HARDLY_ANY_LISTED = (
    "Hardly any true label is listed.",
    "Check that both sides name their rows and labels alike, and count numbered ones from the same start.",
)


def answer(evaluation: Evaluation, *, calibrated: bool = False) -> Answer:
    found = [*about_the_lists(evaluation), findings.about_ece(evaluation)]
    if unfit := unfit_for_calibration(evaluation):
        return Answer("fault", unfit[0], found, unfit[1])
    faulty = [name for name, part in evaluation.slices.items() if _is_worse(part, evaluation)]
    found = [*_about_bands(evaluation), *_about_labels(evaluation), *found, *_about_slices(faulty)]
    repair = (
        "Refit the calibrator on rows like these, with mlcc calibrate --sparse."
        if calibrated
        else "Repair the scores and choose thresholds with mlcc calibrate --sparse."
    )
    if evaluation.flagged_bands or evaluation.flagged or faulty:
        return Answer("fault", "Do not take these scores at face value.", found, repair)
    if findings.measurably_off(evaluation):
        return Answer(
            "unsure", "No band is shown to be at fault, but taken together the scores are off.", found, repair
        )
    if 2 * sum(band["verdict"] == NO_FAULT for band in evaluation.bands) <= len(evaluation.bands):
        headline = "There are too few positives to tell whether these scores hold."
        if any(band["verdict"] == POSSIBLE_FAULT for band in evaluation.bands):
            headline = "These scores may be off, but these rows cannot show it."
        return Answer("unsure", headline, found, "Evaluate more rows.")
    unjudged = len(evaluation.labels) - evaluation.n_judged
    next_step = "Use them on rows like these."
    if unjudged and not calibrated:
        next_step += " Single labels can still be off: mlcc calibrate --sparse shows what that costs."
    return Answer("fine", "No fault was found in these scores, by band of frequency.", found, next_step)


def unfit_for_calibration(evaluation: Evaluation) -> list[str]:
    """Say what is wrong and what to do, where calibrating would only hide it. Otherwise return []."""
    if evaluation.listed_share < _MIN_LISTED_SHARE:
        return list(_HARDLY_ANY_LISTED)
    return list(BEYOND_CALIBRATION.get(evaluation.mixup or "", ()))


def about_the_lists(evaluation: Evaluation) -> list[str]:
    if not evaluation.listed_share >= 0:
        return ["No label is true in these rows."]
    cut = "At the given thresholds" if evaluation.has_thresholds else "Cut at 0.5"
    best = (
        f"; the best single cut, {evaluation.best_cut:.3g}, gives {number(evaluation.best_micro_f1, 3)} here"
    )
    return [
        f"{percent(evaluation.listed_share)} of the true labels are listed, so no threshold finds more. "
        f"{cut}, micro F1 is {number(evaluation.micro_f1, 3)}{best if evaluation.best_micro_f1 else ''}."
    ]


def band_title(band: dict[str, Any]) -> str:
    fewest, most = band["fewest"], band["most"]
    return f"{fewest:,}–{most:,}" if most > fewest else f"{fewest:,}"


def definitions(evaluation: Evaluation) -> list[str]:
    weights = (
        "in training"
        if evaluation.statistics.frequencies.of_training
        else "in these rows; --train-labels gives the usual weights"
    )
    return [
        "ECE, log loss and Brier score are of the listed entries. A true label that is not listed is a miss. "
        f"PSP weighs a label by how rare it is {weights}.",
        f"{evaluation.n_judged:,} of {counted(len(evaluation.labels), 'label')} can be judged alone.",
    ]


def notes(evaluation: Evaluation) -> list[str]:
    sentences = []
    if not evaluation.scored.unlisted_checked:
        sentences.append(
            "Many unlisted pairs are unknown, so recall, F1, nDCG and the share listed are too high."
        )
    if undecided := evaluation.labels_without_decisions:
        sentences.append(f"No threshold, so never a yes in the micro figures: {named(undecided, 3)}.")
    if evaluation.scored.weights is not None:
        sentences.append(ON_WEIGHTS)
    if evaluation.unknown:
        sentences.append(f"Left out as unknown: {counted(evaluation.unknown, 'listed score')}.")
    return sentences


def _about_bands(evaluation: Evaluation) -> list[str]:
    if not (flagged := evaluation.flagged_bands):
        return []
    worst = max(
        flagged, key=lambda band: abs(band["evidence"][0]["claimed"] - band["evidence"][0]["observed"])
    )
    how = "true in training" if evaluation.statistics.frequencies.of_training else "listed"
    return [
        f"{len(flagged):,} of {counted(len(evaluation.bands), 'band')} of frequency "
        f"{'is' if len(flagged) == 1 else 'are'} at fault. That of the labels {how} {band_title(worst)} "
        f"times is {worst['verdict']}: it {described_with_range(worst)}."
    ]


def _about_labels(evaluation: Evaluation) -> list[str]:
    if not (flagged := evaluation.flagged):
        return []
    ((name, row),) = evaluation.first_labels(1).items()
    return [
        f"{counted(len(flagged), 'single label')} {'is' if len(flagged) == 1 else 'are'} at fault. For "
        f"example, {named([name])} is {row['verdict']}: it {described_with_range(row)}."
    ]


def _is_worse(part: Evaluation, whole: Evaluation) -> bool:
    """Whether a slice is worse than the whole. That takes two flagged bands, as one may be chance."""
    flagged = sum(is_flagged(band["verdict"]) for band in part.bands)
    return bool(unfit_for_calibration(part) and part.rows >= 30) or flagged > max(1, len(whole.flagged_bands))


def _about_slices(names: list[str]) -> list[str]:
    shown = findings.slices_named(names)
    return [f"Some slices are worse than the whole: {shown}."] if names else []
