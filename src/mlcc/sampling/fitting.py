"""A calibrator from a checked sample."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.drift import DriftSketch, sketches_of
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import check_request, smoothed_prevalence
from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.cuts import Cuts, Thresholds, f1_cut
from mlcc.calibration.thresholds.estimates import Tally
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.calibration.thresholds.placing import between, threshold_range
from mlcc.data.array_types import Floats
from mlcc.data.population import Population, Scores
from mlcc.data.questions import Questions
from mlcc.errors import InputError, listed
from mlcc.metrics.bins import Z_95
from mlcc.metrics.comparison import Difference
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.bounds import BIN_FOR_GUARANTEE
from mlcc.sampling.claims import Claims
from mlcc.sampling.curves import change_in_log_loss, fit_curve, padded_columns
from mlcc.sampling.from_answers import SampledStatistics
from mlcc.sampling.sample import LabelSample
from mlcc.support import Need


def fit_to_answers(
    scores: Scores, answers: Any, curve: str, goal: Goal, *, by_slice: bool = False
) -> Calibration:
    checked = AnsweredSample.from_questions(scores, Questions.of_object(answers))
    return SampleFit(checked, curve, goal, by_slice=by_slice).calibration


class SampleFit:
    """A curve and thresholds fitted to the answers, with their figures over all the scored rows.

    `by_slice` gives each of the sample's slices its own thresholds. With `likely_only`, a threshold for a
    precision is raised past the lowest scores if every answer there was a no, even where the target would
    allow them.
    """

    def __init__(
        self,
        checked: AnsweredSample,
        curve: str,
        goal: Goal,
        *,
        by_slice: bool = False,
        likely_only: bool = False,
    ) -> None:
        self.checked = checked
        population, samples = checked.population, checked.samples
        checked.check_has_answers()
        check_request(curve, Goal(), population.kind)
        goal.labels_by_part(population.labels)  # this refuses a goal for an unknown label
        counts = np.array([checked.posterior.expected(label).sum() for label in range(len(samples))])
        # These labels have so many unchecked scores that their count is only a lower bound.
        self.partly_checked = [
            at for at, each in enumerate(samples) if not each.covers(each.bins.count, counts[at])
        ]
        if self.partly_checked and curve != DEFAULT_CURVE:
            names = listed([population.labels[label] for label in self.partly_checked], 3)
            raise InputError(
                f"Nobody checked some scores of {names}, and the curve {curve!r} would guess there. Leave "
                "out --curve: the default keeps those scores close to their raw probability."
            )
        for label in self.partly_checked:
            bins, unchecked = samples[label].bins, samples[label].inclusion == 0
            counts[label] += bins.count[unchecked] @ population.probability(bins.score[unchecked])
        uncut = Calibration(
            labels=population.labels,
            named=population.named,
            logits=population.logits,
            rows=population.rows,
            grouped=False,
            prevalence=smoothed_prevalence(population.rows - counts, counts),
            curve_name=curve,
            curve=fit_curve(checked, curve),
            goal=goal,
            thresholds=Thresholds(np.full(len(samples), np.nan)),
            sparse=population.sparse,
            slicing=population.slicing if by_slice else None,
            from_answers=True,
        )
        self._fitted = uncut.with_goal(goal, CheckedRows(checked, uncut, likely_only))

    @cached_property
    def calibration(self) -> Calibration:
        return replace(self._fitted, sketches=self._sketches())

    @cached_property
    def statistics(self) -> SampledStatistics:
        """The statistics of the calibrated scores and decisions, with each slice that has thresholds."""
        slices = {
            name: SampledStatistics(part, claims=_claims(part, self._fitted.for_slice(name)))
            for name, part in self.checked.slices.items()
            if name in self._fitted.by_slice
        }
        claims = _claims(self.checked, self._fitted.for_slice(""))
        if slices:
            claims = [
                _over_slices(each, label, self.checked, slices.values()) for label, each in enumerate(claims)
            ]
        statistics = SampledStatistics(self.checked, self._fitted, claims=claims)
        statistics.slices = slices
        statistics.drifts = dict.fromkeys(statistics.labels)  # the fitted rows themselves cannot have drifted
        return statistics

    @cached_property
    def change(self) -> Difference | None:
        return change_in_log_loss(self.checked, self._fitted.curve_name)

    def _sketches(self) -> dict[str, DriftSketch]:
        population, results = self.checked.population, self.statistics.results
        errors = [np.ptp(np.log1p(row["count_interval"])) / 2 / Z_95 for row in results]
        sketches = sketches_of(population, errors, always=self.partly_checked)
        for label in self.partly_checked:
            name, row = population.labels[label], results[label]
            sketches[name] = sketches[name]._replace(
                unchecked=sum(gap["entries"] for gap in row["unchecked"]) / row["entries"],
                precision=None if np.isnan(row["precision"]) else round(row["precision"], 4),
            )
        return sketches


@dataclass(frozen=True, eq=False)
class CheckedRows:
    """A `Basis` for goals: all the scored rows, or those of a slice, as far as the answers show them."""

    checked: AnsweredSample
    uncut: Calibration
    likely_only: bool
    scores = None  # thresholds lie between the bins of the scores, and so clear of their ties

    def micro_f1_cut(self) -> Cuts:
        return Cuts(f1_cut(np.concatenate(self._p), np.concatenate(self._counts)))

    def f1_cuts(self) -> Cuts:
        return Cuts(self.micro_f1_cut().common, dict(enumerate(map(f1_cut, self._p, self._counts))))

    def guaranteed(self, goal: Goal, labels: Rows | None = None) -> Thresholds:
        found = guaranteed(self.checked, goal, labels)
        if not (self.likely_only and goal.name == "precision"):
            return found
        return replace(found, values=np.array(list(map(above_last_noes, found.values, self.checked.samples))))

    def tallies(self, labels: Rows) -> Iterator[Tally]:
        """Where nothing was checked, the calibrated probabilities stand in for answers."""
        for label in labels.tolist():
            sample, count = self.checked.samples[label], self._counts[label]
            positives = np.where(
                sample.inclusion > 0, self.checked.posterior.expected(label), count * self._p[label]
            )
            yield Tally(label, sample.bins.score, positives, count - positives)

    def slices(self) -> Iterator[tuple[str, "CheckedRows"]]:
        return ((name, replace(self, checked=part)) for name, part in self.checked.slices.items())

    @cached_property
    def _p(self) -> list[Floats]:
        return _of_each_label(self.uncut.probabilities(bin_scores(self.checked)), self.checked)

    @property
    def _counts(self) -> list[Floats]:
        return [sample.bins.count for sample in self.checked.samples]


def guaranteed(checked: AnsweredSample, goal: Goal, labels: Rows | None = None) -> Thresholds:
    """The guaranteed thresholds, which rest on the weighted answers alone and on no curve."""
    values, reasons = np.full(len(checked.samples), np.nan), {}
    for label in range(len(values)) if labels is None else labels.tolist():
        try:
            values[label] = _best_of_all_tests(checked.samples[label], checked.population, goal)
        except NoThreshold as reason:
            reasons[label] = str(reason)
    return Thresholds(values, reasons=reasons)


def _best_of_all_tests(sample: LabelSample, population: Population, goal: Goal) -> float:
    """Each test has its own share of the risk, so what any one of them shows holds."""
    found, reasons = [], []
    for each in (sample, *sample.tested_before):
        try:
            found.append(_guaranteed_threshold(each, population, goal))
        except NoThreshold as reason:
            reasons.append(reason)
    if not found:
        raise reasons[0]
    return min(found) if goal.rule.limits_false_alarms else max(found)


def _guaranteed_threshold(sample: LabelSample, population: Population, goal: Goal) -> float:
    if goal.name != "precision" and not population.kind.has(Need.EVERY_SCORE):
        raise NoThreshold(f"its {goal.name} depends on the pairs that are not listed, and none was checked")
    index = BIN_FOR_GUARANTEE[goal.name](sample, goal.target, goal.confidence)
    edges, numbers = np.append(population.edges, threshold_range(population.logits)[1]), sample.bins.number
    return float(edges[numbers[index] if index < len(numbers) else numbers[-1] + 1])


def _claims(checked: AnsweredSample, calibration: Calibration) -> list[Claims]:
    scores = bin_scores(checked)
    p = calibration.probabilities(scores)
    columns = (_of_each_label(values, checked) for values in (p, calibration.decisions(scores, p)))
    return list(map(Claims.of_decisions, *columns))


def _over_slices(
    claims: Claims, label: int, whole: AnsweredSample, slices: Iterable[SampledStatistics]
) -> Claims:
    """Replace the decisions in one label's claims by those that each slice's own thresholds give."""
    bins, entries = whole.samples[label].bins, np.zeros((2, len(claims.p)))
    for part in slices:
        own_bins, own = part.population.bins(label), part.claims[label]
        positions = bins.number.searchsorted(own_bins.number)
        entries[:, positions] += np.array([own.yes, own.referred]) * own_bins.count
    return Claims(claims.p, *entries / bins.count)


def bin_scores(checked: AnsweredSample) -> Floats:
    """A column for each label, with the mean score of each of its bins."""
    return padded_columns([sample.bins.score for sample in checked.samples], 0.5)


def _of_each_label(values: NDArray, checked: AnsweredSample) -> list[Floats]:
    """The inverse of `bin_scores`."""
    return [values[: len(sample.bins.count), label] for label, sample in enumerate(checked.samples)]


def above_last_noes(threshold: float, sample: LabelSample) -> float:
    """Raise the threshold above the lowest answers that reach it, as long as those are all a no.

    That keeps the guarantee, which already assumes that precision does not fall as the threshold rises.
    """
    reached = sample.scores >= threshold
    lowest_yes = sample.scores[reached & (sample.y != 0)].min(initial=np.inf)
    noes = sample.scores[reached & (sample.scores < lowest_yes)]
    return (
        between(float(noes.max()), float(lowest_yes)) if len(noes) and np.isfinite(lowest_yes) else threshold
    )
