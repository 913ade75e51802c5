"""Numbers that pass for a probability of each label, and are something else."""

import numpy as np

from mlcc.data.checks import look_like_probabilities
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels

PROBABILITIES_AS_LOGITS = "probabilities as logits"
SIGMOID_TWICE = "sigmoid twice"
DECISIONS = "decisions"
SOFTMAX = "softmax"

_SIGMOID_OF_ONE = 0.732  # rounded up
_ROUNDING, _MOST_ROUNDING = 0.01, 0.15  # what two digits do to one score, and to a whole row's sum
_ROWS_THAT_SUM_TO_ONE = 0.98
_LEAST_SPREAD = 0.1
# Single-label data has a few rows that are not, by slips in the true labels.
_ROWS_NOT_SINGLE, _FEWEST_NOT_SINGLE = 0.05, 5


def detect_score_format(scored: ScoredLabels) -> str | None:
    if scored.logits and look_like_probabilities(scored.scores):
        return PROBABILITIES_AS_LOGITS
    if not scored.logits and _are_decisions(scored):
        return DECISIONS
    if not scored.logits and _are_squashed(scored):
        return SIGMOID_TWICE
    return SOFTMAX if _sum_to_one(scored) and not _is_single_label(scored) else None


def _are_decisions(scored: ScoredLabels) -> bool:
    """Scores that are all 0 decide nothing: they lack skill."""
    blocks = (block.values for *_, block in scored.entries.blocks())
    return all(((block == 0) | (block == 1)).all() for block in blocks) and bool(scored.scores.any())


def _are_squashed(scored: ScoredLabels) -> bool:
    """A sigmoid maps probabilities to 0.5–0.73. Honest scores there would be true more often than not."""
    lowest, highest = scored.scores.min(), scored.scores.max()
    if not (0.5 <= lowest < 0.5 + _ROUNDING and lowest + _LEAST_SPREAD < highest <= _SIGMOID_OF_ONE):
        return False
    return bool(np.count_nonzero(scored.truth == 1) < np.count_nonzero(scored.truth == 0))


def _sum_to_one(scored: ScoredLabels) -> bool:
    """Logits are tested as the output of a log-softmax. Rows that are all alike may sum to 1 by chance."""
    spare = (1 - _ROWS_THAT_SUM_TO_ONE) * len(scored)
    tolerance = min(_ROUNDING * (1 + np.sqrt(scored.n_labels)), _MOST_ROUNDING)
    for *_, block in scored.entries.blocks():
        p = np.exp(np.minimum(block.values, 1)) if scored.logits else block.values
        spare -= np.count_nonzero(np.abs(p.sum(1) - 1) > tolerance)
        if spare < 0:
            return False
    return scored.n_labels > 1 and bool(np.ptp(scored.scores, axis=0).max() > _LEAST_SPREAD)


def _is_single_label(scored: ScoredLabels) -> bool:
    true, unknown = (np.count_nonzero(scored.truth == value, axis=1) for value in (1, UNKNOWN))
    others = np.count_nonzero((true > 1) | (true + unknown == 0))
    return bool(others < max(_FEWEST_NOT_SINGLE, _ROWS_NOT_SINGLE * len(scored)))
