"""The sentences under an evaluation's headline: about its labels, all its scores, its skill and slices."""

import math

from mlcc.data.names import counted
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.skill import CHANCE_AUROC, CLEAR, UNEVEN, UNSURE
from mlcc.metrics.statistics.complete import LabelResult
from mlcc.metrics.verdicts import POSSIBLE_FAULT, TOO_FEW, is_flagged
from mlcc.report.evidence import described
from mlcc.report.names import mention, named, slice_title
from mlcc.report.numbers import number, percent


def labels_with_verdict(evaluation: Evaluation, verdict: str) -> list[str]:
    return [name for name, row in evaluation.label_results.items() if row["verdict"] == verdict]


def in_doubt(evaluation: Evaluation) -> list[str]:
    """The labels that look far off, where chance could explain it."""
    rows = evaluation.label_results
    return [name for name, row in rows.items() if row["evidence"] and not is_flagged(row["verdict"])]


def measurably_off(evaluation: Evaluation) -> bool:
    """Whether the ECE is significantly above zero, and over twice what chance alone would give."""
    return evaluation.ece > 2 * evaluation.ece_floor and evaluation.uncertainty.interval("ece")[0] > 0


def about_labels(evaluation: Evaluation) -> list[str]:
    rows, inverted = evaluation.label_results, set(evaluation.inverted_labels)
    by_verdict: dict[str, list[str]] = {}
    for name in evaluation.flagged:
        if name not in inverted:
            by_verdict.setdefault(rows[name]["verdict"], []).append(name)
    sentences = [
        f"{_with_verb(names, 'is', 'are')} {verdict}. {_example_subject(names)} {_fault(rows[names[0]])}."
        for verdict, names in by_verdict.items()
    ]
    # Beside proven faults, the other verdicts are left to the table.
    if sentences:
        return sentences
    if doubted := labels_with_verdict(evaluation, POSSIBLE_FAULT):
        row = rows[doubted[0]]
        scores = counted(row["evidence"][0]["entries"], "score")
        sentences.append(
            f"{named(doubted, 3)} may be off. {_example_subject(doubted)} {described(row, most=1)}, but on "
            f"{scores} that could be chance."
        )
    if few := labels_with_verdict(evaluation, TOO_FEW):
        sentences.append(f"{_with_verb(few, 'has', 'have')} too few positives to tell.")
    return sentences


def about_all_scores(evaluation: Evaluation) -> list[str]:
    if len(evaluation.labels) == 1:  # its own sentence or line has the claim
        return [about_ece(evaluation)]
    claim = (
        "No score reaches 0.5."
        if math.isnan(evaluation.claimed)
        else f"Over all labels, scores of 0.5 and above claim {percent(evaluation.claimed)} "
        f"and deliver {percent(evaluation.observed)}."
    )
    return [f"{claim} {about_ece(evaluation)}"]


def about_ece(evaluation: Evaluation) -> str:
    ece, floor = evaluation.ece, evaluation.ece_floor
    if not measurably_off(evaluation):
        beside = f"; chance alone would give calibrated scores about {number(floor)}"
    elif floor > ece / 1000:
        beside = f", {ece / floor:.0f} times what chance alone would give ({number(floor)})"
    else:
        beside = ", where chance alone would give next to none"
    return f"The calibration error (ECE) is {number(ece)}{beside}."


def about_skill(evaluation: Evaluation) -> list[str]:
    if math.isnan(evaluation.auroc):
        return []
    sentence = (
        f"Skill: AUROC is {number(evaluation.auroc, 3)} and mAP {number(evaluation.map, 3)}, where guessing "
        f"gives {CHANCE_AUROC} and {number(evaluation.map_chance, 3)}."
    )
    if evaluation.skill in (CLEAR, UNEVEN):
        inverted = set(evaluation.inverted_labels)
        if weak := [name for name in evaluation.labels_without_skill if name not in inverted]:
            sentence += f" {_with_verb(weak, 'does', 'do')} little better than guessing, if at all."
    elif evaluation.skill == UNSURE:
        sentence += " These rows are too few to rely on that."
    return [sentence]


def about_inverted_labels(evaluation: Evaluation) -> list[str]:
    if not (names := evaluation.inverted_labels):
        return []
    auroc = number(evaluation.label_results[names[0]]["auroc"], 3)
    return [
        f"{_with_verb(names, 'looks', 'look')} inverted: the higher the score, the less often the label "
        f"is true. {_example_subject(names)} has an AUROC of {auroc}."
    ]


def about_slices(evaluation: Evaluation) -> list[str]:
    if (name := evaluation.worst_slice) is None:
        return []
    if not evaluation.slices_at_fault and not any(part.flagged for part in evaluation.slices.values()):
        return ["No label is flagged in any slice."]
    part = evaluation.slices[name]
    flagged = f"{len(part.flagged):,} of {counted(len(part.labels), 'label')} flagged"
    sentence = (
        f"The slice whose labels are furthest off on average, {slices_named([name])} "
        f"({counted(part.rows, 'row')}), has {flagged if part.flagged else 'no label flagged'}."
    )
    if part.flagged and name not in evaluation.slices_at_fault:
        sentence += f" Among {counted(len(evaluation.slices), 'slice')}, that may be chance."
    elif part.flagged and (label := part.flagged[0]) not in evaluation.flagged:
        sentence += f" There {mention(label)} {_fault(part.label_results[label])}."
    return [sentence]


def slices_named(names: list[str]) -> str:
    return named(list(map(slice_title, names)), 3, labels=False)


def _fault(row: LabelResult) -> str:
    """The first evidence suffices, unless it only names a fault that lies below 0.5."""
    return described(row, most=2 if row["fault"] == "low" else 1)


def _with_verb(names: list[str], singular: str, plural: str) -> str:
    return f"{named(names, 3)} {singular if len(names) == 1 else plural}"


def _example_subject(names: list[str]) -> str:
    """Introduce the first label. It is not "the worst": the order is by miscounted positives, not by gap."""
    return "It" if len(names) == 1 else f"For example, {mention(names[0])}"
