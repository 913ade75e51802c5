"""logit p′ = a ln p − b ln(1 − p) + c. Platt's curve is the case a = b, and a temperature also has c = 0."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from mlcc.calibration.curves.clip import MAX_CLIP, Clip
from mlcc.calibration.json_fields import JsonFields
from mlcc.calibration.scales import Array, Formula, Rows, constant, log_probabilities, to_probabilities
from mlcc.data.array_types import Floats
from mlcc.data.entries import entries_of
from mlcc.data.sparse.matrix import Matrix
from mlcc.metrics.arithmetic import EPSILON

SMALLEST_SLOPE = 1e-3  # a and b stay above 0, so that a label's ranking stays as it was
IDENTITY = np.array([1.0, 1.0, 0.0])  # the (a, b, c) that leave a score as it is
LOWER_BOUNDS = np.array([SMALLEST_SLOPE, SMALLEST_SLOPE, -np.inf])


@dataclass(frozen=True, eq=False)
class BetaCurve:
    form: ClassVar[str] = "beta"
    monotone: ClassVar[bool] = True
    keeps_ranking: ClassVar[bool] = True

    coefficients: Floats  # C × (a, b, c)
    kappa: float | None = None  # the strength of pooling that was chosen, for the record
    clip: Clip | None = None
    shared: Floats | None = None  # the coefficients for a label of top-k scores that was not fitted

    def __call__(self, scores: Matrix, logits: bool) -> Floats:
        entries = entries_of(scores)
        a, b, c = map(entries.from_labels, self.coefficients.T)
        return _beta_logit(a, b, c, *_clipped_logs(entries.values, logits, self.clip))

    def for_labels(self, places: Rows) -> Self:
        """The curve for the labels at these positions. A position of −1 gets the shared coefficients."""
        assert self.shared is not None
        return replace(self, coefficients=np.vstack([self.coefficients, self.shared])[places])

    def formula(self, xp: ModuleType) -> Formula:
        a, b, c = (constant(xp, column) for column in self.coefficients.T)
        if self.clip is None:
            return lambda p, log_p, log_q: _beta_logit(a, b, c, log_p, log_q)
        clipped = self.clip.formula(xp)
        return lambda p, log_p, log_q: _beta_logit(a, b, c, xp.log(clipped(p)), xp.log(1 - clipped(p)))

    def to_dict(self) -> dict[str, Any]:
        coefficients = dict(zip("abc", self.coefficients.T.tolist(), strict=True))
        return coefficients | {"kappa": self.kappa, "clip": self.clip and list(self.clip)}

    @classmethod
    def from_fields(cls, fields: JsonFields, n_labels: int) -> Self:
        columns = {key: fields.numbers(key, (n_labels,)) for key in "abc"}
        for key in "ab":
            if (columns[key] <= 0).any():
                fields.fail(key, "above 0")
        clip = None if fields.is_null("clip") else Clip(*fields.numbers("clip", (2,)).tolist())
        if clip and not all(EPSILON <= distance <= MAX_CLIP for distance in clip):
            fields.fail("clip", f"two numbers from {EPSILON} to {MAX_CLIP}")
        return cls(np.column_stack(list(columns.values())), fields.number("kappa"), clip)


class RankedCurve(BetaCurve):
    """A beta curve, less d ln(rank) of the score in its row, with d as a fourth coefficient.

    Tied scores share the best rank.
    """

    form: ClassVar[str] = "ranked"
    monotone: ClassVar[bool] = False
    keeps_ranking: ClassVar[bool] = False

    @property
    def at_first_rank(self) -> BetaCurve:
        return BetaCurve(self.coefficients[:, :-1], self.kappa, self.clip)

    @classmethod
    def from_beta(cls, beta: BetaCurve, d: Floats) -> Self:
        return cls(np.column_stack([beta.coefficients, d]), beta.kappa, beta.clip)

    def __call__(self, scores: Matrix, logits: bool) -> Floats:
        entries = entries_of(scores)
        d = entries.from_labels(self.coefficients[:, -1])
        return self.at_first_rank(scores, logits) - d * np.log1p(entries.ranks())

    def formula(self, xp: ModuleType) -> Formula:
        beta, d = self.at_first_rank.formula(xp), constant(xp, self.coefficients[:, -1])
        zero, one = constant(xp, [0]), constant(xp, [1])

        def formula(p: Array, log_p: Array, log_q: Array) -> Array:
            z = log_p - log_q
            higher = xp.where(z[:, None, :] > z[:, :, None], one, zero).sum(-1)
            return beta(p, log_p, log_q) - d * xp.log(one + higher)

        return formula

    def to_dict(self) -> dict[str, Any]:
        return self.at_first_rank.to_dict() | {"d": self.coefficients[:, -1].tolist()}

    @classmethod
    def from_fields(cls, fields: JsonFields, n_labels: int) -> Self:
        return cls.from_beta(BetaCurve.from_fields(fields, n_labels), fields.numbers("d", (n_labels,)))


def _beta_logit(a: Array, b: Array, c: Array, log_p: Array, log_q: Array) -> Array:
    return a * log_p - b * log_q + c


def _clipped_logs(scores: Floats, logits: bool, clip: Clip | None) -> tuple[Floats, Floats]:
    if clip is None:
        return log_probabilities(scores, logits)
    return log_probabilities(clip.formula(np)(to_probabilities(scores, logits)), logits=False)


def beta_features(scores: Floats, logits: bool, clip: Clip | None) -> Floats:
    """The features that a, b and c multiply: ln p, −ln(1 − p) and 1, as 3 × n."""
    log_p, log_q = _clipped_logs(scores, logits, clip)
    return np.array([log_p, -log_q, np.ones_like(log_p)])
