"""Temperature, Platt and beta curves, each fitted to every label alone or shared by all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlcc.calibration.curves.beta import IDENTITY, LOWER_BOUNDS, BetaCurve, beta_features
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.curves.pooled import with_best_clip
from mlcc.calibration.newton import (
    RIGID_PENALTY,
    WEAK_PENALTY,
    Derivatives,
    LabelData,
    Loss,
    Prior,
    exact_loss,
    minimise,
)
from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels


@dataclass(frozen=True, eq=False)
class Family:
    """A family of beta curves with tied coefficients: (a, b, c) = free parameters @ `ties`."""

    ties: Floats

    def prior(self) -> Prior:
        first = self.ties.argmax(axis=1)
        return Prior(
            IDENTITY[first],
            LOWER_BOUNDS[first],
            np.full(len(first), WEAK_PENALTY),
            np.full(len(first), RIGID_PENALTY),
        )


TEMPERATURE = Family(np.array([[1.0, 1.0, 0.0]]))
PLATT = Family(np.array([[1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]))
BETA = Family(np.eye(3))


def smoothed_targets(negatives: Floats, positives: Floats) -> tuple[Floats, Floats]:
    """Platt's targets in place of 0 and 1, which claim no more certainty than the counts can show."""
    return 1 / (negatives + 2), (positives + 1) / (positives + 2)


def fit_classic(scored: ScoredLabels, *, family: Family, shared: bool) -> BetaCurve:
    counts = [np.full_like(count, count.sum()) if shared else count for count in scored.weighted_counts()]
    low, high = smoothed_targets(*counts)
    clip = with_best_clip(Histograms.from_scored(scored, np.zeros(len(scored), np.intp))).clip

    def entries() -> Iterator[LabelData]:
        for label, (scores, y, weights, _) in enumerate(scored.weighted_columns()):
            features = family.ties @ beta_features(scores, scored.logits, clip)
            yield features, np.where(y, high[label], low[label]), weights

    loss, prior = exact_loss(entries), family.prior()
    if shared:
        free = minimise(_as_one_label(loss, scored.n_labels), prior, prior.centre[None])
        free = np.tile(free, (scored.n_labels, 1))
    else:
        free = minimise(loss, prior, np.tile(prior.centre, (scored.n_labels, 1)))
    return BetaCurve(free @ family.ties, clip=clip)


def _as_one_label(loss: Loss, n_labels: int) -> Loss:
    """The loss as a function of one row of coefficients that all labels share."""

    def derivatives(theta: Floats) -> Derivatives:
        value, gradient, hessian = loss(np.tile(theta, (n_labels, 1)))
        return value, gradient.sum(axis=0, keepdims=True), hessian.sum(axis=0, keepdims=True)

    return derivatives
