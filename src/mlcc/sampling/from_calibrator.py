"""What a calibrator alone expects of new rows, if they are like those that it was fitted on."""

import math

from mlcc.calibration.drift import DriftSketch, GroupSizes
from mlcc.calibration.fitted import Calibration
from mlcc.data.array_types import Floats
from mlcc.data.population import Population
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bins import Z_95
from mlcc.sampling.claims import Claims
from mlcc.sampling.statistics import DrawnSums, PopulationStatistics, Row, decision_counts
from mlcc.support import UnsupportedError

_MAX_RELATIVE_ERROR = 0.5  # a count with a larger relative standard error is reported as rough


class ExpectedStatistics(PopulationStatistics):
    """The population must have the extras of `through_calibrator`."""

    basis = "calibrator"
    bins = 0

    def __init__(
        self, population: Population, calibration: Calibration, groups: GroupSizes | None = None
    ) -> None:
        super().__init__(population, calibration, groups)
        prevalence = dict(zip(calibration.labels, calibration.prevalence.tolist(), strict=True))
        self.results = []
        for label, name in enumerate(self.labels):
            entries, claims = population.bins(label).count, Claims.of_label(population, label)
            sketch = (calibration.sketches or {}).get(name)
            positives_fitted = max(calibration.rows * prevalence.get(name, 0), 1)
            error = sketch.count_error if sketch else 1 / math.sqrt(positives_fitted)
            expected = _expected(entries, claims, error)
            if sketch and sketch.unchecked:
                expected |= _from_precision_alone(entries, claims, sketch)
            self.results.append(decision_counts(entries, claims) | expected)

    @property
    def drawn(self) -> DrawnSums:
        raise UnsupportedError("A calibrator alone gives no metric. Check a sample, with mlcc sample.")


def _expected(entries: Floats, claims: Claims, error: float) -> Row:
    """The interval allows for chance in these rows and the fitted ones, and for no change between them."""
    positives, is_rough = entries * claims.p, error > _MAX_RELATIVE_ERROR
    count, variance = float(positives.sum()), positives @ (1 - claims.p)
    factor = math.exp(Z_95 * math.hypot(math.sqrt(variance) / max(count, 1), error))
    found = positives @ (claims.yes + claims.referred)
    has_recall = claims.has_threshold and not is_rough
    return {
        "count": count,
        "count_interval": [math.floor(count / factor), min(int(entries.sum()), math.ceil(count * factor))],
        "count_is_floor": False,
        "precision": float(ratio(positives @ claims.yes, entries @ claims.yes)),
        "recall": float(ratio(found, count)) if has_recall else math.nan,
        "rough": is_rough,
    }


def _from_precision_alone(entries: Floats, claims: Claims, sketch: DriftSketch) -> Row:
    """Where the fitted answers left many scores unchecked, only the true ones among the yeses are known."""
    return {
        "count": float(entries @ claims.yes) * (sketch.precision or 0),
        "count_interval": [0, int(entries.sum())],
        "count_is_floor": True,
        "precision": sketch.precision,
        "recall": None,
        "rough": True,
    }
