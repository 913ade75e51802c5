"""The joint curve's log loss and its derivatives, for many labels at once.

A label's logit is linear in the three beta features of its own score, and in the row's projections p @ [1,
u], less its own score's part in those. The projections are the same for all labels, so the costly block of
every label's Hessian comes from one matrix product.
"""

import numpy as np

from mlcc.calibration.curves.beta import beta_features
from mlcc.calibration.curves.clip import Clip
from mlcc.calibration.newton import Derivatives, logistic_terms
from mlcc.calibration.scales import Rows, to_probabilities
from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels

# A tile of this size stays in the processor's cache.
_ROWS_AT_ONCE = 256
_LABELS_AT_ONCE = 128
_N_OWN = 4  # the three beta features, and the label's own probability


def joint_loss(
    scored: ScoredLabels, u: Floats, clip: Clip | None, rows: Rows, labels: Rows, theta: Floats
) -> Derivatives:
    """The loss of these rows and labels, with its derivatives. `theta` holds each label's (a, b, c, w, v)."""
    directions = np.column_stack([np.ones(scored.n_labels), u])
    n, k = len(labels), directions.shape[1]
    # This matrix maps theta to the coefficients of the own features and of the projections.
    expand = np.tile(np.delete(np.eye(_N_OWN + k), _N_OWN - 1, axis=1), (n, 1, 1))
    expand[:, _N_OWN - 1, _N_OWN - 1 :] = -directions[labels]
    coefficients = (expand @ theta[:, :, None])[:, :, 0]

    # The Hessian is symmetric, so only the upper triangle of the projections' block is summed.
    first, second = np.triu_indices(k)
    value, gradient, weights = 0.0, np.zeros((n, _N_OWN + k)), scored.row_weights()
    own_block, mixed_block = np.zeros((n, _N_OWN, _N_OWN)), np.zeros((_N_OWN, n, k))
    shared_block = np.zeros((n, len(first)))
    for some_rows in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
        scores, truth = scored.scores[some_rows].T, scored.truth[some_rows].T
        p = to_probabilities(scores, scored.logits)
        projections = directions.T @ p
        products = projections[first] * projections[second]
        for start in range(0, n, _LABELS_AT_ONCE):
            tile = slice(start, start + _LABELS_AT_ONCE)
            y = truth[labels[tile]]
            weight = (y != UNKNOWN) * weights[some_rows]
            own = np.concatenate(
                [beta_features(scores[labels[tile]], scored.logits, clip), p[None, labels[tile]]]
            )
            z = np.einsum("ck,kcn->cn", coefficients[tile, :_N_OWN], own)
            z += coefficients[tile, _N_OWN:] @ projections
            softplus, calibrated, variance = logistic_terms(z)
            value += float(np.vdot(weight, softplus - y * z))
            residual, variance = weight * (calibrated - y), weight * variance
            gradient[tile, :_N_OWN] += np.einsum("kcn,cn->ck", own, residual)
            gradient[tile, _N_OWN:] += residual @ projections.T
            weighted = own * variance
            own_block[tile] += weighted.transpose(1, 0, 2) @ own.transpose(1, 2, 0)
            mixed_block[:, tile] += weighted @ projections.T
            shared_block[tile] += variance @ products.T

    hessian = np.empty((n, _N_OWN + k, _N_OWN + k))
    hessian[:, :_N_OWN, :_N_OWN] = own_block
    hessian[:, :_N_OWN, _N_OWN:] = mixed_block.transpose(1, 0, 2)
    hessian[:, _N_OWN:, :_N_OWN] = mixed_block.transpose(1, 2, 0)
    hessian[:, _N_OWN + first, _N_OWN + second] = hessian[:, _N_OWN + second, _N_OWN + first] = shared_block
    return value, (gradient[:, None] @ expand)[:, 0], expand.transpose(0, 2, 1) @ hessian @ expand
