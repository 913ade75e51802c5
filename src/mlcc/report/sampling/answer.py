"""The sentences that open an estimate, for each of its uses: counts, verdicts, or a new calibrator."""

import math
from statistics import median
from typing import NamedTuple

from mlcc.data.names import counted
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.metrics.verdicts import (
    MIN_RELEVANT_GAP,
    NO_FAULT,
    OVERCONFIDENT,
    POSSIBLE_FAULT,
    TOO_FEW,
    UNDERCONFIDENT,
)
from mlcc.report.goals import describe_goal
from mlcc.report.names import mention, named
from mlcc.report.numbers import number, percent, span
from mlcc.report.sampling import next_steps
from mlcc.report.sampling.next_steps import AnswerFiles, Step
from mlcc.sampling.fitting import SampleFit
from mlcc.sampling.from_answers import SampledStatistics
from mlcc.sampling.statistics import PopulationStatistics, Row

_WIDE_INTERVAL_RATIO = 3  # an interval whose ends are this many times apart settles little
_EFFECTS = {
    BETTER: "Calibrating helps{where}.",
    WORSE: "Calibrating does not help here: it makes the scores worse.",
    WITHIN_NOISE: "These answers cannot show that calibrating helps.",
}


class Conclusion(NamedTuple):
    mood: str
    headline: str
    findings: list[str]
    step: Step = Step()


def of_expected_counts(statistics: PopulationStatistics, files: AnswerFiles | None) -> Conclusion:
    drifted, check = statistics.drifted, next_steps.check_a_sample(files)
    findings = [
        *_about_drift(statistics),
        "The figures hold only if these rows are like those that the calibrator was fitted on.",
    ]
    if drifted:
        whose = "its" if len(drifted) == 1 else "their"
        warning = f"Do not rely on the figures for {named(drifted, 3)}: {whose} scores have drifted."
        return Conclusion("fault", warning, findings, check)
    has_tests = len(statistics.untested) < len(statistics.labels)
    if has_tests:
        findings.append(
            "The scores show no drift, but only answers can show a change behind the same scores."
        )
    headline = _commonest(statistics.by_name)
    if headline is None:
        return Conclusion(
            "unsure", "This calibrator can count only the entries that get a yes.", findings, check
        )
    if has_tests:
        return Conclusion("fine", headline, findings)
    return Conclusion("unsure", headline, findings, check)


def of_counts(statistics: SampledStatistics, files: AnswerFiles | None) -> Conclusion:
    rows = statistics.by_name
    wide = [name for name, row in rows.items() if _is_wide(row) and not row["count_is_floor"]]
    margins = [
        (row["count_interval"][1] - row["count_interval"][0]) / 2 / max(row["count"], 1)
        for row in rows.values()
        if not row["count_is_floor"]
    ]
    findings = []
    if 2 * (len(margins) - len(wide)) > len(rows):
        findings.append(f"A typical count is known to within {percent(median(margins))}.")
    if wide:
        findings.append(f"The answers leave the count wide open for {named(wide, 3)}.")
    findings += _about_drift(statistics)
    headline = _commonest(rows) or "These answers cannot say how many rows have each label."
    if wide or len(margins) < len(rows):
        return Conclusion("unsure", headline, findings, next_steps.more_answers(statistics.checked, files))
    return Conclusion("fine", headline, findings)


def of_verdicts(statistics: SampledStatistics, files: AnswerFiles | None) -> Conclusion:
    rows, findings = statistics.by_name, []
    by_verdict = {
        verdict: [name for name, row in rows.items() if row["verdict"] == verdict]
        for verdict in (OVERCONFIDENT, UNDERCONFIDENT, POSSIBLE_FAULT, TOO_FEW, NO_FAULT)
    }
    findings += [
        _about_fault(by_verdict[each], rows) for each in (OVERCONFIDENT, UNDERCONFIDENT) if by_verdict[each]
    ]
    if doubted := by_verdict[POSSIBLE_FAULT]:
        findings.append(
            f"A fault is possible for {named(doubted, 3)}, but a label's own answers do not show it."
        )
    if by_verdict[TOO_FEW]:
        findings.append(f"The answers are too few to tell for {counted(len(by_verdict[TOO_FEW]), 'label')}.")
    high = statistics.high_scores
    claimed, observed = high["claimed"], high["observed"]
    least, most = high["observed_interval"]
    if not math.isnan(claimed):
        findings.append(
            f"Over all labels, scores of 0.5 and above claim {percent(claimed)} and deliver about "
            f"{percent(observed)} ({percent(least)} to {percent(most)})."
        )
    findings += _about_drift(statistics)
    repair = next_steps.calibrate("Calibrate the scores and choose thresholds, on the same answers.", files)
    if flagged := statistics.flagged:
        headline = (
            f"Do not take these scores at face value for {len(flagged):,} of {counted(len(rows), 'label')}."
        )
        return Conclusion("fault", headline, findings, repair)
    if not least <= claimed <= most and abs(claimed - observed) >= MIN_RELEVANT_GAP:
        headline = "No single label is shown to be at fault, but taken together the scores are off."
        return Conclusion("unsure", headline, findings, repair)
    if 2 * len(by_verdict[NO_FAULT]) < len(rows):
        headline = "There are too few answers to tell whether these scores hold."
        return Conclusion("unsure", headline, findings, next_steps.more_answers(statistics.checked, files))
    headline = f"No fault was found in the {counted(len(by_verdict[NO_FAULT]), 'label')} with enough answers."
    return Conclusion("fine", headline, findings, next_steps.calibrate("Choose thresholds.", files))


def of_fit(fit: SampleFit, files: AnswerFiles | None) -> Conclusion:
    change, calibration = fit.change, fit.calibration
    verdict = WITHIN_NOISE if change is None else change.verdict
    effect = _EFFECTS[verdict].format(where=" the scores that were checked" if fit.partly_checked else "")
    measured = []
    if change is not None:
        measured.append(
            f"Cross-fitted on {counted(fit.checked.answers, 'answer')}, log loss changes by "
            f"{number(change.value, signed=True)} ({span(change.low, change.high, signed=True)})."
        )
    asked, promised, not_promised = describe_goal(calibration)
    if verdict == WORSE:
        mood = "fault"
    elif calibration.not_promised:
        mood = "unsure"
    else:
        mood = "fine"
    if not calibration.goal.has_guarantee:
        return Conclusion(mood, effect, [*measured, f"Goal: {asked}"], _after_fit(fit, verdict, files))

    guaranteed = [name for name in calibration.labels if calibration.goal.of(name).has_guarantee]
    given = len(guaranteed) - len(calibration.not_promised)
    everywhere = " in every slice" if calibration.by_slice else ""
    headline = (
        f"The answers support the promise{everywhere} for {given:,} of {counted(len(guaranteed), 'label')}."
    )
    findings = [" ".join([effect, *measured])]
    if not calibration.undecided.all():
        findings = [f"Promised: {promised}", f"Not promised: {not_promised}", *findings]
    if not calibration.not_promised:
        return Conclusion(mood, headline, findings, next_steps.apply(fit.checked, files))
    return Conclusion(mood, headline, findings, next_steps.more_answers(fit.checked, files, calibration.goal))


def _after_fit(fit: SampleFit, verdict: str, files: AnswerFiles | None) -> Step:
    if verdict == WORSE:
        return Step("Keep the scores as they are, or try again with more answers.")
    never = sum(row["predicted"] == 0 and row["count"] >= 1 for row in fit.statistics.results)
    if never and fit.calibration.goal.is_default:
        sentence = (
            f"No row gets a yes for {counted(never, 'label')}. Aim at the best F1 to find rare labels too."
        )
        return next_steps.calibrate(sentence, files, "--f1")
    return next_steps.apply(fit.checked, files)


def _commonest(rows: dict[str, Row]) -> str | None:
    """Return a headline about the commonest label, or None if its count is not known well enough.

    A label whose scores were not all checked may be commoner than any that was counted, and the headline then
    says so.
    """
    counts = {name: row for name, row in rows.items() if not row["count_is_floor"]}
    if not counts:
        return None
    name = max(counts, key=lambda each: counts[each]["count"])
    if _is_wide(row := counts[name]):
        return None
    low, high = row["count_interval"]
    which = "The commonest label"
    if any(other["count_is_floor"] and other["count_interval"][1] > row["count"] for other in rows.values()):
        which = (
            f"Only {len(counts):,} of {counted(len(rows), 'label')} can be counted. Of those, the commonest"
        )
    return f"{which} is {mention(name)}, in about {row['count']:,.0f} rows ({low:,.0f} to {high:,.0f})."


def _is_wide(row: Row) -> bool:
    low, high = row["count_interval"]
    return high > _WIDE_INTERVAL_RATIO * max(low, 5)


def _about_fault(names: list[str], rows: dict[str, Row]) -> str:
    row, fault = rows[names[0]], "is off in its scores below 0.5"
    if row["fault"] == "high":
        fault = f"claims {percent(row['claimed'])} and delivers about {percent(row['observed'])}"
    if len(names) == 1:
        return f"{named(names)} is {row['verdict']}. It {fault}."
    return f"{named(names, 3)} are {row['verdict']}. For example, {mention(names[0])} {fault}."


def _about_drift(statistics: PopulationStatistics) -> list[str]:
    sentences = []
    if drifted := statistics.drifted:
        drift = statistics.by_name[drifted[0]]["drift"]
        sentences.append(
            f"{counted(len(drifted), 'label')} of {len(statistics.labels):,} drifted from the calibrator's "
            f"rows. For {mention(drifted[0])}, {percent(drift['now'], 1)} of the scores reach "
            f"{drift['score']:.3g}, where {percent(drift['before'], 1)} did."
        )
    if untested := statistics.untested:
        which = "any label" if len(untested) == len(statistics.labels) else named(untested, 3)
        sentences.append(
            f"Drift cannot be tested for {which}: the calibrator keeps no sketch of those scores."
        )
    return sentences
