"""The guarantees of recall, specificity and recall per row. They read the scores alone, never a fitted curve.

Each guarantee needs independent draws. Where rows come in groups, the group is the draw.
"""

import math
from bisect import bisect_right
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.placing import between, place_threshold, threshold_range
from mlcc.data.array_types import Floats
from mlcc.data.score_set import LabelColumn, ScoreSet
from mlcc.data.selection import one_of_each

_ROUNDING = 1e-9  # in floats, 1/10 > 1 − 0.9


class NoThreshold(Exception):
    """The rows cannot support the guarantee. The message says why."""


def fewest_draws(target: float, confidence: float) -> int:
    """The smallest sample that shows a rate of `target` with that confidence, if it has no error."""
    return max(1, math.ceil(math.log(1 - confidence) / math.log(target) - _ROUNDING))


def recall_threshold(column: LabelColumn, target: float, confidence: float) -> float:
    """The highest threshold that keeps `target` of the label's positives, with that confidence."""
    whole = column if column.unlisted is None else with_lowest_entries(column, column.unlisted, truth=1)
    positives = _independent_scores(whole, 1)
    misses_allowed = _max_errors(column.scored, len(positives), "positive", target, confidence)
    lowest_yes = float(positives[misses_allowed])
    if lowest_yes < column.scores.min():
        raise _too_few_listed(int((column.truth == 1).sum()), int((whole.truth == 1).sum()), "its")
    threshold = place_threshold(lowest_yes, whole.scores, column.scored.logits, whole.groups)
    return max(threshold, threshold_range(column.scored.logits)[0])


def specificity_threshold(column: LabelColumn, target: float, confidence: float) -> float:
    """The lowest threshold that turns down `target` of the label's negatives, with that confidence."""
    negatives = _independent_scores(column, 0)[::-1]
    highest_no = negatives[_max_errors(column.scored, len(negatives), "negative", target, confidence)]
    if not len(higher := column.scores[column.scores > highest_no]):
        raise NoThreshold("too many of its negatives have the highest score, so it would never be predicted")
    return between(highest_no, float(higher.min()))


def with_lowest_entries(column: LabelColumn, rows: Rows, *, truth: int) -> LabelColumn:
    """Add an entry for each of these rows, with this true value and a score below all the others."""
    lowest = float(column.scores.min())
    below = lowest - 1e-3 * max(abs(lowest), 1e-3)
    return replace(
        column,
        scores=np.append(column.scores.astype(np.float64), np.full(len(rows), below)),
        truth=np.append(column.truth, np.full(len(rows), truth, np.int8)),
        rows=np.append(column.rows, rows),
    )


def _independent_scores(column: LabelColumn, value: int) -> Floats:
    """The rising scores of a label's positives or negatives, one from each group."""
    chosen = np.flatnonzero(column.truth == value)
    if (groups := column.groups) is not None:
        chosen = chosen[one_of_each(groups[chosen])]
    return np.sort(column.scores[chosen]).astype(np.float64)


def _too_few_listed(listed: int, positives: int, whose: str) -> NoThreshold:
    return NoThreshold(
        f"only {listed:,} of {whose} {positives:,} true labels are listed, too few to show that recall; list "
        "more labels for each row"
    )


def _max_errors(scored: ScoreSet, n: int, kind: str, target: float, confidence: float) -> int:
    """The most errors in `n` trials with which a binomial test still shows `target` at that confidence."""
    allowed = bisect_right(range(n), 1 - confidence, key=lambda wrong: bdtr(wrong, n, 1 - target)) - 1
    if allowed < 0:
        unit = f"{kind}s" if scored.groups is None else f"groups with a {kind}"
        raise NoThreshold(f"needs {fewest_draws(target, confidence):,} {unit}, and has {n:,}")
    return allowed


def row_recall_threshold(scored: ScoreSet, target: float) -> float:
    """Conformal risk control: one threshold at which a row is expected to keep `target` of its labels."""
    entries, true = scored.entries, scored.truth == 1
    listed_rows, _ = entries.locate(true)
    unlisted_rows, _ = scored.unlisted.locate(scored.unlisted.values > 0)
    rows = np.append(listed_rows, unlisted_rows)
    scores = np.append(entries.values[true], np.full(len(unlisted_rows), -np.inf))
    lowest_yes = _lowest_for_row_recall(rows, scores, len(scored), scored.groups, target)
    if lowest_yes == -np.inf:
        raise _too_few_listed(len(listed_rows), len(rows), "the")
    groups = None if scored.groups is None else entries.from_rows(scored.groups)
    return place_threshold(lowest_yes, entries.values, scored.logits, groups)


def _lowest_for_row_recall(
    rows: Rows, scores: Floats, n_rows: int, groups: Rows | None, target: float
) -> float:
    """From the row and the score of each true label, the lowest score that must get a yes."""
    per_row = np.bincount(rows, minlength=n_rows)
    weight, n = 1 / per_row[rows], np.count_nonzero(per_row)
    if groups is not None:
        per_group = np.bincount(groups[per_row > 0])
        weight, n = weight / per_group[groups[rows]], np.count_nonzero(per_group)
    # Conformal risk control needs (summed loss + 1) / (n + 1) ≤ 1 − target, and this solves for the loss.
    allowed = (1 - target) * (n + 1) - 1 + _ROUNDING
    if allowed < 0:
        unit = "rows" if groups is None else "groups"
        needed = math.ceil(target / (1 - target) - _ROUNDING)
        raise NoThreshold(f"needs {max(1, needed):,} {unit} with a true label, and has {n:,}")
    order = np.argsort(scores)
    lost_below = np.cumsum(weight[order]) - weight[order]
    return float(scores[order][np.count_nonzero(lost_below <= allowed) - 1])
