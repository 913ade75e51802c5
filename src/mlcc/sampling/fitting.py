"""A calibrator from a checked sample."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mlcc.calibration.curves.beta import BetaCurve
from mlcc.calibration.drift import sketches_of
from mlcc.calibration.file import goal_fields
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import check_request, smoothed_prevalence
from mlcc.calibration.thresholds.cuts import Cuts, Thresholds, f1_cut
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.calibration.thresholds.placing import threshold_range
from mlcc.data.population import Scores
from mlcc.data.questions import Questions
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.bins import Z_95
from mlcc.metrics.comparison import Difference
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.bounds import bin_for_rate, lowest_bin_for_precision
from mlcc.sampling.curves import change_in_log_loss, fit_curve, side_by_side
from mlcc.sampling.figures import SampleFigures
from mlcc.sampling.label_counts import Claims
from mlcc.sampling.sample import LabelSample
from mlcc.support import Kind


def fit_to_answers(scores: Scores, answers: Any, curve: str, goal: Goal) -> Calibration:
    return SampleFit(
        AnsweredSample.from_questions(scores, Questions.of_object(answers)), curve, goal
    ).calibration


class SampleFit:
    """The curve and the thresholds, and their figures over all the rows. It is a `Basis` for goals."""

    scores = None  # thresholds lie between the bins of the scores, and so clear of their ties

    def __init__(self, checked: AnsweredSample, curve: str, goal: Goal) -> None:
        self.checked, population, samples = checked, checked.population, checked.samples
        check_request(curve, Goal(), Kind.of_scores(sparse=population.sparse))
        counts = np.array([checked.posterior.expected(label).sum() for label in range(len(samples))])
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
        )
        p = uncut.probabilities(side_by_side([each.bins.score for each in samples], 0.5))
        self._p = [p[: len(each.bins.count), label] for label, each in enumerate(samples)]
        self._counts = [each.bins.count for each in samples]
        self._cut = uncut.with_goal(goal, self)

    @cached_property
    def figures(self) -> SampleFigures:
        """Of the calibrated scores and the thresholds."""
        cuts = zip(self._p, self.checked.samples, self._cut.thresholds.values, strict=True)
        return SampleFigures(
            self.checked,
            [
                Claims(p, each.bins.count * (np.nan if np.isnan(cut) else each.bins.score >= cut))
                for p, each, cut in cuts
            ],
        )

    @cached_property
    def calibration(self) -> Calibration:
        errors = [np.ptp(np.log1p(row["count_interval"])) / 2 / Z_95 for row in self.figures.rows]
        fitted = replace(self._cut, sketches=sketches_of(self.checked.population, errors))
        if not self.checked.population.sparse:
            return fitted
        # Answers cover every label that is listed, so the typical one stands in for an unseen label.
        curve, thresholds = fitted.curve, fitted.thresholds
        assert isinstance(curve, BetaCurve)
        if thresholds.cuts is not None:
            cuts = np.array([float(f"{cut:.6g}") for cut in thresholds.cuts])
            thresholds = Thresholds(cuts, on_calibrated=True, cuts=cuts, unseen=float(np.median(cuts)))
        curve = replace(curve, shared=curve.coefficients.mean(0))
        return replace(fitted, curve=curve, thresholds=thresholds, sparse=True)

    @cached_property
    def change(self) -> Difference | None:
        return change_in_log_loss(self.checked, self._cut.curve_name)

    def added_to(self, figures: dict[str, Any]) -> dict[str, Any]:
        """What `mlcc calibrate --json` prints, from the JSON of its figures."""
        calibration, change, rows = self.calibration, self.change, figures["per_label"]
        values = zip(
            calibration.thresholds.values.tolist(), calibration.calibrated_thresholds.tolist(), strict=True
        )
        own = {
            name: {
                "threshold": value,
                "calibrated_threshold": cut,
                "no_threshold": calibration.no_threshold.get(name),
            }
            for name, (value, cut) in zip(calibration.labels, values, strict=True)
        }
        return figures | as_json(
            {
                "curve": calibration.curve_name,
                "goal": goal_fields(calibration.goal),
                "threshold_scale": calibration.threshold_scale,
                "verdict": change and change.verdict,
                "changes": change and {"log_loss": vars(change)},
                "per_label": {name: own[name] | row for name, row in rows.items()},
            }
        )

    def micro_f1_cut(self) -> Cuts:
        return Cuts(f1_cut(np.concatenate(self._p), np.concatenate(self._counts)))

    def f1_cuts(self) -> Cuts:
        return Cuts(np.nan, dict(enumerate(map(f1_cut, self._p, self._counts))))

    def guaranteed(self, goal: Goal) -> Thresholds:
        values, reasons = np.full(len(self._p), np.nan), {}
        for label, sample in enumerate(self.checked.samples):
            try:
                values[label] = self._guaranteed_threshold(sample, goal)
            except NoThreshold as reason:
                reasons[label] = str(reason)
        return Thresholds(values, reasons=reasons)

    def _guaranteed_threshold(self, sample: LabelSample, goal: Goal) -> float:
        population, numbers = self.checked.population, sample.bins.number
        if goal.name == "precision":
            index = lowest_bin_for_precision(sample, goal.target, goal.confidence)
        elif population.sparse:
            raise NoThreshold(
                f"its {goal.name} depends on the pairs that are not listed, and none was checked"
            )
        else:
            index = bin_for_rate(sample, goal.name, goal.target, goal.confidence)
        edges = np.append(population.edges, threshold_range(population.logits)[1])
        return float(edges[numbers[index] if index < len(numbers) else numbers[-1] + 1])
