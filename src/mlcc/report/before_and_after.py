"""Whether calibrating helps, in words and as a picture."""

from typing import TYPE_CHECKING

from mlcc.calibration.cross_validation import MIXED, CrossValidation
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.report.drawing import ACCENT, OVER, drawn, legend, reliability_curve, styled
from mlcc.report.names import joined
from mlcc.report.numbers import number
from mlcc.report.page import Panel
from mlcc.support import Need

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


def verdict_sentences(assessment: CrossValidation) -> list[str]:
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
    headline = _HEADLINES[str(verdict)].format(worse=joined(harmed))
    said = [headline, f"L{change('log_loss')[1:]}, and {change('ece')}."]
    if others := [change(metric) for metric in worse if metric not in ("log_loss", "ece")]:
        said.append(f"Worse: {'; '.join(others)}.")
    if calibration.goal.is_default and any(metric.endswith("_f1") for metric in worse):
        flag = "--micro-f1" if calibration.kind.has(Need.LISTS) else "--f1"
        said.append(
            f"Cutting at a calibrated 0.5 makes the fewest mistakes. For the best F1, calibrate with {flag}."
        )
    if verdict == WITHIN_NOISE:
        said.append("The scores may be calibrated already, or the rows too few to tell.")
    elif verdict == WORSE:
        other_curve = "" if calibration.curve_name == DEFAULT_CURVE else f", or with --curve {DEFAULT_CURVE}"
        said.append(f"Keep the scores as they are, or try again with more rows{other_curve}.")
    return said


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
