"""From checked arrays to numbers."""

from mlcc.metrics.bins import Reliability
from mlcc.metrics.comparison import Comparison, Difference
from mlcc.metrics.evaluation import Evaluation, LabelResult
from mlcc.metrics.figures import METRICS

__all__ = ["METRICS", "Comparison", "Difference", "Evaluation", "LabelResult", "Reliability"]
