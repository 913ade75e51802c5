"""The sentences about estimates, and about what a checked sample cannot show."""

import math
from statistics import median

from mlcc.data.names import counted
from mlcc.metrics.verdicts import GAP_THAT_MATTERS, NO_FAULT, OVERCONFIDENT, UNDERCONFIDENT
from mlcc.report.answer import Answer
from mlcc.report.names import named, shortened
from mlcc.report.numbers import percent
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.result import Estimation

_TO_SETTLE = 0.05  # the share of a range that is true, which its answers should be able to rule out
_ANSWERS_TO_SETTLE = math.ceil(math.log(0.05) / math.log(1 - _TO_SETTLE))
_WIDE = 3  # an interval whose ends are this many times apart settles little
CHECK_A_SAMPLE = "Check a sample of these rows: mlcc sample, then mlcc review."


def of_counts(estimation: Estimation) -> Answer:
    rows, drifted = estimation.per_label, estimation.drifted
    name = max(rows, key=lambda each: rows[each]["count"])
    commonest = f"The commonest label is {shortened(name)}, in about {count_with_range(rows[name])} rows."
    if estimation.figures is None:
        assumed = (
            "These are expected figures: they hold only if the new rows are like those that the "
            "calibrator was fitted on."
        )
        if drifted:
            headline = (
                f"Do not rely on the figures for {named(drifted, 3)}: "
                f"{'its' if len(drifted) == 1 else 'their'} scores have drifted."
            )
            return Answer("fault", headline, [*_about_drift(estimation), assumed], CHECK_A_SAMPLE)
        if len(estimation.untested) == len(rows):
            return Answer("unsure", commonest, [assumed, *_about_drift(estimation)], CHECK_A_SAMPLE)
        blind = (
            "The scores show no drift that matters. A change that leaves them as they were cannot be "
            "seen without answers."
        )
        return Answer("fine", commonest, [assumed, blind, *_about_drift(estimation)], "")
    loose = [
        name
        for name, row in rows.items()
        if row["count_interval"][1] > _WIDE * max(row["count_interval"][0], 5)
    ]
    margins = [
        (row["count_interval"][1] - row["count_interval"][0]) / 2 / max(row["count"], 1)
        for row in rows.values()
    ]
    loose += [name] * (rows[name]["count_is_floor"] and name not in loose)
    findings = [f"A typical label's count is known to within {percent(median(margins))}."] * (
        name not in loose and 2 * len(loose) < len(rows)
    )
    findings += [f"The answers leave the count wide open for {named(loose, 3)}."] * bool(loose)
    more = _more_answers(estimation.figures.checked) if loose else ""
    headline = commonest if name not in loose else "These answers cannot say how many rows have each label."
    return Answer("unsure" if loose else "fine", headline, [*findings, *_about_drift(estimation)], more)


def of_verdicts(estimation: Estimation) -> Answer:
    rows, flagged, findings = estimation.per_label, estimation.flagged, []
    for verdict in (OVERCONFIDENT, UNDERCONFIDENT):
        if names := [name for name in flagged if rows[name]["verdict"] == verdict]:
            row, is_one = rows[names[0]], len(names) == 1
            fault = "is off in its scores below 0.5"
            if row["fault"] == "high":
                fault = f"claims {percent(row['claimed'])} and delivers about {percent(row['observed'])}"
            findings.append(
                f"{named(names, 3)} {'is' if is_one else 'are'} {verdict}. "
                f"{'It' if is_one else f'The worst, {shortened(names[0])},'} {fault}."
            )
    sound = sum(row["verdict"] == NO_FAULT for row in rows.values())
    if unsure := len(rows) - len(flagged) - sound:
        findings.append(
            f"The answers are too few to tell for {counted(unsure, 'label')}. A verdict rests on a label's "
            "own answers alone, so it is slower to find fault than the ranges, which rest on a curve."
        )
    assert estimation.figures is not None
    pooled = estimation.figures.metrics
    claimed, (low, high) = pooled["claimed"], pooled["observed_interval"]
    if not math.isnan(claimed):
        findings.append(
            f"Over all labels, scores of 0.5 and above claim {percent(claimed)} and deliver about "
            f"{percent(pooled['observed'])} ({percent(low)} to {percent(high)})."
        )
    findings += _about_drift(estimation)
    repair = "Repair the scores and choose thresholds with mlcc calibrate, on the same answers."
    if flagged:
        return Answer(
            "fault",
            f"Do not take these scores at face value for {len(flagged):,} of {counted(len(rows), 'label')}.",
            findings,
            repair,
        )
    if not low <= claimed <= high and abs(claimed - pooled["observed"]) >= GAP_THAT_MATTERS:
        headline = "No single label is shown to be at fault, but taken together the scores are off."
        return Answer("unsure", headline, findings, repair)
    if 2 * sound < len(rows):
        more = _more_answers(estimation.figures.checked)
        return Answer(
            "unsure", "There are too few answers to tell whether these scores hold.", findings, more
        )
    return Answer(
        "fine",
        f"No fault was found in the {counted(sound, 'label')} with enough answers.",
        findings,
        "To choose thresholds, use mlcc calibrate.",
    )


def _more_answers(checked: AnsweredSample) -> str:
    if checked.answers >= checked.population.entries().sum():
        return "Every entry has an answer, so only more rows can tell."
    if checked.unanswered:
        return "Answer the remaining questions."
    return "Draw a further round, with mlcc sample --after." if checked.is_own else CHECK_A_SAMPLE


def count_with_range(row: dict) -> str:
    low, high = row["count_interval"]
    return f"{row['count']:,.0f} ({low:,.0f} to {high:,.0f})"


def notes(estimation: Estimation) -> list[str]:
    cut = "the given thresholds" if estimation.has_thresholds else "0.5"
    if estimation.calibration:
        cut = "the calibrator's thresholds"
    said = [f"Ranges are 95% intervals. Precision and recall are at {cut}."]
    if rough := [name for name, row in estimation.per_label.items() if row.get("rough")]:
        said.append(
            f"The calibrator had little to go by for {named(rough, 3)}, so the figures there are rough."
        )
    if estimation.population.sparse:
        said.append(
            "All figures are about the listed pairs. A true label that the model did not list is not counted."
        )
    return said + (
        [] if estimation.figures is None else caveats(estimation.figures.checked, estimation.per_label)
    )


def caveats(checked: AnsweredSample, rows: dict[str, dict]) -> list[str]:
    population = checked.population
    said = [
        f"The figures are for all {counted(population.rows, 'row')}, from "
        f"{counted(checked.answers, 'answer')}. Between "
        "answers they rest on a smooth curve; count_limits in the JSON rest on none."
    ]
    if checked.guessed:
        said.append(
            "The weights are approximate, and so is any promise, since the bands of score that the "
            "sample came "
            "from had to be guessed. Give them with --bands. Within each, the entries must be picked at "
            "random."
        )
    if checked.unanswered:
        said.append(
            f"{counted(checked.unanswered, 'question')} with no answer "
            f"{'is' if checked.unanswered == 1 else 'are'} left "
            "out. That is fair if they were not reached, and not if they were skipped for being hard: "
            "mark those with ?."
        )
    if unsure := {name: row for name, row in rows.items() if row["unsure"]}:
        name = max(
            unsure,
            key=lambda each: (
                (unsure[each]["count_if_unsure"][1] - unsure[each]["count_if_unsure"][0])
                / max(unsure[each]["count"], 1)
            ),
        )
        fewest, most = unsure[name]["count_if_unsure"]
        said.append(
            f"Unsure, for {counted(sum(row['unsure'] for row in unsure.values()), 'answer')}. Estimates "
            "leave those out, and promises count them as wrong. Were they all no, or all yes, "
            f"{shortened(name)} would have about {fewest:,.0f} or {most:,.0f} rows."
        )
    if unasked := [name for name, row in rows.items() if row["entries"] and not row["answers"]]:
        said.append(f"No answers for {named(unasked)}, so nothing is estimated there.")
    if gaps := {
        name: row["unchecked"] for name, row in rows.items() if row["count_is_floor"] and row["answers"]
    }:
        name = next(iter(gaps))
        gap = max(gaps[name], key=lambda each: each["entries"])
        where = f"from {gap['lowest']:.4g} " + ("up" if gap["below"] is None else f"to {gap['below']:.4g}")
        said.append(
            f"Some scores were never checked for {named(list(gaps), 3)}. For {shortened(name)}, those are "
            f"the {gap['entries']:,} {where}, and {min(_ANSWERS_TO_SETTLE, gap['entries']):,} answers drawn "
            f"from them could tell none from {percent(_TO_SETTLE)} being true. Counts leave them out, "
            "intervals allow for anything there, and a calibrated probability there is a guess. Recall and "
            "the figures over all labels need them."
        )
    return said


def _about_drift(estimation: Estimation) -> list[str]:
    said = []
    if drifted := estimation.drifted:
        drift = estimation.per_label[drifted[0]]["drift"]
        said.append(
            f"{counted(len(drifted), 'label')} of {len(estimation.labels):,} drifted from the calibrator's "
            f"rows. For {shortened(drifted[0])}, {percent(drift['now'], 1)} of the scores reach "
            f"{drift['score']:.3g}, where {percent(drift['before'], 1)} did."
        )
    if untested := estimation.untested:
        which = "any label" if len(untested) == len(estimation.labels) else named(untested, 3)
        said.append(f"Drift cannot be tested for {which}: the calibrator keeps no sketch of those scores.")
    return said
