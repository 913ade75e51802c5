"""The default calibrator and the guarantees, on every real score set. It takes about four minutes.

python -m benchmarks.real_scores [--data FOLDER] [SET ...]

Each calibrator is fitted on the even rows, or the even groups, and judged on the others. For MAPIE's row,
install it: `pip install mapie`.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.calibration import _SigmoidCalibration  # the fit behind CalibratedClassifierCV(method="sigmoid")
from sklearn.isotonic import IsotonicRegression

from benchmarks.guarantees import guarantee_cells
from benchmarks.precision_power import power_cells, precision_target
from benchmarks.score_sets import DATA, SCORE_SETS, halves, read_score_set
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.fitting import fit_calibration
from mlcc.calibration.scales import to_logits
from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import Comparison
from mlcc.metrics.evaluation import Evaluation

OURS = "ours"


def ours(fitted: ScoredLabels, scores: np.ndarray) -> np.ndarray:
    return fit_calibration(fitted, DEFAULT_CURVE, Goal()).probabilities(scores)


def each_label(
    regressor: Callable[[], Any], fitted: ScoredLabels, scores: np.ndarray, *, on_logits: bool = False
) -> np.ndarray:
    scale = partial(to_logits, logits=False) if on_logits else np.asarray
    columns = []
    for column, (known, y, *_) in zip(scores.T, fitted.weighted_columns(), strict=True):
        columns.append(regressor().fit(scale(known), y).predict(scale(column)))
    return np.column_stack(columns)


CALIBRATORS = {
    "raw": lambda fitted, scores: scores,
    OURS: ours,
    "sigmoid": partial(each_label, _SigmoidCalibration),
    "sigmoid of the logit": partial(each_label, _SigmoidCalibration, on_logits=True),
    "isotonic": partial(each_label, partial(IsotonicRegression, out_of_bounds="clip")),
}


def held_out(scored: ScoredLabels) -> dict[str, Evaluation]:
    fitted, judged = halves(scored)
    return {
        name: Evaluation(replace(judged, scores=calibrate(fitted, judged.scores)))
        for name, calibrate in CALIBRATORS.items()
    }


def calibration_cells(scored: ScoredLabels) -> dict[str, str]:
    """Each calibrator's figures, and ours less the best of the others, with a paired 95% interval."""
    results, cells = held_out(scored), {}
    for metric in ("log_loss", "ece"):
        title = METRICS[metric].title
        figures = {name: getattr(result, metric) for name, result in results.items()}
        cells |= {f"{title}: {name}": f"{figure:.4f}" for name, figure in figures.items()}
        best = min(figures.keys() - {OURS}, key=figures.__getitem__)
        gap = Comparison({name: results[name] for name in (best, OURS)}).between(OURS, best)[metric]
        cells[f"{title}: ours less the best other"] = f"{gap.low:+.4f} to {gap.high:+.4f}, {gap.verdict}"
    return cells


def cells_of(name: str, data: Path) -> dict[str, str]:
    scored, precision = read_score_set(name, data), precision_target(name)
    print(f"Measuring {name}", file=sys.stderr)
    return {
        "Rows × labels": f"{len(scored):,} × {scored.n_labels}",
        **calibration_cells(scored),
        **power_cells(scored, precision),
        **guarantee_cells(scored, precision),
    }


def markdown(cells: dict[str, dict[str, str]]) -> str:
    """A column for each score set, and a row for each figure."""
    figures = dict.fromkeys(figure for column in cells.values() for figure in column)
    rows = [["", *(f"`{name}`" for name in cells)], ["---"] * (len(cells) + 1)]
    rows += [[figure, *(column.get(figure, "") for column in cells.values())] for figure in figures]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(SCORE_SETS)}; by default all")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds the score sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(SCORE_SETS):
        parser.error(f"there is no score set {min(unknown)!r}")
    print(markdown({name: cells_of(name, arguments.data) for name in arguments.sets or SCORE_SETS}))


if __name__ == "__main__":
    main()
