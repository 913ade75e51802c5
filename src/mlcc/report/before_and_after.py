"""Whether calibrating helps, in words, in figures and as a picture."""

from typing import TYPE_CHECKING

from mlcc.calibration.cross_validation import MIXED, CrossValidation
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.report.decisions import promises_kept
from mlcc.report.drawing import ACCENT, OVER, drawn, legend, reliability_curve, styled
from mlcc.report.names import joined
from mlcc.report.numbers import number, percent, span
from mlcc.report.page import Panel, Tile
from mlcc.report.tables import Rows
from mlcc.support import Need

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADLINES = {
    BETTER: "Calibrating helps.",
    MIXED: "Calibrating is a trade-off here: it makes {worse} worse.",
    WORSE: "Calibrating does not help here: it makes {worse} worse.",
    WITHIN_NOISE: "Calibrating does not help here by more than noise.",
}
_MOODS = {BETTER: "fine", WORSE: "fault", WITHIN_NOISE: "unsure"}
_METRIC_NAMES = {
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


def verdict_sentences(assessment: CrossValidation) -> list[str]:
    """The headline, and what stands behind it, for an assessment that is cross-fitted."""
    calibration, verdict, worse = assessment.calibration, assessment.verdict, assessment.worse

    def change(metric: str) -> str:
        before, after = (getattr(scores, metric) for scores in (assessment.before, assessment.after))
        if metric == "flagged":
            return f"{_METRIC_NAMES[metric]} rises from {len(before):,} to {len(after):,}"
        clear = assessment.changes[metric].verdict != WITHIN_NOISE
        verb = ("rises" if after > before else "falls") if clear else "goes"
        return f"{_METRIC_NAMES[metric]} {verb} from {number(before)} to {number(after)}"

    if len(calibration.labels) == 1 and "macro_f1" in worse:  # the two are then one figure
        worse = [metric for metric in worse if metric != "micro_f1"]
    harmed = ["the scores"] if "log_loss" in worse or not worse else [_METRIC_NAMES[name] for name in worse]
    headline = _HEADLINES[str(verdict)].format(worse=joined(harmed))
    sentences = [headline, f"{change('log_loss').capitalize()}, and {change('ece')}."]
    if others := [change(metric) for metric in worse if metric not in ("log_loss", "ece")]:
        sentences.append(f"Worse: {'; '.join(others)}.")
    if calibration.goal.is_default and any(metric.endswith("_f1") for metric in worse):
        flag = "--micro-f1" if calibration.kind.has(Need.LISTS) else "--f1"
        sentences.append(
            f"Cutting at a calibrated 0.5 makes the fewest mistakes. For the best F1, calibrate with {flag}."
        )
    if verdict == WITHIN_NOISE:
        sentences.append("The scores may be calibrated already, or the rows too few to tell.")
    elif verdict == WORSE:
        other_curve = "" if calibration.curve_name == DEFAULT_CURVE else f", or with --curve {DEFAULT_CURVE}"
        sentences.append(f"Keep the scores as they are, or try again with more rows{other_curve}.")
    return sentences


def table_of_changes(assessment: CrossValidation) -> Rows | None:
    if not assessment.cross_fitted:
        return None
    rows = [["Figure", "Before", "After", "95% interval of the change", "Change"]]
    for metric in assessment.metrics:
        change = assessment.changes.get(metric)
        values = [number(getattr(scores, metric)) for scores in (assessment.before, assessment.after)]
        judged = [span(change.low, change.high, signed=True), change.verdict] if change else ["", ""]
        rows.append([METRICS[metric].title, *values, *judged])
    return rows


def assessment_tiles(assessment: CrossValidation) -> list[Tile]:
    calibration, tiles = assessment.calibration, []
    if not assessment.cross_fitted:
        return []
    if calibration.refers:
        entries, rows = assessment.decided.referred
        tiles.append(
            Tile("To people", percent(entries, 1), f"of the entries, in {percent(rows)} of the rows")
        )
    if calibration.goal.has_guarantee:
        kept, asked = promises_kept(assessment.calibration)
        unit = "labels" if calibration.slicing is None else "pairs of label and slice"
        mood, cue = ("fine", "all") if kept == asked else ("unsure", "not all")
        tiles.append(Tile("Promised", f"{kept:,}", f"of {asked:,} {unit}", mood, cue))
    for metric in ("log_loss", "ece", "macro_f1", "micro_f1"):
        if change := assessment.changes.get(metric):
            values = [getattr(side, metric) for side in (assessment.before, assessment.after)]
            before, after = (number(value, 3 if max(values) >= 0.1 else 4) for value in values)
            tiles.append(
                Tile(METRICS[metric].title, after, f"from {before}", _MOODS[change.verdict], change.verdict)
            )
    return tiles[:4]


def before_and_after(assessment: CrossValidation) -> Panel:
    def plot(ax: "Axes") -> None:
        reliability_curve(assessment.after.reliability, ax=styled(ax))
        if assessment.cross_fitted:
            before = assessment.before.reliability
            ax.plot(
                before.claimed, before.observed, "o-", color=OVER, markersize=3, linewidth=1, label="before"
            )
            ax.plot([], [], color=ACCENT, label="after")
        ax.set(xlabel="Claimed probability", ylabel="Share that is true")
        legend(ax)

    return Panel(drawn(plot, height=3.6), "Reliability diagram, before and after calibrating")
