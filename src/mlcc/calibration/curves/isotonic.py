"""Isotonic regression for each label: any rising shape, at the price of ties and of many rows."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from mlcc.calibration.curves.classic import smoothed_targets
from mlcc.calibration.json_fields import JsonFields
from mlcc.calibration.scales import Array, Formula, constant, to_logits, to_probabilities
from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels


@dataclass(frozen=True, eq=False)
class IsotonicCurve:
    form: ClassVar[str] = "isotonic"
    monotone: ClassVar[bool] = True
    keeps_ranking: ClassVar[bool] = False

    knots: list[tuple[Floats, Floats]]  # for each label: probabilities in, and probabilities out

    def __call__(self, scores: Floats, logits: bool) -> Floats:
        p = to_probabilities(scores, logits)
        calibrated = [np.interp(column, x, y) for column, (x, y) in zip(p.T, self.knots, strict=True)]
        return to_logits(np.column_stack(calibrated), logits=False)

    def formula(self, xp: ModuleType) -> Formula:
        """An exported graph cannot search, so this adds up the part of each segment's rise below p."""
        width = max(len(x) for x, _ in self.knots) + 1
        x, y = (
            np.array([np.pad(line, (0, width - len(line)), "edge") for line in lines])
            for lines in zip(*self.knots, strict=True)
        )
        run, rise = np.diff(x), np.diff(y)
        slope = np.divide(rise, run, out=np.zeros_like(run), where=run > 0)
        zero, start, left, run, slope = (constant(xp, part) for part in ([0], y[:, 0], x[:, :-1], run, slope))

        def interpolated(p: Array, log_p: Array, log_q: Array) -> Array:
            covered = xp.minimum(xp.maximum(p[..., None] - left, zero), run)
            calibrated = start + (covered * slope).sum(-1)
            return xp.log(calibrated / (1 - calibrated))

        return interpolated

    def to_dict(self) -> dict[str, Any]:
        return {"knots": [{"x": x.tolist(), "y": y.tolist()} for x, y in self.knots]}

    @classmethod
    def from_fields(cls, fields: JsonFields, n_labels: int) -> Self:
        knots = []
        for part in fields.parts("knots", n_labels):
            x = part.numbers("x", (None,))
            y = part.numbers("y", x.shape)
            for key, values in (("x", x), ("y", y)):
                if (np.diff(values, prepend=0, append=1) < 0).any():
                    part.fail(key, "probabilities in rising order")
            knots.append((x, y))
        return cls(knots)


def fit_isotonic(scored: ScoredLabels) -> IsotonicCurve:
    from sklearn.isotonic import IsotonicRegression  # slow to import, and no other curve needs it

    # Without these limits the curve would end at exactly 0 and 1, where one mistake has an infinite log loss.
    low, high = smoothed_targets(*scored.weighted_counts())
    knots = []
    for label, (scores, y, weights, _) in enumerate(scored.weighted_columns()):
        if len(y):
            fit = IsotonicRegression(y_min=low[label], y_max=high[label])
            fit.fit(to_probabilities(scores, scored.logits), y, weights)
            knots.append((fit.X_thresholds_, fit.y_thresholds_))
        else:
            knots.append((np.array([0.0, 1.0]), np.array([0.0, 1.0])))
    return IsotonicCurve(knots)
