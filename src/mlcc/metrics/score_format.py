"""Detect scores that look like a probability for each label but are something else, such as a softmax."""

import numpy as np

from mlcc.data.checks import look_like_probabilities
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels

PROBABILITIES_AS_LOGITS = "probabilities as logits"
SIGMOID_TWICE = "sigmoid twice"
DECISIONS = "decisions"
SOFTMAX = "softmax"

_SIGMOID_OF_ONE = 0.732  # rounded up
_ROUNDING = 0.01  # the most by which writing two decimals changes a score
_MAX_ROUNDING_OF_SUM = 0.15  # and the most that is allowed for in the sum of a row
_MIN_SHARE_SUMMING_TO_ONE = 0.98
_MIN_SPREAD = 0.1
# Even single-label data has a few rows with no label or several, through mistakes in the true labels.
_MIN_MULTI_LABEL_SHARE, _MIN_MULTI_LABEL_ROWS = 0.05, 5


def detect_score_format(scored: ScoredLabels) -> str | None:
    if scored.logits and look_like_probabilities(scored.scores):
        return PROBABILITIES_AS_LOGITS
    if not scored.logits and _are_decisions(scored):
        return DECISIONS
    if not scored.logits and _had_sigmoid_twice(scored):
        return SIGMOID_TWICE
    return SOFTMAX if _sum_to_one(scored) and not _is_single_label(scored) else None


def _are_decisions(scored: ScoredLabels) -> bool:
    """Whether every score is 0 or 1. Scores that are all 0 are reported as lacking skill instead."""
    blocks = (block.values for *_, block in scored.entries.blocks())
    return all(((block == 0) | (block == 1)).all() for block in blocks) and bool(scored.scores.any())


def _had_sigmoid_twice(scored: ScoredLabels) -> bool:
    """A second sigmoid maps probabilities to 0.5–0.73. Real scores in that range would mostly be true."""
    lowest, highest = scored.scores.min(), scored.scores.max()
    if not (0.5 <= lowest < 0.5 + _ROUNDING and lowest + _MIN_SPREAD < highest <= _SIGMOID_OF_ONE):
        return False
    return bool(np.count_nonzero(scored.truth == 1) < np.count_nonzero(scored.truth == 0))


def _sum_to_one(scored: ScoredLabels) -> bool:
    """Logits are tested as the output of a log-softmax. Rows that are all alike may sum to 1 by chance."""
    exceptions_left = (1 - _MIN_SHARE_SUMMING_TO_ONE) * len(scored)
    tolerance = min(_ROUNDING * (1 + np.sqrt(scored.n_labels)), _MAX_ROUNDING_OF_SUM)
    for *_, block in scored.entries.blocks():
        p = np.exp(np.minimum(block.values, 1)) if scored.logits else block.values
        exceptions_left -= np.count_nonzero(np.abs(p.sum(1) - 1) > tolerance)
        if exceptions_left < 0:
            return False
    return scored.n_labels > 1 and bool(np.ptp(scored.scores, axis=0).max() > _MIN_SPREAD)


def _is_single_label(scored: ScoredLabels) -> bool:
    true, unknown = (np.count_nonzero(scored.truth == value, axis=1) for value in (1, UNKNOWN))
    others = np.count_nonzero((true > 1) | (true + unknown == 0))
    return bool(others < max(_MIN_MULTI_LABEL_ROWS, _MIN_MULTI_LABEL_SHARE * len(scored)))
