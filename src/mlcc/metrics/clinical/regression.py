"""Unpenalised logistic regression, for one label or for several at once."""

from dataclasses import dataclass

import numpy as np

from mlcc.data.array_types import Floats

_MAX_ITERATIONS = 100
# The last step moves the logits by less than this. It is still taken, which leaves an error of about 1e-6.
_STEP_TOLERANCE = 1e-3
_LARGEST_EXPONENT = 700
_RIDGE, _TINY = 1e-12, 1e-100  # they keep one label's singular matrix from stopping the others


@dataclass(frozen=True, eq=False)
class Regression:
    """The model logit P(true) = coefficients @ features + offset. Labels are an optional first axis."""

    features: Floats  # K × n
    offset: Floats | None  # n
    positives: Floats  # n: the weight of each entry that is true, and else 0
    weights: Floats | None  # n

    def fit(self, start: Floats) -> Floats:
        """The maximum likelihood coefficients, by Newton's method.

        They are NaN for a label whose fit does not converge, or whose `start` is NaN.
        """
        coefficients, observed = start, self._summed(self.positives)
        for iteration in range(_MAX_ITERATIONS):
            expected, variances = self._expected_and_variances(coefficients)
            gradient = observed - self._summed(expected)
            step = np.linalg.solve(self._information(variances), gradient[..., None])[..., 0]
            # This is how far the step moves the logits, as a root mean square weighted by the variances.
            size = np.sqrt(np.abs((step * gradient).sum(-1)) / (variances.sum(-1) + _TINY))[..., None]
            # Far from the maximum a whole step overshoots. The limit shrinks, so that steps cannot cycle.
            coefficients = coefficients + step / np.maximum(1, size * (1 + iteration / 10) / 2)
            if not (size >= _STEP_TOLERANCE).any():
                break
        return np.where(size < _STEP_TOLERANCE, coefficients, np.nan)

    def influence(self, coefficients: Floats) -> Floats:
        """How far each entry moves each of one label's fitted coefficients, as K × n."""
        expected, variances = self._expected_and_variances(coefficients)
        return np.linalg.inv(self._information(variances)) @ (self.features * (self.positives - expected))

    def _summed(self, values: Floats) -> Floats:
        return np.einsum("...kn,...n->...k", self.features, values)

    def _information(self, variances: Floats) -> Floats:
        information = np.einsum("...jn,...kn->...jk", self.features * variances[..., None, :], self.features)
        return information + np.eye(information.shape[-1]) * (_RIDGE * information + _TINY)

    def _expected_and_variances(self, coefficients: Floats) -> tuple[Floats, Floats]:
        # This is the sigmoid, in place, since it is most of the cost of `per_label`.
        p = np.einsum("...k,...kn->...n", -coefficients, self.features)
        if self.offset is not None:
            p -= self.offset
        np.exp(np.minimum(p, _LARGEST_EXPONENT, out=p), out=p)
        p += 1
        np.reciprocal(p, out=p)
        expected = p if self.weights is None else p * self.weights
        return expected, expected * (1 - p)
