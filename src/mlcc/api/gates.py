"""Conditions such as `ece>0.01`, which turn an evaluation or a comparison into a gate."""

import operator
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from mlcc.errors import InputError, check_choice
from mlcc.metrics.catalogue import METRICS, metrics_for
from mlcc.metrics.comparison import Comparison
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.names import named
from mlcc.support import Kind

if TYPE_CHECKING:
    from mlcc.sampling.result import Estimation

_FLAGGED = "flagged"
_OF_A_COMPARISON = ("worse_labels", "better_labels")
_OF_AN_ESTIMATE = ("precision", "recall", *metrics_for(Kind.ANSWERS))
_TESTS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_CONDITION = re.compile(r"\s*(\w+)\s*([<>]=?)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Gate:
    metric: str
    test: str
    limit: float

    @classmethod
    def parse(
        cls, condition: str, *, sparse: bool = False, comparing: bool = False, estimating: bool = False
    ) -> Self:
        match = _CONDITION.fullmatch(condition.lower())
        if not match:
            raise InputError(
                f"Cannot read --fail-if {condition!r}. Write a metric, one of > >= < <=, and a number, in "
                "quotes so that the shell leaves it whole: --fail-if 'ece>0.01'."
            )
        metric, test, limit = match[1], match[2], float(match[3])
        counts = [_FLAGGED, *_OF_A_COMPARISON * comparing, *["drifted"] * estimating]
        metrics = _OF_AN_ESTIMATE if estimating else metrics_for(Kind.of_scores(sparse=sparse))
        check_choice("metric", metric, [*metrics, *counts])
        highest = np.inf if metric in counts else METRICS[metric].highest if metric in METRICS else 1
        if not 0 <= limit <= highest:
            raise InputError(
                f"--fail-if {condition!r} does not depend on the scores, since {metric} cannot be {limit:g}. "
                "Metrics are plain fractions: write 80% as 0.8."
            )
        return cls(metric, test, limit)

    def failure(self, evaluation: Evaluation) -> str | None:
        """What to tell the user, where the condition holds."""
        value = getattr(evaluation, self.metric)
        if self.metric == _FLAGGED:
            value = len(value) + len(getattr(evaluation, "flagged_bands", ()))
        if np.isnan(value):
            raise InputError(
                f"--fail-if cannot test {self.metric}, which is undefined on these rows: no label has the "
                "positives and negatives that it needs."
            )
        return self._failure(value)

    def failures(self, comparison: Comparison) -> list[str]:
        """For each model after the baseline for which the condition holds."""
        found = []
        for name in comparison.differences:
            if self.metric in _OF_A_COMPARISON:
                labels = getattr(comparison, self.metric)[name]
                failure = self._failure(len(labels))
                failure = f"{failure[:-1]}: {named(labels)}." if failure and labels else failure
            else:
                failure = self.failure(comparison.models[name])
            if failure:
                found.append(failure.replace("Failed", f"Failed for {name}", 1))
        return found

    def of_estimate(self, estimation: "Estimation") -> str | None:
        """`precision` and `recall` are tested for each label that has them."""
        if self.metric == "drifted" and (
            estimation.calibration is None or estimation.untested == estimation.labels
        ):
            raise InputError(
                "--fail-if cannot test drifted, which needs a calibrator that keeps a sketch of its scores."
            )
        if self.metric in ("precision", "recall"):
            rates = {
                name: row[self.metric]
                for name, row in estimation.per_label.items()
                if row[self.metric] is not None
            }
            if not rates:
                raise InputError(f"--fail-if cannot test {self.metric}, which no label has here.")
            names = [name for name, rate in rates.items() if _TESTS[self.test](rate, self.limit)]
            return (
                f"Failed: {self.metric} is {self.test} {self.limit:g} for {named(names)}." if names else None
            )
        if self.metric != "drifted" and estimation.figures is None:
            raise InputError(f"--fail-if cannot test {self.metric} without answers.")
        value = getattr(estimation, self.metric)
        if not isinstance(value, list) and np.isnan(value):
            raise InputError(f"--fail-if cannot test {self.metric}, which these answers leave undefined.")
        return self._failure(len(value) if isinstance(value, list) else value)

    def _failure(self, value: float) -> str | None:
        holds = _TESTS[self.test](value, self.limit)
        return (
            f"Failed: {self.metric} is {value:.6g}, which is {self.test} {self.limit:g}." if holds else None
        )
