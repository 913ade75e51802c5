"""What an evaluation says of the labels and slices that miss a calibrator's goal."""

from collections.abc import Sequence
from dataclasses import replace

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.goal_checks import GoalCheck
from mlcc.data.names import counted
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.answer import FOR_EACH_SLICE, REFIT, Answer
from mlcc.report.names import Labels, joined, mention, named, slice_title, whole
from mlcc.report.numbers import percent
from mlcc.report.page import Section

_NAMED = 3


def with_goal_checks(answer: Answer, checks: Sequence[GoalCheck], calibration: Calibration | None) -> Answer:
    """A miss opens the answer, since the thresholds are what acts."""
    if not checks or calibration is None:
        return answer
    is_sliced = calibration.slicing is not None
    if lacking := list(calibration.not_promised):
        where = " in some slices" if is_sliced else ""
        untested = f"No promise was given{where}, and so none is tested, for {named(lacking, 3)}."
        answer = replace(answer, findings=[untested, *answer.findings])
    if not (missed := [check for check in checks if check.missed]):
        where = "label or slice" if any(check.slice is not None for check in checks) else "label"
        sentence, nearest = f"No {where} misses its goal beyond noise.", checks[0]
        if nearest.value < nearest.goal:
            sentence += (
                f" The nearest is {_place(nearest)}, with a {nearest.rate} of {percent(nearest.value, 1)}."
            )
        return replace(answer, findings=[sentence, *answer.findings])
    places = list(dict.fromkeys(map(_place, missed)))
    more = [f"{len(places) - _NAMED:,} more"] if len(places) > _NAMED else []
    headline = f"The thresholds miss their goal for {joined([*places[:_NAMED], *more])}."
    only_in_slices = all(check.slice is not None for check in missed)
    next_step = FOR_EACH_SLICE if only_in_slices and not is_sliced else REFIT
    return Answer("fault", headline, [answer.headline, *answer.findings], next_step)


def misses(checks: Sequence[GoalCheck], evaluation: Evaluation, most: int | None = None) -> Section:
    """The table of the missed goals, of which there must be one."""
    missed = [check for check in checks if check.missed]
    units = "Entries" if evaluation.n_groups is None else "Groups"
    rows = [["Label", "Slice", "Promise", "Measured", units]] + [
        [
            Labels(check.label),
            "all rows" if check.slice is None else slice_title(check.slice),
            f"{check.rate} {100 * check.goal:g}%",
            percent(check.value, 1),
            f"{check.trials:,}",
        ]
        for check in missed[:most]
    ]
    if all(check.slice is None for check in checks):
        rows = [[label, *others] for label, _, *others in rows]
    more = len(missed) + 1 - len(rows)
    return Section(table=rows, note=f"… and {more:,} more, which the report lists." if more else "")


def section(checks: Sequence[GoalCheck], evaluation: Evaluation) -> Section:
    text = (
        f"These fall short by more than chance explains, allowing for the {counted(len(checks), 'check')}. "
        "An entry that goes to a person counts as decided rightly, and each group counts once."
    )
    return replace(misses(checks, evaluation), title="Missed goals", text=text, anchor="missed-goals")


def _place(check: GoalCheck) -> str:
    return mention(check.label) + (
        "" if check.slice is None else f" in the slice {whole(slice_title(check.slice))}"
    )
