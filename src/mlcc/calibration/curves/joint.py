"""A pooled beta curve that also reads the row's other scores: it adds Σ_{j≠c} (w + W_jc) p_j to the logit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from mlcc.calibration.curves.beta import BetaCurve
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.curves.joint_loss import joint_loss
from mlcc.calibration.curves.pooled import (
    SELECTION_TOLERANCE,
    fit_to_histograms,
    held_out_pooled_betas,
    pooled_prior,
    select_penalty,
)
from mlcc.calibration.json_fields import JsonFields
from mlcc.calibration.newton import RIGID_PENALTY, Derivatives, Prior, bounded_step, minimise
from mlcc.calibration.scales import Array, Formula, Rows, blocks, constant, to_probabilities
from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels

PAIR_PENALTIES = 10 ** np.arange(3, -0.5, -0.5)
_RANK = 32  # W is complete up to this many labels; beyond, it reads the main directions in which scores vary
_POOLING_OF_W = 1e7  # this is so strong that all labels get the same w
_MAX_ROWS_FOR_DIRECTIONS = 5000
_MAX_LABELS_FOR_SELECTION = 100  # all labels share one penalty, so a sample of them is enough to choose it
_COARSE_TOLERANCE = 1.0  # in summed log loss for each label


@dataclass(frozen=True, eq=False)
class JointCurve:
    form: ClassVar[str] = "joint"
    monotone: ClassVar[bool] = False
    keeps_ranking: ClassVar[bool] = False

    own: BetaCurve
    w: float
    u: Floats  # C × rank, and W_jc = Σ_k u_jk v_ck
    v: Floats
    pair_penalty: float | None

    def __call__(self, scores: Floats, logits: bool) -> Floats:
        return _joint_logit(
            self.own(scores, logits), to_probabilities(scores, logits), self.w, self.u, self.v
        )

    def formula(self, xp: ModuleType) -> Formula:
        own = self.own.formula(xp)
        w, u, v = (constant(xp, values) for values in ([self.w], self.u, self.v))
        return lambda p, log_p, log_q: _joint_logit(own(p, log_p, log_q), p, w, u, v)

    def to_dict(self) -> dict[str, Any]:
        pairs = {"w": self.w, "u": self.u.tolist(), "v": self.v.tolist(), "pair_penalty": self.pair_penalty}
        return self.own.to_dict() | pairs

    @classmethod
    def from_fields(cls, fields: JsonFields, n_labels: int) -> Self:
        u = fields.numbers("u", (n_labels, None))
        v, w = fields.numbers("v", u.shape), float(fields.numbers("w", ()))
        return cls(BetaCurve.from_fields(fields, n_labels), w, u, v, fields.number("pair_penalty"))


def _joint_logit(own: Array, p: Array, w: Array, u: Array, v: Array) -> Array:
    """The sum is taken over all labels, and then each label's own term is taken out of it."""
    every = w * p.sum(1)[:, None] + p @ u @ v.T
    return own + every - p * (w + (u * v).sum(1))


def fit_joint(scored: ScoredLabels) -> JointCurve:
    folds = scored.folds()
    own = fit_to_histograms(Histograms.from_scored(scored, folds))
    return _fit(scored, _rows_by_fold(folds), own, _main_directions(scored), tolerance=SELECTION_TOLERANCE)


def held_out_joint_curves(scored: ScoredLabels, folds: Rows) -> Iterator[JointCurve]:
    """For each fold, a fit to the others."""
    parts, u = _rows_by_fold(folds), _main_directions(scored)
    for fold, own in enumerate(held_out_pooled_betas(scored, folds)):
        yield _fit(
            scored, parts[:fold] + parts[fold + 1 :], own, u, tolerance=_COARSE_TOLERANCE * scored.n_labels
        )


def _fit(
    scored: ScoredLabels, parts: list[Rows], own: BetaCurve, u: Floats, *, tolerance: float
) -> JointCurve:
    """Fit to the rows of all `parts`, and choose the pair penalty by cross-validation over those parts."""
    assert own.kappa is not None
    priors = [_prior(own.kappa, penalty, u.shape[1]) for penalty in PAIR_PENALTIES]
    loss = partial(joint_loss, scored, u, own.clip)
    whole = partial(loss, np.sort(np.concatenate(parts)), np.arange(scored.n_labels))
    theta = np.pad(own.coefficients, ((0, 0), (0, 1 + u.shape[1])))
    theta = minimise(whole, priors[len(priors) // 2], theta, tolerance=_COARSE_TOLERANCE * scored.n_labels)
    labels = _random_subset(scored.n_labels, _MAX_LABELS_FOR_SELECTION)
    by_fold = [loss(rows, labels, theta[labels]) for rows in parts]
    chosen = select_penalty(_held_out_losses(by_fold, priors, theta[labels]))
    theta = minimise(whole, priors[chosen], theta, tolerance=tolerance)
    own = replace(own, coefficients=theta[:, :3])
    return JointCurve(own, float(theta[:, 3].mean()), u, theta[:, 4:], float(PAIR_PENALTIES[chosen]))


def _held_out_losses(by_fold: list[Derivatives], priors: list[Prior], theta: Floats) -> Floats:
    """Each fold's held-out loss under each prior, as priors × folds, up to a constant for each fold.

    Every loss is approximated by a quadratic around `theta`, so each fit is one Newton step and reads no
    entry.
    """
    gradients, hessians = (np.array([terms[order] for terms in by_fold]) for order in (1, 2))
    losses = np.zeros((len(priors), len(by_fold)))
    for fold, (_, gradient, hessian) in enumerate(by_fold):
        slope, curvature = gradients.sum(axis=0) - gradient, hessians.sum(axis=0) - hessian
        for index, prior in enumerate(priors):
            step = bounded_step(
                slope + prior.penalty(theta)[1], curvature, prior, min_step=prior.lower - theta
            )
            losses[index, fold] = np.vdot(step, gradient + (hessian @ step[:, :, None])[:, :, 0] / 2)
    return losses


def _rows_by_fold(folds: Rows) -> list[Rows]:
    return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]


def _random_subset(count: int, max_size: int) -> Rows:
    return np.sort(np.random.default_rng(0).permutation(count)[:max_size])


def _main_directions(scored: ScoredLabels) -> Floats:
    """An orthonormal basis of the main singular directions of the scores, by subspace iteration."""
    if scored.n_labels <= _RANK:
        return np.eye(scored.n_labels)
    rows = _random_subset(len(scored), _MAX_ROWS_FOR_DIRECTIONS)
    p = np.empty((len(rows), scored.n_labels), dtype=np.float32)
    for block in blocks(*p.shape):
        p[block] = to_probabilities(scored.scores[rows[block]], scored.logits)
    p[p < 1e-6] = 0  # products of tiny values are denormal, and those are slow
    basis = np.random.default_rng(0).standard_normal((scored.n_labels, _RANK), np.float32)
    for _ in range(10):
        basis = np.linalg.qr(p.T @ (p @ basis))[0]
    return basis.astype(np.float64)


def _prior(kappa: float, pair_penalty: float, rank: int) -> Prior:
    """The prior of each label's coefficients (a, b, c, w, v)."""
    own = pooled_prior(kappa)
    return Prior(
        centre=np.r_[own.centre, np.zeros(1 + rank)],
        lower=np.r_[own.lower, np.full(1 + rank, -np.inf)],
        pooling=np.r_[own.pooling, _POOLING_OF_W, np.full(rank, pair_penalty)],
        anchor=np.r_[own.anchor, 1.0, np.full(rank, RIGID_PENALTY)],
    )
