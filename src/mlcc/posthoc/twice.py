"""The check of new scores, for a caller that holds them as an array."""

from mlcc.data import Table
from mlcc.posthoc.fitting import Calibration
from mlcc.posthoc.scales import Floats
from mlcc.posthoc.score_checks import warn_unless_scores_suit


def warn_if_calibrated(calibration: Calibration, scores: Floats, source: str) -> None:
    warn_unless_scores_suit(calibration, Table(None, calibration.labels, scores, source=source))
