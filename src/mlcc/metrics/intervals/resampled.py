"""The losses, the decisions' figures and the rankings, computed again under the bootstrap's weights."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from mlcc.console import progress
from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN, LabelColumn
from mlcc.metrics import ranking
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.decisions import Counts, outcomes
from mlcc.metrics.functions import RatioOverRows
from mlcc.metrics.intervals.bootstrap import RESAMPLES, Bootstrap
from mlcc.metrics.intervals.errors import Errors
from mlcc.metrics.intervals.shares import Shares
from mlcc.metrics.statistics.dense import DenseStatistics
from mlcc.metrics.statistics.rows import RowStatistics

_VALUES_AT_ONCE = 1 << 19
_PROGRESS_FROM = 10_000_000  # entries


def losses(statistics: RowStatistics, bootstrap: Bootstrap) -> dict[str, Errors]:
    per_row = statistics.row_losses * statistics.scored.row_weights()
    count, log_loss, brier = bootstrap.resample(
        np.transpose([bootstrap.sum_by_unit(sums) for sums in per_row])
    )
    return {
        "log_loss": Errors.from_resamples(METRICS["log_loss"].of(statistics), ratio(log_loss, count)),
        "brier": Errors.from_resamples(METRICS["brier"].of(statistics), ratio(brier, count)),
    }


def ratios_over_rows(
    names: Sequence[str], statistics: RowStatistics, bootstrap: Bootstrap
) -> dict[str, Errors]:
    """The errors of metrics that are a `RatioOverRows`. They are far faster to resample together."""
    terms = (cast(RatioOverRows, METRICS[name].function).weighted_terms(statistics) for name in names)
    per_unit = np.array([list(map(bootstrap.sum_by_unit, each)) for each in terms])
    numerators, denominators = per_unit.swapaxes(0, 1)
    estimates = ratio(numerators.sum(1), denominators.sum(1))
    resampled = ratio(bootstrap.resample(numerators.T), bootstrap.resample(denominators.T))
    as_shares = Shares(estimates, resampled, denominators.T).separate_errors()
    errors = {}
    for at, name in enumerate(names):
        is_share = METRICS[name].highest == 1
        errors[name] = as_shares[at] if is_share else Errors.from_resamples(estimates[at], resampled[at])
    return errors


def micro_averages(statistics: RowStatistics, bootstrap: Bootstrap) -> dict[str, Errors]:
    weights = statistics.scored.row_weights()
    per_unit = np.array([bootstrap.sum_by_unit(counts * weights) for counts in statistics.row_counts])
    micro = _decision_shares(per_unit[:, :, None], bootstrap, pooled=True)
    return {f"micro_{name}": shares.errors for name, shares in micro.items()}


def macro_averages(statistics: DenseStatistics, bootstrap: Bootstrap) -> dict[str, Errors]:
    scored = statistics.scored
    per_unit = np.zeros((3, len(bootstrap), scored.n_labels), np.float32)
    weights = scored.row_weights().astype(np.float32)
    for rows, block, masks in outcomes(scored, statistics.decisions):
        for sums, mask in zip(per_unit, masks, strict=True):
            row, label = block.locate(mask)
            np.add.at(sums.ravel(), bootstrap.unit[rows][row] * scored.n_labels + label, weights[rows][row])
    macro = _decision_shares(per_unit, bootstrap, pooled=False)
    errors = {f"macro_{name}": shares.errors for name, shares in macro.items()}
    return errors | {"cf1": _harmonic_mean(macro["precision"], macro["recall"])}


def _decision_shares(per_unit: NDArray, bootstrap: Bootstrap, *, pooled: bool) -> dict[str, Shares]:
    true_positives, predicted, positives = per_unit
    counts = Counts(*per_unit.sum(1, dtype=np.float64)), Counts(*map(bootstrap.resample, per_unit))
    shares = {}
    for name, denominator in (
        ("precision", predicted),
        ("recall", positives),
        ("f1", predicted + positives - true_positives),
    ):
        estimates, resampled = (getattr(each, name) for each in counts)
        if pooled:  # these figures are 0 where there is no positive
            estimates, resampled = np.nan_to_num(estimates), np.nan_to_num(resampled)
        shares[name] = Shares(estimates, resampled, denominator)
    return shares


def _harmonic_mean(precision: Shares, recall: Shares) -> Errors:
    def mean(first: Floats | float, second: Floats | float) -> Floats:
        first, second = np.maximum(first, 0), np.maximum(second, 0)
        return ratio(2 * first * second, first + second, 0)

    estimate = float(mean(precision.mean, recall.mean))
    below = estimate - mean(*(shares.mean - shares.unseen[0] for shares in (precision, recall)))
    above = mean(*(shares.mean + shares.unseen[1] for shares in (precision, recall))) - estimate
    resampled = mean(precision.resampled_mean, recall.resampled_mean)
    return Errors.from_resamples(estimate, resampled, (below, above))


def rankings(statistics: DenseStatistics, bootstrap: Bootstrap) -> dict[str, Errors]:
    scored, sums, weights = statistics.scored, statistics.sums, statistics.scored.row_weights()
    per_label = np.full((3, scored.n_labels, RESAMPLES), np.nan)
    positives = np.zeros((len(bootstrap), scored.n_labels), np.float32)
    with progress("Resampling", scored.n_labels, quiet=scored.truth.size < _PROGRESS_FROM) as advance:
        for label, column in enumerate(scored.columns()):
            if sums.positives[label]:
                true = column.truth == 1
                positives[:, label] = np.bincount(bootstrap.unit[true], weights[true], len(bootstrap))
                per_label[:, label] = _label_rankings(column, weights, bootstrap)
            advance(1)
    # A positive that the model misses altogether ranks as by chance.
    auroc = Shares(sums.auroc, per_label[2], positives, least=0.5).errors
    return {
        "map": Shares(sums.ap, per_label[0], positives).errors,
        "map_voc": Shares(sums.ap_voc, per_label[1], positives).errors,
        "auroc": auroc,
        "auroc_macro": auroc,
    }


def _label_rankings(column: LabelColumn, weights: Floats, bootstrap: Bootstrap) -> Floats:
    """One label's AP, VOC AP and AUROC in every resample, as 3 × resamples.

    Only an entry's position among the positives matters. So the entries are counted by step (see `ranking`)
    and by unit, and one sparse product with the bootstrap's weights gives the counts of all resamples.
    """
    from scipy.sparse import coo_array

    y, scores = column.truth, -column.scores  # negated, so that the highest come first
    steps = np.unique(scores[y == 1])
    n_steps = len(steps)
    ranked = np.flatnonzero((scores <= steps[-1]) & (y != UNKNOWN))
    ranked = ranked[scores[ranked].argsort()]  # the search and the product are both quicker in order
    step = np.searchsorted(steps, scores[ranked])
    # 0 for a positive, 1 for a negative above its step, and 2 for one that ties with it.
    role = (y[ranked] == 0) * (1 + (steps[step] == scores[ranked]))
    n_roles = max(2, int(role.max()) + 1)
    by_step_and_unit = coo_array(
        (weights[ranked].astype(np.float32), (role * n_steps + step, bootstrap.unit[ranked])),
        shape=(n_roles * n_steps, len(bootstrap)),
    )
    negatives = bootstrap.sum_by_unit(weights * (y == 0)).astype(np.float32) @ bootstrap.weights

    figures = np.empty((3, RESAMPLES))
    width = max(8, _VALUES_AT_ONCE // (n_roles * n_steps))
    for start in range(0, RESAMPLES, width):
        some = slice(start, start + width)
        resampled = by_step_and_unit @ np.ascontiguousarray(bootstrap.weights[:, some])
        positives, between, *ties = resampled.reshape(n_roles, n_steps, -1)
        tied = ties[0] if ties else None
        false_positives = ranking.running(np.add, between if tied is None else between + tied)
        figures[:2, some] = ranking.average_precisions(positives, false_positives)
        figures[2, some] = ranking.auroc(positives, false_positives, tied, negatives[some])
    return figures
