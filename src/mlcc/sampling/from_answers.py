"""What the answers about a sample show of all the scored rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.drift import GroupSizes
from mlcc.calibration.fitted import Calibration
from mlcc.console import progress
from mlcc.data.array_types import Floats, Indices, Mask
from mlcc.metrics.arithmetic import log_losses, ratio
from mlcc.metrics.bins import Bins, Reliability, bin_of, even_edges
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.decisions import Counts
from mlcc.metrics.verdicts import NO_FAULT, POSSIBLE_FAULT, RISK, TOO_FEW
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.bounds import share_bounds
from mlcc.sampling.claims import Claims
from mlcc.sampling.positives import (
    ALL_NO,
    ALL_YES,
    READINGS,
    Positives,
    by_reading,
    interval,
    positives_by_label,
)
from mlcc.sampling.sample import LabelSample
from mlcc.sampling.statistics import DrawnSums, PopulationStatistics, Row, decision_counts
from mlcc.sampling.verdicts import verdict_from_answers

_QUICK_LABELS = 100


class SampledStatistics(PopulationStatistics):
    """Each figure is computed from the positives in every bin, for the estimate and for each draw.

    A figure is left undefined where it would rest on scores that nobody checked. `claims` are those of each
    label, where the population has none among its extras.
    """

    basis = "answers"

    def __init__(
        self,
        checked: AnsweredSample,
        calibration: Calibration | None = None,
        *,
        claims: Sequence[Claims] | None = None,
        bins: int = 15,
        groups: GroupSizes | None = None,
    ) -> None:
        super().__init__(checked.population, calibration, groups)
        self.checked, self.bins = checked, bins
        self.claims = claims or [Claims.of_label(self.population, label) for label in range(len(self.labels))]
        self.results, self.reliabilities = [], list[Reliability]()
        self._rankings: list[tuple[Floats, Floats]] = []
        self._counts: list[Sequence[Floats]] = []
        # These become arrays over the draws with the first label that is added.
        self._binned, self._losses, self._high = np.zeros(()), np.zeros(()), np.zeros(())
        self._answers_by_bin = np.zeros(bins)
        self._n_judged = sum(bool(len(sample.y)) for sample in checked.samples)

        says_yes = [each.yes > 0.5 if each.has_threshold else each.p >= 0.5 for each in self.claims]
        positives = positives_by_label(checked.posterior, says_yes, run_keys=self._run_keys)
        with progress("Estimating", len(self.labels), quiet=len(self.labels) < _QUICK_LABELS) as advance:
            for of_label in zip(checked.samples, self.claims, positives, strict=True):
                self._add(*of_label)
                advance(1)

    @cached_property
    def drawn(self) -> DrawnSums:
        """The sums for the estimate and for each draw, over the labels whose scores the sample covers."""
        aps, aurocs = np.array(self._rankings).transpose(1, 0, 2)
        counts = np.array(self._counts or np.full((1, 3, aps.shape[1]), np.nan)).transpose(1, 0, 2)
        return DrawnSums(aps, aurocs, Counts(*counts), Bins(*self._binned), self._losses)

    def interval(self, metric: str) -> tuple[float, float]:
        return interval(np.asarray(METRICS[metric].function(self.drawn)), METRICS[metric].highest)

    @property
    def high_scores(self) -> Row:
        """What the scores of 0.5 and above claim and deliver, over all labels."""
        claimed, observed = ratio(self._high[1:], self._high[0])
        return {"claimed": float(claimed[0])} | _with_interval("observed", observed)

    @cached_property
    def slices(self) -> dict[str, "SampledStatistics"]:
        """Each rests on its own answers alone, since a slice may differ from the others in any way."""
        return {name: SampledStatistics(part, bins=self.bins) for name, part in self.checked.slices.items()}

    @cached_property
    def reliability(self) -> Reliability:
        bins = self.drawn.pooled_bins
        return _reliability(bins, self._answers_by_bin, bins.count[0] > 0)

    @cached_property
    def worst_first(self) -> Indices:
        """The flagged labels first, each kind by its gap."""
        kinds = [{POSSIBLE_FAULT: 1, TOO_FEW: 2, NO_FAULT: 3}.get(row["verdict"], 0) for row in self.results]
        gaps = np.nan_to_num([abs(row["claimed"] - row["observed"]) for row in self.results])
        return np.lexsort(np.array([-gaps, kinds]))

    def _run_keys(self, label: int) -> list[NDArray]:
        """Values for each bin that must be constant within a run, since the figures depend on them.

        A score of exactly 0 or 1 is kept apart because its log loss can be huge.
        """
        p, _, referred = self.claims[label]
        return [bin_of(p, self.bins), referred > 0.5, p == 0, p == 1]

    def _add(self, sample: LabelSample, claims: Claims, positives: Positives) -> None:
        entries, total = sample.bins.count, positives.total()
        is_covered = sample.covers(entries, total[0])
        row = decision_counts(entries, claims) | self._count(sample, total)
        row["count_is_floor"] = not is_covered
        row |= self._add_decisions(sample, claims, positives, is_covered)
        row |= self._add_high_scores(sample, claims.p, positives)
        ap, auroc = positives.rankings() if is_covered else np.full((2, len(total)), np.nan)
        self._rankings.append((ap, auroc))
        row |= _with_interval("ap", ap) | _with_interval("auroc", auroc)
        row |= verdict_from_answers(sample, claims.p, positives.expected, row, self._n_judged)
        self.results.append(row)
        self._add_bins(sample, claims.p, positives, is_covered)

    def _add_decisions(
        self, sample: LabelSample, claims: Claims, positives: Positives, is_covered: bool
    ) -> Row:
        """Add precision and recall. Thresholds that differ by slice get them only within the slices."""
        has_rates = claims.has_threshold and not (self.calibration and self.calibration.slicing)
        true_yes, true_referred = positives.total(np.array([claims.yes, claims.referred]))
        total, yes = positives.total(), positives.count * claims.yes
        if has_rates and is_covered:  # as in any evaluation, the metrics leave out entries with no decision
            self._counts.append(np.broadcast_arrays(true_yes, yes.sum(), total - true_referred))
        # Multiplying by False makes a denominator 0, which leaves the figure undefined.
        precision = _share_true(sample, true_yes, yes * has_rates)
        recall = ratio(true_yes + true_referred, total * (has_rates and is_covered))
        return _with_interval("precision", precision) | _with_interval("recall", recall)

    def _add_high_scores(self, sample: LabelSample, p: Floats, positives: Positives) -> Row:
        is_high = p >= 0.5
        is_high &= sample.covers(positives.count * is_high, positives.count[is_high].sum())
        entries, true = positives.count * is_high, positives.total(is_high)
        self._high = self._high + np.broadcast_arrays(entries.sum(), entries @ p, true)
        claimed = float(ratio(entries @ p, entries.sum()))
        return {"claimed": claimed} | _with_interval("observed", _share_true(sample, true, entries))

    def _add_bins(self, sample: LabelSample, p: Floats, positives: Positives, is_covered: bool) -> None:
        in_bin = bin_of(p, self.bins) == np.arange(self.bins)[:, None]
        sums, answers = _binned_sums(p, in_bin, positives), in_bin @ sample.per_bin(sample.sure)
        is_mostly_sampled = in_bin @ (positives.count * (sample.inclusion > 0)) > in_bin @ positives.count / 2
        self.reliabilities.append(_reliability(Bins(*sums), answers, is_mostly_sampled))
        self._answers_by_bin += answers * is_covered
        self._binned = self._binned + sums * is_covered
        self._losses = self._losses + _summed_losses(p, positives) * is_covered

    def _count(self, sample: LabelSample, total: Floats) -> Row:
        """The label's number of positives. It and its interval are clipped to limits that assume no curve."""
        entries, everywhere = sample.bins.count.sum(), np.ones(len(sample.bins.count), bool)
        limits = np.round(np.array(share_bounds(sample, everywhere, RISK)) * entries)
        limits = limits.clip(sample.known_positives().sum(), entries - np.count_nonzero(sample.y == 0))
        count = float(total[0].clip(*limits))
        if_unsure = [count, count]
        if not sample.sure.all():
            if_no, if_yes = (np.median(by_reading(total)[READINGS.index(each)]) for each in (ALL_NO, ALL_YES))
            if_unsure = [min(count, float(if_no)), max(count, float(if_yes))]
        return {
            "answers": len(sample.y),
            "unsure": int(np.count_nonzero(~sample.sure)),
            "count": count,
            "positives": count,
            "count_interval": np.clip(interval(total, entries), *limits).tolist(),
            "count_limits": limits.tolist(),
            "count_if_unsure": if_unsure,
            "unchecked": [gap._asdict() for gap in sample.gaps(self.population.edges)],
        }


def _with_interval(name: str, values: Floats) -> Row:
    """The first value is the estimate, and the others are draws."""
    return {name: float(values[0].clip(0, 1)), f"{name}_interval": list(interval(values))}


def _share_true(sample: LabelSample, true: Floats, entries: Floats) -> Floats:
    """The share of `entries`, given by bin, that are true. NaN unless the sample covers them.

    The estimate is a share of the sampled entries, and each draw a share of them all.
    """
    totals = np.append(entries[sample.inclusion > 0].sum(), np.full(len(true) - 1, entries.sum()))
    return ratio(true, totals * sample.covers(entries, entries.sum()))


def _binned_sums(p: Floats, in_bin: Mask, positives: Positives) -> Floats:
    """The fields of `Bins`, each as draws × bins of probability."""
    count, claimed, variance = (in_bin @ (positives.count * each) for each in (1, p, p * (1 - p)))
    return np.array(np.broadcast_arrays(count, claimed, positives.total(in_bin).T, variance))


def _summed_losses(p: Floats, positives: Positives) -> Floats:
    """The log loss and the squared error, as 2 × draws."""
    if_true, if_false = (
        np.array([log_losses(p, logits=False, positive=y), (y - p) ** 2]) for y in (True, False)
    )
    return (if_false @ positives.count)[:, None] + positives.total(if_true - if_false)


def _reliability(bins: Bins, answers: Floats, shown: Mask) -> Reliability:
    """A reliability diagram from sums of shape draws × bins. Its counts are the numbers of answers."""
    edges, kept = even_edges(len(shown)), bins[:, shown]
    observed = (kept.positives / kept.count).clip(0, 1)
    low, high = np.reshape([interval(each) for each in observed.T], (-1, 2)).T
    claimed = kept.claimed[0] / kept.count[0]
    return Reliability(
        edges[:-1][shown], edges[1:][shown], answers[shown].astype(np.intp), claimed, observed[0], low, high
    )
