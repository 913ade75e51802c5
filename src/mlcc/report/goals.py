"""What each goal asks for, what it promises, and what it does not."""

from itertools import islice
from typing import NamedTuple

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.cuts import describe_always_yes
from mlcc.data.names import counted
from mlcc.data.score_set import ScoreSet
from mlcc.data.selection import describe_mild_selections
from mlcc.report.names import named

_MOST_REASONS = 8


class GoalWording(NamedTuple):
    asked: str
    promised: str
    not_promised: str


def describe_goal(calibration: Calibration) -> GoalWording:
    goal = calibration.goal
    asked, promised, not_promised = (
        text.format(
            population="new rows like these",
            recall=f"{goal.recall * 100:.10g}%",
            cost=f"{goal.target:g}",
            cut=f"{1 / (1 + goal.target):.3g}",
            target=f"{goal.target * 100:.10g}%",
            confidence=f"{goal.confidence * 100:.10g}%",
        )
        for text in (goal.rule.asked, goal.rule.promised, goal.rule.not_promised)
    )
    if calibration.grouped and goal.rule.cuts is None:
        promised += " Each group counts once, however many rows it has."
    if calibration.hierarchy is not None:
        promised += " No child's probability exceeds its parent's, and a yes is a yes for every ancestor."
    return GoalWording(asked, promised, not_promised)


def threshold_caveats(calibration: Calibration, scored: ScoreSet) -> list[str]:
    """What the rows that were fitted add to the goal's wording."""
    said = []
    if always := calibration.always_yes(scored.scores, scored.slices):
        said.append(f"Warning: {describe_always_yes(named(always))}")
    if calibration.grouped and calibration.goal.name == "precision":
        said.append(
            "With groups, precision is the share of a group's alarms that are true, averaged over the groups "
            "that have an alarm. Counted over rows it is lower if large groups have more false alarms."
        )
    picked = [scored.labels[label] for label, found in scored.selections.items() if found.matters]
    if picked:
        said.append(
            f"Warning: the checked entries of {named(picked)} look picked by score, so what is measured here "
            "describes those entries and not all rows."
        )
    if mild := describe_mild_selections(scored.selections, scored.labels):
        said.append(mild)
    return said


def advice_on_missing(calibration: Calibration, scored: ScoreSet) -> str:
    """What to do about the labels that have no threshold."""
    lacking = len(calibration.thresholds.reasons)
    picked = sum(found.matters for found in scored.selections.values())
    if picked and (calibration.sparse or calibration.goal.rule.shared_guarantee):
        picked = lacking
    said = [f"No threshold, and so no decisions, for {counted(lacking, 'label')}."]
    if picked:
        said.append(
            "Entries that were picked by score are no sample of new rows: check rows drawn at random."
        )
    if picked < lacking:
        said.append(f"More rows or a lower target may help{' the others' if picked else ''}.")
    if picked < lacking and calibration.goal.name == "precision":
        said.append(
            "A lower precision that is named here was chosen by these rows, so its confidence is exact only "
            "if you fit it on other rows."
        )
    return " ".join(said)


def reasons_for_none(calibration: Calibration) -> list[str]:
    """A sentence for each reason why some labels have no threshold."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in calibration.no_threshold.items():
        by_reason.setdefault(reason, []).append(name)
    said = [
        f"No threshold for {named(names)}: {reason}."
        for reason, names in islice(by_reason.items(), _MOST_REASONS)
    ]
    return said + (
        ["… --json and --report give the reasons for the rest."] if len(by_reason) > len(said) else []
    )
