"""A calibrator and its assessment, as terminal text, as a page and as a notebook cell."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from mlcc.data.names import counted
from mlcc.files import write_text
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.metrics.sparse import EVERY_METRIC
from mlcc.posthoc.assess import MIXED, Assessment
from mlcc.posthoc.curves import DEFAULT_CURVE
from mlcc.posthoc.fitting import Calibration
from mlcc.posthoc.sparse.assess import SparseAssessment
from mlcc.report import charts, terminal, thresholds
from mlcc.report.answer import Answer, unfit_for_calibration
from mlcc.report.choosing import Chooser
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.goals import advice_on_missing, describe_goal, threshold_caveats
from mlcc.report.label_table import shown_of
from mlcc.report.label_views import Views
from mlcc.report.names import named
from mlcc.report.numbers import number, percent, span
from mlcc.report.page import Opening, render
from mlcc.report.sparse import answer as sparse_answer
from mlcc.report.sparse import calibration as sparse
from mlcc.report.thumbnails import Thumbnails

_LABELS_IN_TERMINAL = 25
_LABELS_IN_CELL = 100
_MOST_REASONS = 8
_SPARSE_LABELS_IN_TERMINAL = 10
_OUT_OF_SAMPLE = "All of this holds only if the model was not trained on these rows."
_HEADLINES = {
    BETTER: "Calibrating helps.",
    MIXED: "Calibrating is a trade-off here: it makes {worse} worse.",
    WORSE: "Calibrating does not help here: it makes {worse} worse.",
    WITHIN_NOISE: "Calibrating does not help here by more than noise.",
}
_CHANGED = {
    "log_loss": "log loss",
    "brier": "the Brier score",
    "ece": "ECE",
    "map": "mAP",
    "macro_f1": "mean F1",
    "micro_f1": "F1 over all entries",
    "precision_at_5": "precision at 5",
    "ndcg_at_5": "nDCG at 5",
    "flagged": "the count of flagged labels",
}


def assessment_text(assessment: Assessment) -> str:
    parts = [terminal.paragraphs(_answer(assessment))]
    if assessment.cross_fitted:
        parts.append(terminal.table(_figures(assessment)))
    parts.append(terminal.paragraphs(_promise(assessment)))
    is_sparse = isinstance(assessment, SparseAssessment)
    most = _SPARSE_LABELS_IN_TERMINAL if is_sparse else _LABELS_IN_TERMINAL
    parts.append(terminal.table(_thresholds(assessment, most)))
    if (more := len(assessment.calibration.labels) - most) > 0:
        parts[-1] += f"\n… and {more:,} more: --json {'has' if is_sparse else 'and --report have'} them all."
    if missing := _missing(assessment):
        parts.append(terminal.paragraphs(missing))
    return "\n\n".join(parts)


def write_assessment(
    path: str | Path,
    assessment: Assessment,
    *,
    title: str,
    commands: PythonCommands = PYTHON,
    thumbnails: Thumbnails | None = None,
) -> None:
    calibration, cross_fitted = assessment.calibration, assessment.cross_fitted
    (headline, *findings), unfit = _answer(assessment), _unfit(assessment) if cross_fitted else []
    usable = not unfit and assessment.verdict != WORSE
    mood = "fault" if not usable else "fine" if assessment.helps else "unsure"
    next_step = "Look at the thresholds below, and apply the calibrator to new scores." * usable
    labels = shown_of(_in_order(assessment), assessment.before)
    sides = {"Before": assessment.before} | (
        {"After, cross-fitted": assessment.after} if cross_fitted else {}
    )
    chooser = Chooser(assessment, labels, commands)
    page = render(
        "calibration.html",
        title=title,
        opening=Opening(
            Answer(mood, headline, findings, next_step),
            command=commands.apply(),
            table=_figures(assessment) if cross_fitted else None,
        ),
        sections=(),
        stored=chooser.stored,
        of_stored=[*_caveats(assessment), *_missing(assessment)[:1]],
        out_of_sample=_OUT_OF_SAMPLE,
        labels=chooser.table(),
        choices=chooser.data(),
        views=Views(
            dict(zip(("Before", "After, at the goal that is stored"), sides.values(), strict=False)),
            [calibration.labels[label] for label in labels],
            thumbnails,
        ),
        diagrams=[charts.reliability(side, name) for name, side in sides.items()]
        + [charts.tails(side, f"{name}: the ends stretched") for name, side in sides.items()],
    )
    write_text(path, page, "report")


def calibrator_cell(calibration: Calibration) -> str:
    reasons, columns = (
        calibration.thresholds.reasons,
        thresholds.columns(calibration, range(len(calibration.labels))[:_LABELS_IN_CELL]),
    )
    rows = [
        (name, calibration.prevalence[label], [reasons[label]] if label in reasons else texts)
        for label, (name, *texts) in enumerate(zip(calibration.labels, *columns.values(), strict=False))
    ]
    goal = describe_goal(calibration)
    return render("calibrator.html", calibration=calibration, goal=goal, headings=list(columns), rows=rows)


def verdict_sentences(assessment: Assessment) -> list[str]:
    """The headline, and what stands behind it, for an assessment that is cross-fitted."""
    calibration, verdict, worse = assessment.calibration, assessment.verdict, assessment.worse

    def change(metric: str) -> str:
        before, after = (getattr(scores, metric) for scores in (assessment.before, assessment.after))
        if metric == "flagged":
            return f"{_CHANGED[metric]} rises from {len(before):,} to {len(after):,}"
        clear = assessment.changes[metric].verdict != WITHIN_NOISE
        verb = ("rises" if after > before else "falls") if clear else "goes"
        return f"{_CHANGED[metric]} {verb} from {number(before)} to {number(after)}"

    harmed = ["the scores"] if "log_loss" in worse or not worse else [_CHANGED[name] for name in worse]
    headline = _HEADLINES[str(verdict)].format(worse=named(harmed))
    said = [headline, f"L{change('log_loss')[1:]}, and {change('ece')}."]
    if others := [change(metric) for metric in worse if metric not in ("log_loss", "ece")]:
        said.append(f"Worse: {'; '.join(others)}.")
    if calibration.goal.name == "even" and any(metric.endswith("_f1") for metric in worse):
        flag = "--micro-f1" if isinstance(assessment, SparseAssessment) else "--f1"
        said.append(
            f"Cutting at a calibrated 0.5 makes the fewest mistakes. For the best F1, calibrate with {flag}."
        )
    if verdict == WITHIN_NOISE:
        said.append("The scores may be calibrated already, or the rows too few to tell.")
    elif verdict == WORSE:
        other_curve = "" if calibration.curve_name == DEFAULT_CURVE else f", or with --curve {DEFAULT_CURVE}"
        said.append(f"Keep the scores as they are, or try again with more rows{other_curve}.")
    return said


def _answer(assessment: Assessment) -> list[str]:
    calibration = assessment.calibration
    size = f"{counted(calibration.rows, 'row')} and {counted(len(calibration.labels), 'label')}"
    size += ", with weights" * assessment.weighted
    fitted, unit = f"Fitted {calibration.curve_name} on {size}.", "group" if calibration.grouped else "row"
    if not assessment.cross_fitted:
        return [
            "Whether calibrating helps cannot be told.",
            f"{fitted} With one {unit}, none can be held out.",
        ]
    before, after = assessment.before, assessment.after
    said = [*_unfit(assessment), *verdict_sentences(assessment)]
    if isinstance(assessment, SparseAssessment):
        said.append(sparse.about_bands(assessment))
    if before.flagged or after.flagged:
        still = f"{len(after.flagged):,} after ({named(after.flagged)})" if after.flagged else "none after"
        said.append(f"Over- or underconfident labels: {len(before.flagged):,} before, {still}.")
    if calibration.keeps_ranking and not math.isnan(getattr(before, "map", math.nan)):
        said.append(f"Each label's ranking is kept, so mAP stays {number(before.map)}.")
    return [*said, f"{fitted} Every figure is cross-fitted: a {unit} is judged by a fit that did not see it."]


def _unfit(assessment: Assessment) -> list[str]:
    if isinstance(assessment, SparseAssessment):
        return sparse_answer.unfit_for_calibration(assessment.before)
    return unfit_for_calibration(assessment.before)


def _figures(assessment: Assessment) -> list[list[str]]:
    rows = [["Figure", "Before", "After", "95% interval of the change", "Change"]]
    for metric in assessment.metrics:
        change = assessment.changes.get(metric)
        values = [number(getattr(scores, metric)) for scores in (assessment.before, assessment.after)]
        judged = [span(change.low, change.high, signed=True), change.verdict] if change else ["", ""]
        rows.append([EVERY_METRIC[metric].title, *values, *judged])
    return rows


def _promise(assessment: Assessment) -> list[str]:
    asked, promised, not_promised = describe_goal(assessment.calibration)
    said = [f"Goal: {asked}", f"Promised: {promised}", f"Not promised: {not_promised}"]
    if assessment.cross_fitted and not isinstance(assessment, SparseAssessment):
        said += _measured(assessment)
    return [*said, *_caveats(assessment), _OUT_OF_SAMPLE]


def _caveats(assessment: Assessment) -> list[str]:
    """What these rows add to the goal's wording."""
    said = []
    if flattered := assessment.flattered:
        said.append(
            f"What is measured for {named(flattered)} is a little flattered: with some rows held out, the "
            "rest could not support the promise, so those were judged at the threshold of all rows."
        )
    if isinstance(assessment, SparseAssessment):
        return sparse.measured(assessment) * assessment.cross_fitted + said + sparse.caveats(assessment)
    if assessment.calibration.goal.name == "row_recall" and not math.isnan(assessment.row_recall):
        said.insert(0, f"Measured recall per row: {percent(assessment.row_recall)}.")
    return said + threshold_caveats(assessment.calibration, assessment.before.scored)


def _measured(assessment: Assessment) -> list[str]:
    labels = assessment.per_label
    measured = [name for name, row in labels.items() if row["f1"] is not None]

    def means(per_label: Mapping[str, Any]) -> str:
        precision, recall, f1 = (
            fmean(per_label[name][key] for name in measured) for key in ("precision", "recall", "f1")
        )
        return f"precision {percent(precision)}, recall {percent(recall)}, F1 {number(f1, 3)}"

    if not measured:
        return []
    return [
        f"Measured, as a mean over {counted(len(measured), 'label')}: {means(labels)}. The scores as "
        f"they were, cut at 0.5: {means(assessment.before.per_label)}."
    ]


def _in_order(assessment: Assessment) -> list[int]:
    """The labels with a threshold come first, from the lowest F1.

    Of top-k scores, most labels are too rare to be of interest: there the commonest lead.
    """
    per_label = list(assessment.per_label.values())

    def place(label: int) -> tuple[bool, float]:
        row = per_label[label]
        if isinstance(assessment, SparseAssessment):
            return row["threshold"] is None, -row["positives"]
        return row["threshold"] is None, 2 if row["f1"] is None else row["f1"]

    return sorted(range(len(per_label)), key=place)


def _thresholds(assessment: Assessment, most: int) -> list[list[str]]:
    calibration, per_label = assessment.calibration, list(assessment.per_label.values())
    labels = _in_order(assessment)[:most]
    shown = ["precision", "recall", *["specificity"] * (calibration.goal.name == "specificity")]
    columns = thresholds.columns(calibration, labels)
    heading, *same = columns
    return [
        [
            "Label",
            "Positives",
            f"Yes where {heading}",
            *(f"or {name}" for name in same),
            *map(str.title, shown),
        ]
    ] + [
        [
            calibration.labels[label],
            f"{per_label[label]['positives']:,}",
            *cuts,
            *(percent(rates[rate]) for rate in shown),
        ]
        for label, rates, *cuts in zip(
            labels, thresholds.measured_rates(assessment, labels), *columns.values(), strict=True
        )
    ]


def _missing(assessment: Assessment) -> list[str]:
    calibration, by_reason = assessment.calibration, dict[str, list[str]]()
    for name, reason in calibration.no_threshold.items():
        by_reason.setdefault(reason, []).append(name)
    if not by_reason:
        return []
    said = [f"{named(names)}: {reason}." for reason, names in by_reason.items()]
    more = ["… --json and --report give the reasons for the rest."] if len(said) > _MOST_REASONS else []
    return [advice_on_missing(calibration, assessment.before.scored), *said[:_MOST_REASONS], *more]
