"""What an estimate's figures leave out, and how they were made."""

import math

from mlcc.data.names import counted
from mlcc.report.names import mention, named
from mlcc.report.numbers import percent
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.from_answers import SampledStatistics
from mlcc.sampling.statistics import PopulationStatistics, Row

# If this many answers in a range of scores are all a no, under 5% of it is true, with 95% confidence.
_SHARE_TO_RULE_OUT = 0.05
_ANSWERS_TO_RULE_OUT = math.ceil(math.log(0.05) / math.log(1 - _SHARE_TO_RULE_OUT))


def caveats(statistics: PopulationStatistics, *, fitting: bool) -> list[str]:
    """Return the notes that change how the figures must be read."""
    rows = statistics.by_name
    if isinstance(statistics, SampledStatistics):
        sentences = [*_about_sample(statistics.checked, rows), *_about_unchecked(rows, fitting)]
        if statistics.calibration and statistics.calibration.slicing and not fitting:
            sentences.append("Each slice has its own thresholds. --verbose shows their precision and recall.")
        return sentences
    sentences = []
    if floors := [name for name, row in rows.items() if row["count_is_floor"]]:
        sentences.append(
            f"For {named(floors, 3)}, the calibrator's answers left many scores unchecked. So the count has "
            "only the true ones among the yeses, at the precision that those answers showed."
        )
    if rough := [name for name, row in rows.items() if row["rough"] and not row["count_is_floor"]]:
        sentences.append(
            f"The calibrator had little to go by for {named(rough, 3)}, so those figures are rough."
        )
    return sentences


def about_table(statistics: PopulationStatistics) -> str:
    cut = "the given thresholds" if statistics.has_thresholds else "a score of 0.5"
    if statistics.calibration:
        cut = "the calibrator's thresholds"
    listed = " A pair that the model did not list is not counted." if statistics.population.sparse else ""
    rows = counted(statistics.rows, "scored row")
    return f"Ranges are 95% intervals for the {rows}. A yes is predicted from {cut}.{listed}"


def details(statistics: PopulationStatistics) -> list[str]:
    if not isinstance(statistics, SampledStatistics):
        return []
    checked = statistics.checked
    sentences = [
        f"The figures rest on {counted(checked.answers, 'answer')}, and on a smooth curve between them. "
        "count_limits in the JSON rest on no curve, and neither does a verdict or a promise."
    ]
    if (of_slices := sum(part.answers for part in checked.slices.values())) > checked.answers:
        sentences.append(
            f"The slices use all {of_slices:,} answers. The whole uses those that an even draw would "
            "have had, so that small slices do not outweigh the others."
        )
    if checked.unanswered:
        sentences.append(f"Left out, as they were not reached: {counted(checked.unanswered, 'question')}.")
    return sentences


def _about_sample(checked: AnsweredSample, rows: dict[str, Row]) -> list[str]:
    sentences = []
    if checked.guessed:
        sentences.append(
            "The weights are approximate, and so is any promise, since the bands of score that the sample "
            "came from had to be guessed. Give them with --bands."
        )
    if checked.left_out:
        sentences.append(
            f"The figures leave out {counted(checked.left_out, 'row')} that the model learned from."
        )
    if unsure := sum(row["unsure"] for row in rows.values()):
        skipped = f", {checked.skipped:,} of them skipped" if checked.skipped else ""
        sentences.append(
            f"Unsure: {counted(unsure, 'answer')}{skipped}. The ranges allow for each being a yes or a no, "
            "and a promise counts it as wrong."
        )
    return sentences


def _about_unchecked(rows: dict[str, Row], fitting: bool) -> list[str]:
    sentences, floors = [], {name: row for name, row in rows.items() if row["count_is_floor"]}
    if unasked := [name for name, row in floors.items() if not row["answers"]]:
        sentences.append(f"There are no answers for {named(unasked, 3)}.")
    if names := [name for name, row in floors.items() if row["answers"]]:
        gap = max(floors[names[0]]["unchecked"], key=lambda each: each["entries"])
        where = f"from {gap['lowest']:.3g} " + ("up" if gap["below"] is None else f"to {gap['below']:.3g}")
        others = f", nor some of {named(names[1:], 2)}" if len(names) > 1 else ""
        sentences.append(f"Nobody checked the scores of {mention(names[0])} {where}{others}.")
        if not fitting:
            answers = min(_ANSWERS_TO_RULE_OUT, gap["entries"])
            sentences.append(
                f"About {answers:,} answers there could tell none from {percent(_SHARE_TO_RULE_OUT)} being "
                "true."
            )
    if sentences:
        sentences.append(
            "The curve keeps those close to their raw probability." if fitting else "Counts leave those out."
        )
    return [" ".join(sentences)] if sentences else []
