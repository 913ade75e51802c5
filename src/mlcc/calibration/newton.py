"""Logistic regressions, one for each label, whose coefficients are pulled towards shared ones.

With θ_c the K coefficients of label c and μ the shared ones, this minimises, subject to θ_c ≥ lower,

    Σ_c loss_c(θ_c) + ½ Σ_c Σ_k pooling_k (θ_ck − μ_k)² + ½ Σ_k anchor_k (μ_k − centre_k)².

The Hessian is C blocks of K × K and one border, so a Newton step is linear in the number of labels.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from mlcc.data.array_types import Floats

# From θ (C × K): the summed log loss, its gradient (C × K) and its Hessian's blocks (C × K × K).
Derivatives = tuple[float, Floats, Floats]
Loss = Callable[[Floats], Derivatives]
LabelData = tuple[Floats, Floats, Floats]  # one label's features (K × n), targets (n) and weights (n)

WEAK_PENALTY = 0.01  # a pull that only matters where the data would send a coefficient to infinity
RIGID_PENALTY = 1e9  # an anchor that holds the shared coefficient at the centre
_MAX_ITERATIONS = 200
_MAX_HALVINGS = 50
_MAX_ACTIVE_SETS = 10


@dataclass(frozen=True, eq=False)
class Prior:
    """The constants of the objective above, each with a value for each of the K coefficients."""

    centre: Floats
    lower: Floats
    pooling: Floats
    anchor: Floats

    def penalty(self, theta: Floats) -> tuple[float, Floats]:
        """The penalty and its gradient in θ, at the shared coefficients μ that minimise it."""
        pull = self.pooling * theta.sum(axis=0) + self.anchor * self.centre
        shared = pull / (self.pooling * len(theta) + self.anchor)
        gradient = self.pooling * (theta - shared)
        value = np.vdot(gradient, theta - shared) + self.anchor @ (shared - self.centre) ** 2
        return float(value) / 2, gradient


def minimise(
    loss: Loss, prior: Prior, start: Floats, *, tolerance: float = 1e-4, max_step: float = np.inf
) -> Floats:
    """Newton's method with a backtracking line search, until the expected gain is under `tolerance`.

    The gain is in summed log loss. No step moves a coefficient by more than `max_step`, which keeps the fit
    of a non-convex loss near its start.
    """

    def objective(theta: Floats) -> Derivatives:
        value, gradient, hessian = loss(theta)
        penalty, penalty_gradient = prior.penalty(theta)
        return value + penalty, gradient + penalty_gradient, hessian

    theta = start
    value, gradient, hessian = objective(theta)
    for _ in range(_MAX_ITERATIONS):
        step = bounded_step(gradient, hessian, prior, min_step=prior.lower - theta)
        gain = -np.vdot(gradient, step)
        if gain < tolerance:
            return np.maximum(theta + step, prior.lower) if gain > 0 else theta
        for length in min(1, max_step / np.abs(step).max()) * 0.5 ** np.arange(_MAX_HALVINGS):
            trial = np.maximum(theta + length * step, prior.lower)
            found = objective(trial)
            if found[0] <= value - 1e-4 * length * gain:  # Armijo's condition
                theta, (value, gradient, hessian) = trial, found
                break
        else:
            break  # rounding hides any further gain
    return theta


def bounded_step(gradient: Floats, hessian: Floats, prior: Prior, min_step: Floats) -> Floats:
    """The Newton step subject to step ≥ `min_step`, by an active-set method.

    The active coefficients are held at their bounds, and the others are solved for, until that set is stable.
    """
    n_labels, k = gradient.shape
    coupling = np.diag(prior.pooling)
    block = hessian + coupling
    active = (min_step >= 0) & (gradient > 0)
    # Each label's step is own + response @ shared_step. Those two change only with its active set.
    solved, changed = np.empty((n_labels, k, 1 + k)), np.arange(n_labels)
    own, response = solved[:, :, 0], solved[:, :, 1:]
    for _ in range(_MAX_ACTIVE_SETS):
        is_active = active[changed, :, None]
        targets = np.where(is_active, min_step[changed, :, None], -gradient[changed, :, None])
        right = np.concatenate([targets, ~is_active * coupling], axis=2)
        solved[changed] = np.linalg.solve(np.where(is_active, np.eye(k), block[changed]), right)
        schur_complement = n_labels * coupling + np.diag(prior.anchor) - coupling @ response.sum(axis=0)
        shared_step = np.linalg.solve(schur_complement, prior.pooling * own.sum(axis=0))
        step = np.where(active, min_step, own + np.einsum("cjk,k->cj", response, shared_step))
        multiplier = gradient + np.einsum("cjk,ck->cj", block, step) - prior.pooling * shared_step
        active, was_active = np.where(active, multiplier > 0, step < min_step), active
        if not len(changed := np.unique(np.flatnonzero(active != was_active) // k)):
            break
    return np.maximum(step, min_step)


def logistic_terms(z: Floats) -> tuple[Floats, Floats, Floats]:
    """ln(1 + eᶻ) and its first two derivatives, from one exponential."""
    small = np.exp(-np.abs(z))
    larger = 1 / (1 + small)
    smaller = small * larger
    return np.maximum(z, 0) - np.log(larger), np.where(z > 0, larger, smaller), smaller * larger


def exact_loss(entries: Callable[[], Iterable[LabelData]]) -> Loss:
    """The log loss of the entries themselves. `entries()` yields one label at a time, to save memory."""

    def derivatives(theta: Floats) -> Derivatives:
        value, gradient, hessian = 0.0, np.empty_like(theta), np.empty((*theta.shape, theta.shape[1]))
        for label, (features, targets, weights) in enumerate(entries()):
            z = theta[label] @ features
            softplus, p, variance = logistic_terms(z)
            value += weights @ (softplus - targets * z)
            gradient[label] = features @ (weights * (p - targets))
            hessian[label] = (features * (weights * variance)) @ features.T
        return value, gradient, hessian

    return derivatives
