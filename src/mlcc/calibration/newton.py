"""Logistic regressions, one for each label, whose coefficients are pulled towards shared ones.

With θ_c the K coefficients of label c and μ the shared ones, this minimises, subject to θ_c ≥ lower,

    Σ_c loss_c(θ_c) + ½ Σ_c Σ_k pooling_k (θ_ck − μ_k)² + ½ Σ_k anchor_k (μ_k − centre_k)².

The Hessian is C blocks of K × K and one border, so a Newton step is linear in the number of labels.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from mlcc.calibration.scales import Floats

# From θ (C × K): the summed log loss, its gradient (C × K) and its Hessian's blocks (C × K × K).
Derivatives = tuple[float, Floats, Floats]
Loss = Callable[[Floats], Derivatives]
Entries = tuple[Floats, Floats, Floats]  # one label's features (K × n), targets (n) and weights (n)

WEAK = 0.01  # a pull that only matters where the data would send a coefficient to infinity
FIXED = 1e9  # an anchor that holds the shared coefficient at the centre
_MOST_STEPS = 200
_MOST_HALVINGS = 50
_MOST_ACTIVE_SETS = 10


@dataclass(frozen=True, eq=False)
class Prior:
    """Each field has one value for each of the K coefficients."""

    centre: Floats
    lower: Floats
    pooling: Floats
    anchor: Floats

    def penalty(self, theta: Floats) -> tuple[float, Floats]:
        """Its value and its gradient in θ, with μ at its best."""
        pull = self.pooling * theta.sum(axis=0) + self.anchor * self.centre
        shared = pull / (self.pooling * len(theta) + self.anchor)
        gradient = self.pooling * (theta - shared)
        return float(
            np.vdot(gradient, theta - shared) + self.anchor @ (shared - self.centre) ** 2
        ) / 2, gradient


def minimise(
    loss: Loss, prior: Prior, start: Floats, *, tolerance: float = 1e-4, reach: float = np.inf
) -> Floats:
    """Damped Newton steps, the last of which promises a gain of under `tolerance` in summed log loss.

    No step moves a coefficient by more than `reach`, which keeps a loss that is not convex in its basin.
    """

    def objective(theta: Floats) -> Derivatives:
        (value, gradient, hessian), (penalty, pull) = loss(theta), prior.penalty(theta)
        return value + penalty, gradient + pull, hessian

    theta = start
    value, gradient, hessian = objective(theta)
    for _ in range(_MOST_STEPS):
        step = bounded_step(gradient, hessian, prior, room=prior.lower - theta)
        gain = -np.vdot(gradient, step)
        if gain < tolerance:
            return np.maximum(theta + step, prior.lower) if gain > 0 else theta
        for length in min(1, reach / np.abs(step).max()) * 0.5 ** np.arange(_MOST_HALVINGS):
            trial = np.maximum(theta + length * step, prior.lower)
            found = objective(trial)
            if found[0] <= value - 1e-4 * length * gain:
                theta, (value, gradient, hessian) = trial, found
                break
        else:
            break  # rounding hides any further gain
    return theta


def bounded_step(gradient: Floats, hessian: Floats, prior: Prior, room: Floats) -> Floats:
    """The Newton step that stays ≥ `room`: hold the coefficients that press on a bound, and solve again."""
    n_labels, k = gradient.shape
    coupling = np.diag(prior.pooling)
    block = hessian + coupling
    held = (room >= 0) & (gradient > 0)
    # Each label's step is own + response @ shared_step. Those two change only with what the label holds.
    solved, changed = np.empty((n_labels, k, 1 + k)), np.arange(n_labels)
    own, response = solved[:, :, 0], solved[:, :, 1:]
    for _ in range(_MOST_ACTIVE_SETS):
        rows = held[changed, :, None]
        targets = np.where(rows, room[changed, :, None], -gradient[changed, :, None])
        right = np.concatenate([targets, ~rows * coupling], axis=2)
        solved[changed] = np.linalg.solve(np.where(rows, np.eye(k), block[changed]), right)
        border = n_labels * coupling + np.diag(prior.anchor) - coupling @ response.sum(axis=0)
        shared_step = np.linalg.solve(border, prior.pooling * own.sum(axis=0))
        step = np.where(held, room, own + np.einsum("cjk,k->cj", response, shared_step))
        pressure = gradient + np.einsum("cjk,ck->cj", block, step) - prior.pooling * shared_step
        held, before = np.where(held, pressure > 0, step < room), held
        if not len(changed := np.unique(np.flatnonzero(held != before) // k)):
            break
    return np.maximum(step, room)


def logistic_terms(z: Floats) -> tuple[Floats, Floats, Floats]:
    """ln(1 + eᶻ) and its first two derivatives, from one exponential."""
    small = np.exp(-np.abs(z))
    larger = 1 / (1 + small)
    smaller = small * larger
    return np.maximum(z, 0) - np.log(larger), np.where(z > 0, larger, smaller), smaller * larger


def exact_loss(entries: Callable[[], Iterable[Entries]]) -> Loss:
    """`entries()` yields one label at a time, so that few are in memory at once."""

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
