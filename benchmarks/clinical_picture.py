"""Draw docs/images/clinical.png, from the score set chest-xray.

python -m benchmarks.clinical_picture [DATA]
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.score_sets import DATA, read_score_set
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.clinical_plots import plot_calibration_curve, plot_decision_curve

if __name__ == "__main__":
    result = Evaluation(read_score_set("chest-xray", Path(sys.argv[1]) if sys.argv[1:] else DATA))
    figure = Figure(figsize=(8, 3.9), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_calibration_curve(result.calibration_curve("Fibrosis"), ax=left)
    plot_decision_curve(result.decision_curve("Fibrosis"), ax=right)
    figure.savefig(Path(__file__).parents[1] / "docs/images/clinical.png", dpi=120)
