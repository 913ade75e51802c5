"""How many rows have each label, and how its threshold does: from answers, or else from a calibrator."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.fitted import Calibration
from mlcc.data.population import Floats, Population, ScoreBins
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bins import Z_95
from mlcc.metrics.verdicts import RISK
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.bounds import share_bounds
from mlcc.sampling.sample import LabelSample

_MAX_RELATIVE_ERROR = (
    0.5  # the relative error of a count, beyond which a calibrator knows little of its label
)
Row = dict[str, Any]


class Claims(NamedTuple):
    """What the scores, or a calibrator, say of each of a label's bins."""

    p: NDArray  # the mean probability
    yes: Floats  # how many entries get a yes; NaN where the label has no threshold

    @classmethod
    def of_bins(cls, population: Population, bins: ScoreBins) -> "Claims":
        """The extras, if any, are each entry's probability and decision, as `calibrated_extras` starts."""
        if len(bins.extras):
            return cls(bins.extras[0] / bins.count, bins.extras[1])
        p = population.probability(bins.score)
        return cls(p, bins.count * (p >= 0.5))


def calibrated_extras(p: NDArray, decisions: NDArray) -> list[NDArray]:
    return [p, decisions, p * decisions, p * (1 - p)]


def with_interval(name: str, values: Floats) -> Row:
    """The first value is the estimate, and the others are draws."""
    draws = values[1:][~np.isnan(values[1:])]
    low, high = (
        np.percentile(draws, [2.5, 97.5]) if len(draws) and not np.isnan(values[0]) else (math.nan,) * 2
    )
    return {
        name: float(values[0]),
        f"{name}_interval": [float(min(low, values[0])), float(max(high, values[0]))],
    }


def positives_of(checked: AnsweredSample, label: int) -> Floats:
    """(1 + draws) × bins: the estimate, and then the draws."""
    return np.vstack([checked.posterior.expected(label), checked.posterior.draws(label)])


def share_true(sample: LabelSample, positives: Floats, entries: Floats) -> Floats:
    """Of these entries, by bin: for the estimate among the sampled ones, and for each draw among all."""
    count = sample.bins.count
    totals = np.append(entries[sample.inclusion > 0].sum(), np.full(len(positives) - 1, entries.sum()))
    return ratio(positives @ (entries / count), totals * sample.covers(entries, entries.sum()))


def from_answers(checked: AnsweredSample, label: int, claims: Claims, positives: Floats) -> Row:
    sample = checked.samples[label]
    bins, total = sample.bins, positives.sum(1)
    true_positives, predicted = positives @ (claims.yes / bins.count), claims.yes.sum()
    limits = np.round(np.array(share_bounds(sample, np.ones(len(bins.count), bool), RISK)) * bins.count.sum())
    unsure = ~sample.sure
    weights, rates = (
        1 / sample.inclusion[sample.place[unsure]],
        checked.posterior.rates(label)[sample.place[unsure]],
    )
    is_whole = sample.covers(bins.count, total[0])
    row = {
        "entries": int(bins.count.sum()),
        "answers": len(sample.y),
        "unsure": int(unsure.sum()),
        **with_interval("count", total),
        "count_is_floor": not is_whole,
        "count_limits": limits.tolist(),
        "count_if_unsure": [
            float(max(0, total[0] - weights @ rates)),
            float(total[0] + weights @ (1 - rates)),
        ],
        "predicted": None if np.isnan(predicted) else int(predicted),
        **with_interval("precision", share_true(sample, positives, claims.yes)),
        **with_interval("recall", ratio(true_positives, total * is_whole)),
        "unchecked": [gap._asdict() for gap in sample.gaps(checked.population.edges)],
    }
    # The limits rest on no curve, so where they rule out the curve's interval, it must give way.
    low, high = row["count_interval"]
    row["count_interval"] = [float(min(low, limits[1])), float(max(high, limits[0]))]
    return row


def from_calibrator(population: Population, calibration: Calibration) -> list[Row]:
    """The intervals allow for chance in these rows and the fitted ones, and for no change between them."""
    fitted = dict(zip(calibration.labels, calibration.prevalence.tolist(), strict=True))
    rows = []
    for label, name in enumerate(population.labels):
        bins, sketch = population.bins(label), (calibration.sketches or {}).get(name)
        count, predicted, true_positives, variance = bins.extras.sum(1).tolist()
        error = (
            sketch.count_error if sketch else 1 / math.sqrt(max(calibration.rows * fitted.get(name, 0), 1))
        )
        spread = Z_95 * math.hypot(math.sqrt(variance) / max(count, 1), error)
        entries = int(bins.count.sum())
        rows.append(
            {
                "entries": entries,
                "count": count,
                "count_interval": [
                    math.floor(count / math.exp(spread)),
                    min(entries, math.ceil(count * math.exp(spread))),
                ],
                "predicted": None if math.isnan(predicted) else int(predicted),
                "precision": float(ratio(true_positives, predicted)),
                "recall": float(ratio(true_positives, count * (error <= _MAX_RELATIVE_ERROR))),
                "rough": error > _MAX_RELATIVE_ERROR,
            }
        )
    return rows
