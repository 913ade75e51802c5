"""The joint curve's log loss and its derivatives, for many labels at once.

Label c's logit is linear in three features of its own score and in a row's readings p @ [1, u], from which
its own score's part is taken out. The readings are the same for all labels, so the costly block of every
label's Hessian comes from one matrix product.
"""

import numpy as np

from mlcc.calibration.curves.beta import beta_features
from mlcc.calibration.curves.clip import Clip
from mlcc.calibration.newton import Derivatives, logistic_terms
from mlcc.calibration.scales import Floats, Rows, to_probabilities
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels

# A tile of this size stays in the processor's cache.
_ROWS_AT_ONCE = 256
_LABELS_AT_ONCE = 128
_OWN = 4  # the three beta features, and the label's own probability


def joint_loss(
    scored: ScoredLabels, u: Floats, clip: Clip | None, rows: Rows, labels: Rows, theta: Floats
) -> Derivatives:
    """Of these rows and labels. `theta` holds each label's (a, b, c, w, v)."""
    readers = np.column_stack([np.ones(scored.n_labels), u])
    n, k = len(labels), readers.shape[1]
    # From theta to the coefficients of the own features and the readings.
    expand = np.tile(np.delete(np.eye(_OWN + k), _OWN - 1, axis=1), (n, 1, 1))
    expand[:, _OWN - 1, _OWN - 1 :] = -readers[labels]
    coefficients = (expand @ theta[:, :, None])[:, :, 0]

    first, second = np.triu_indices(k)
    value, gradient, weights = 0.0, np.zeros((n, _OWN + k)), scored.row_weights()
    own_block, mixed_block = np.zeros((n, _OWN, _OWN)), np.zeros((_OWN, n, k))
    shared_block = np.zeros((n, len(first)))
    for some_rows in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
        scores, truth = scored.scores[some_rows].T, scored.truth[some_rows].T
        p = to_probabilities(scores, scored.logits)
        readings = readers.T @ p
        products = readings[first] * readings[second]
        for start in range(0, n, _LABELS_AT_ONCE):
            tile = slice(start, start + _LABELS_AT_ONCE)
            y = truth[labels[tile]]
            weight = (y != UNKNOWN) * weights[some_rows]
            own = np.concatenate(
                [beta_features(scores[labels[tile]], scored.logits, clip), p[None, labels[tile]]]
            )
            z = np.einsum("ck,kcn->cn", coefficients[tile, :_OWN], own) + coefficients[tile, _OWN:] @ readings
            softplus, calibrated, variance = logistic_terms(z)
            value += float(np.vdot(weight, softplus - y * z))
            residual, variance = weight * (calibrated - y), weight * variance
            gradient[tile, :_OWN] += np.einsum("kcn,cn->ck", own, residual)
            gradient[tile, _OWN:] += residual @ readings.T
            weighted = own * variance
            own_block[tile] += weighted.transpose(1, 0, 2) @ own.transpose(1, 2, 0)
            mixed_block[:, tile] += weighted @ readings.T
            shared_block[tile] += variance @ products.T

    hessian = np.empty((n, _OWN + k, _OWN + k))
    hessian[:, :_OWN, :_OWN] = own_block
    hessian[:, :_OWN, _OWN:] = mixed_block.transpose(1, 0, 2)
    hessian[:, _OWN:, :_OWN] = mixed_block.transpose(1, 2, 0)
    hessian[:, _OWN + first, _OWN + second] = hessian[:, _OWN + second, _OWN + first] = shared_block
    return value, (gradient[:, None] @ expand)[:, 0], expand.transpose(0, 2, 1) @ hessian @ expand
