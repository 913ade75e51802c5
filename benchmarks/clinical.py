"""How often the 95% intervals of slope, intercept, O/E and AUROC cover, and the smooth curve's band.

python -m benchmarks.clinical [DRAWS]
"""

import sys

import numpy as np
from scipy.special import expit, ndtr

from mlcc.data.scored import ScoredLabels
from mlcc.metrics.evaluation import Evaluation

FIGURES = ("slope", "intercept", "observed_over_expected", "auroc")
# The rows, the rows in a group, and the mean logit.
WORLDS = {
    "1,000 rows, about 200 positives": (1000, 1, -2.0),
    "1,000 rows, about 17 positives": (1000, 1, -5.1),
    "200 groups of 10, about 400 positives": (2000, 10, -2.0),
    "200 groups of 10, about 45 positives": (2000, 10, -4.8),
    "30 groups of 30, about 180 positives": (900, 30, -2.0),
}
WITHIN = 0.7  # the correlation within a group, of the scores and of the luck of the true labels


def draw(rows: int, group_size: int, centre: float, rng: np.random.Generator) -> Evaluation:
    """Calibrated scores, so that the true slope and O/E are 1 and the true intercept is 0."""
    groups = np.arange(rows) // group_size

    def correlated() -> np.ndarray:
        return WITHIN**0.5 * rng.normal(size=rows)[groups] + (1 - WITHIN) ** 0.5 * rng.normal(size=rows)

    p = expit(centre + 1.5 * correlated())
    y = (ndtr(correlated()) < p).astype(float)
    return Evaluation(
        ScoredLabels.from_arrays(y[:, None], p[:, None], groups=groups if group_size > 1 else None)
    )


def true_auroc(centre: float) -> float:
    z = np.linspace(-7, 7, 20_001)
    density, p = np.exp(-(z**2) / 2), expit(centre + 1.5 * z)
    positives, negatives = density * p, density * (1 - p)
    return positives @ (negatives.cumsum() - negatives / 2) / positives.sum() / negatives.sum()


def main(draws: int) -> None:
    print("| data | has intervals | slope | intercept | O/E | AUROC | curve |\n|---|" + "---:|" * 6)
    for name, (rows, group_size, centre) in WORLDS.items():
        rng, truths, covered = np.random.default_rng(0), (1, 0, 1, true_auroc(centre)), []
        for _ in range(draws):
            result = draw(rows, group_size, centre, rng)
            figures, curve = result.clinical_figures(0), result.calibration_curve(0)
            if figures["slope_interval"][0] is None:
                continue
            ends = (figures[f"{figure}_interval"] for figure in FIGURES)
            in_band = (curve.low <= curve.claimed) & (curve.claimed <= curve.high)
            covered.append(
                [
                    *(low <= truth <= high for (low, high), truth in zip(ends, truths, strict=True)),
                    in_band.mean(),
                ]
            )
        shares = [len(covered) / draws, *np.mean(covered, axis=0)]
        print(f"| {name} | " + " | ".join(f"{share:.0%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
