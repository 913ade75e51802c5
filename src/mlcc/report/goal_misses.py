"""What an evaluation says of the labels and slices that miss a calibrator's goal."""

from collections.abc import Sequence
from dataclasses import replace

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.goal_checks import GoalCheck
from mlcc.calibration.thresholds.rules import as_percent
from mlcc.data.names import counted
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.answer import FOR_EACH_SLICE, REFIT, Answer
from mlcc.report.names import Labels, joined, mention, named, slice_title, whole
from mlcc.report.numbers import percent
from mlcc.report.page import Section
from mlcc.report.report import more_rows

_MAX_NAMED = 3


def with_goal_checks(answer: Answer, checks: Sequence[GoalCheck], calibration: Calibration | None) -> Answer:
    """Add the checks of the goal to an answer. A miss becomes the headline, as users act on thresholds."""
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
            measured = f"{nearest.rate} of {percent(nearest.value, 1)}"
            sentence += f" The nearest is {_label_and_slice(nearest)}, with a {measured}."
        return replace(answer, findings=[sentence, *answer.findings])
    overall = {check.label for check in missed if check.slice is None}
    to_name = [check for check in missed if check.slice is None or check.label not in overall]
    places = list(dict.fromkeys(map(_label_and_slice, to_name)))
    more = [f"{len(places) - _MAX_NAMED:,} more"] if len(places) > _MAX_NAMED else []
    headline = f"The thresholds miss their goal for {joined([*places[:_MAX_NAMED], *more])}."
    only_in_slices = all(check.slice is not None for check in missed)
    next_step = FOR_EACH_SLICE if only_in_slices and not is_sliced else REFIT
    return Answer("fault", headline, [answer.headline, *answer.findings], next_step)


def misses(checks: Sequence[GoalCheck], evaluation: Evaluation, most: int | None = None) -> Section:
    """Tabulate the missed goals. There must be at least one."""
    missed = [check for check in checks if check.missed]
    units = "Entries" if evaluation.n_groups is None else "Groups"
    rows = [["Label", "Slice", "Promise", "Measured", units]] + [
        [
            Labels(check.label),
            "all rows" if check.slice is None else slice_title(check.slice),
            f"{check.rate} {as_percent(check.goal)}",
            percent(check.value, 1),
            f"{check.trials:,}",
        ]
        for check in missed[:most]
    ]
    if all(check.slice is None for check in checks):
        rows = [[label, *others] for label, _, *others in rows]
    return Section(table=rows, note=more_rows(len(missed) - len(rows[1:])))


def section(checks: Sequence[GoalCheck], evaluation: Evaluation) -> Section:
    text = (
        f"These fall short by more than chance explains, allowing for the {counted(len(checks), 'check')}. "
        "An entry that goes to a person counts as decided rightly, and each group counts once."
    )
    return replace(misses(checks, evaluation), title="Missed goals", text=text, anchor="missed-goals")


def _label_and_slice(check: GoalCheck) -> str:
    return mention(check.label) + (
        "" if check.slice is None else f" in the slice {whole(slice_title(check.slice))}"
    )
