"""What `mlcc calibrate` says, in the terminal and on a page."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from mlcc.data.names import counted
from mlcc.metrics.comparison import BETTER, WORSE
from mlcc.posthoc.assessment import Assessment, Calibration
from mlcc.posthoc.curves import DEFAULT_CURVE
from mlcc.report import terminal
from mlcc.report.numbers import METRIC_TITLES, named, number, percent, span
from mlcc.report.page import Section, write_page
from mlcc.report.plots import plot_reliability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELS_IN_TERMINAL = 25
_TITLES = METRIC_TITLES | {"classwise_ece": "ECE per label", "ece_floor": "ECE of a faultless model"}


def describe_calibration(calibration: Calibration) -> str:
    parts = [terminal.paragraphs(_answer(calibration))]
    if calibration.assessment:
        parts.append(terminal.table(_figures(calibration.assessment)))
    parts.append(terminal.paragraphs(_promise(calibration)))
    header, *rows = _thresholds(calibration)
    parts.append(terminal.table([header, *rows[:_LABELS_IN_TERMINAL]]))
    if len(rows) > _LABELS_IN_TERMINAL:
        parts[-1] += f"\n… and {len(rows) - _LABELS_IN_TERMINAL:,} more: --json and --report have them all."
    if missing := _missing(calibration):
        parts.append(terminal.paragraphs(missing))
    return "\n\n".join(parts)


def write_calibration(path: str | Path, calibration: Calibration, *, title: str) -> None:
    assessment, (headline, *findings) = calibration.assessment, _answer(calibration)
    sections = [Section(headline, "\n\n".join(findings), table=_figures(assessment) if assessment else None)]
    if assessment:
        text = "Where the line follows the diagonal, a score means what it says. Counts are along the top."
        sections.append(Section("Before and after", text, figure=_diagrams(assessment)))
    text = "\n\n".join([*_promise(calibration), *_missing(calibration, most=len(calibration.positives))])
    sections.append(Section("Thresholds", text, table=_thresholds(calibration)))
    write_page(path, title, sections)


def _answer(calibration: Calibration) -> list[str]:
    record, assessment = calibration.record, calibration.assessment
    size = f"{counted(record.rows, 'row')} and {counted(len(record.labels), 'label')}"
    fitted, unit = f"Fitted {record.curve_name} on {size}.", "group" if record.grouped else "row"
    if assessment is None:
        return [
            "Whether calibrating helps cannot be told.",
            f"{fitted} With one {unit}, none can be held out.",
        ]
    before, after, change = assessment.before, assessment.after, assessment.changes["log_loss"]
    losses = f"from {number(before.log_loss)} to {number(after.log_loss)}"
    if change.verdict == BETTER:
        said = [
            "Calibrating helps.",
            f"Log loss falls {losses}, and ECE goes from {number(before.ece)} to {number(after.ece)}.",
        ]
    elif change.verdict == WORSE:
        remedy = (
            "more rows"
            if record.curve_name == DEFAULT_CURVE
            else f"more rows, or with --curve {DEFAULT_CURVE}"
        )
        said = [
            "Calibrating does not help here: it makes the scores worse.",
            f"Log loss rises {losses}. Keep the scores as they are, or try again with {remedy}.",
        ]
    else:
        said = [
            "Calibrating does not help here by more than noise.",
            f"Log loss goes {losses}. The scores may be calibrated already, or the rows too few to tell.",
        ]
    if before.flagged or after.flagged:
        still = f"{len(after.flagged):,} after ({named(after.flagged)})" if after.flagged else "none after"
        said.append(f"Over- or underconfident labels: {len(before.flagged):,} before, {still}.")
    if assessment.keeps_ranking and not math.isnan(before.map):
        said.append(f"Each label's ranking is kept, so mAP stays {number(before.map)}.")
    return [*said, f"{fitted} Every figure is cross-fitted: a {unit} is judged by a fit that did not see it."]


def _figures(assessment: Assessment) -> list[list[str]]:
    rows = [["Figure", "Before", "After", "95% interval of the change", "Change"]]
    for metric in assessment.score_metrics:
        change = assessment.changes.get(metric)
        values = [number(getattr(scores, metric)) for scores in (assessment.before, assessment.after)]
        judged = [span(change.low, change.high, signed=True), change.verdict] if change else ["", ""]
        rows.append([_TITLES[metric], *values, *judged])
    return rows


def _promise(calibration: Calibration) -> list[str]:
    record, assessment = calibration.record, calibration.assessment
    goal = record.fitted.goal
    asked, promised, not_promised = goal.wording(grouped=record.grouped)
    said = [f"Goal: {asked}", f"Promised: {promised}", f"Not promised: {not_promised}"]
    if assessment:
        said += _measured(calibration, assessment)
    return [*said, "All of this holds only if the model was not trained on these rows."]


def _measured(calibration: Calibration, assessment: Assessment) -> list[str]:
    labels = calibration.per_label
    measured = [name for name, row in labels.items() if row["f1"] is not None]

    def means(per_label: Mapping[str, Any]) -> str:
        precision, recall, f1 = (
            fmean(per_label[name][key] for name in measured) for key in ("precision", "recall", "f1")
        )
        return f"precision {percent(precision)}, recall {percent(recall)}, F1 {number(f1, 3)}"

    said = []
    if measured:
        said.append(
            f"Measured, as a mean over {counted(len(measured), 'label')}: {means(labels)}. The scores as "
            f"they were, cut at 0.5: {means(assessment.before.per_label)}."
        )
    if measured and calibration.record.fitted.goal.name == "row_recall":
        said.append(f"Measured recall per row: {percent(assessment.row_recall)}.")
    if unmeasured := [
        name
        for name, row in labels.items()
        if row["f1"] is None and row["threshold"] is not None and row["positives"]
    ]:
        said.append(
            f"Not measured for {named(unmeasured)}: with rows held out, too few were left for a threshold."
        )
    return said


def _thresholds(calibration: Calibration) -> list[list[str]]:
    """The labels with no threshold come first, then those with the lowest F1."""
    record, per_label = calibration.record, calibration.per_label

    def urgency(label: int) -> tuple[bool, float]:
        row = per_label[record.labels[label]]
        return row["threshold"] is not None, 2 if row["f1"] is None else row["f1"]

    rows = [["Label", "Positives", f"Yes where {record.threshold_heading}", "Precision", "Recall"]]
    for label in sorted(range(len(record.labels)), key=urgency):
        row = per_label[record.labels[label]]
        rates = percent(row["precision"]), percent(row["recall"])
        rows.append([record.labels[label], f"{row['positives']:,}", record.threshold_text(label), *rates])
    return rows


def _missing(calibration: Calibration, most: int = 8) -> list[str]:
    record, by_reason = calibration.record, dict[str, list[str]]()
    for label, reason in record.fitted.thresholds.reasons.items():
        by_reason.setdefault(reason, []).append(record.labels[label])
    if not by_reason:
        return []
    said = [f"{named(names)}: {reason}." for reason, names in by_reason.items()]
    more = ["… --json and --report give the reasons for the rest."] if len(said) > most else []
    lacking = counted(len(record.fitted.thresholds.reasons), "label")
    lead = f"No threshold, and so no decisions, for {lacking}. More rows or a lower target may help."
    return [lead, *said[:most], *more]


def _diagrams(assessment: Assessment) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.4, 9.2), layout="constrained")
    columns = {"Before": assessment.before, "After, cross-fitted": assessment.after}
    for (top, bottom), (title, scores) in zip(figure.subplots(2, 2).T, columns.items(), strict=True):
        plot_reliability(scores.reliability, ax=top).set_title(title, pad=32)
        plot_reliability(scores.tail_reliability, ax=bottom, tails=True)
        bottom.set_title(f"{title}: the ends stretched", pad=32)
    return figure
