"""What a comparison shows of each kind of scores."""

from typing import NamedTuple

from mlcc.metrics.comparison import Comparison
from mlcc.report.tables import HEADLINE_METRICS
from mlcc.support import Kind

_TOP_K_METRICS = ("row_brier", "listed_share", "ndcg_at_5", "psp_at_5", "micro_f1")


class Compared(NamedTuple):
    """The metrics and the wording that a comparison uses for one kind of scores."""

    # What each metric measures. The last one picks the winner, as it rewards both ranking and calibration.
    aspects: dict[str, str]
    of_models: tuple[str, ...]  # the metrics in the table of models
    of_differences: tuple[str, ...]  # the metrics in the tables of differences
    directions: str  # a sentence that says which way is better for those metrics
    label_loss: str  # the loss by which single labels are compared
    digits: int  # the decimals that this loss needs
    note: str = ""

    @property
    def decisive(self) -> str:
        return list(self.aspects)[-1]


_COMPARED = {
    Kind.DENSE: Compared(
        aspects={"map": "ranking", "ece": "calibration", "log_loss": "overall quality"},
        of_models=HEADLINE_METRICS,
        of_differences=HEADLINE_METRICS,
        directions="Higher is better for mAP and F1, lower for the rest.",
        label_loss="log loss",
        digits=4,
    ),
    Kind.TOP_K: Compared(
        aspects={"listed_share": "coverage", "ndcg_at_5": "ranking", "row_brier": "overall quality"},
        of_models=_TOP_K_METRICS,
        of_differences=(*_TOP_K_METRICS, "precision_at_5", "ece", "log_loss"),
        directions="Lower is better for the squared error, higher for the rest.",
        label_loss="squared error",
        digits=5,
        note="ECE and log loss are compared only where two models list the same pairs in the same order.",
    ),
}


def compared(comparison: Comparison) -> Compared:
    return _COMPARED[comparison.models[comparison.baseline].kind]
