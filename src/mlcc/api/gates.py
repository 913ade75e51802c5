"""Conditions such as `ece>0.01` or `recall[cat]<0.9`, which turn a result into a gate.

The grammar is the same for every command: [calibrated.]FIGURE[[LABEL]] OPERATOR NUMBER.
"""

import math
import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from mlcc.errors import InputError, did_you_mean
from mlcc.metrics.catalogue import METRICS, metrics_for
from mlcc.report.names import named
from mlcc.support import Kind, require

_ANY_LABEL = "*"
_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_CONDITION = re.compile(
    r"\s*(?P<calibrated>calibrated\.)?(?P<figure>\w+)\s*(?:\[(?P<label>.+)\])?"
    r"\s*(?P<operator>[<>]=?)\s*(?P<limit>-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*",
    re.IGNORECASE | re.DOTALL,
)

# These figures count labels. For a single label they are 1 or 0.
_CHANGED_LABELS = ("worse_labels", "better_labels")
_COUNTS = ("flagged", "missed_goals", "drifted", *_CHANGED_LABELS)

_RATES = ("precision", "recall", "f1")
_DENSE_ONLY_FIGURES = ("ap", "auroc", "ece", "ece_ml", "log_loss", "brier", "sensitivity", "specificity")
_LABEL_FIGURES = {
    Kind.DENSE: (*_RATES, *_DENSE_ONLY_FIGURES, "slope", "intercept", "observed_over_expected", "positives"),
    Kind.TOP_K: (*_RATES, "positives"),
    Kind.ANSWERS: ("precision", "recall", "ap", "auroc", "count"),
}
# The ranges of the figures that do not lie between 0 and 1. The catalogue has those of its metrics.
_RANGES = {
    **dict.fromkeys(("slope", "intercept"), (-math.inf, math.inf)),
    **dict.fromkeys((*_COUNTS, "observed_over_expected", "positives", "count"), (0, math.inf)),
    **{name: (0, metric.highest) for name, metric in METRICS.items()},
}


@dataclass(frozen=True)
class Gate:
    condition: str  # as it was written
    figure: str
    label: str | None  # None for a figure over all labels
    operator: str
    limit: float
    calibrated: bool  # whether it tests a comparison once its models are calibrated

    @classmethod
    def parse(cls, condition: str, kind: Kind, *, comparing: bool) -> Self:
        if not (match := _CONDITION.fullmatch(condition)):
            raise InputError(
                f"Cannot read --fail-if {condition!r}. Write a figure, one of > >= < <=, and a number, in "
                "quotes so that the shell leaves it whole, as in 'ece>0.01' or 'recall[cat]<0.9'."
            )
        figure, label, limit = match["figure"].lower(), match["label"], float(match["limit"])
        overall, per_label_figures = _figures_offered(kind, comparing)
        if label is None and figure not in overall:
            label = _ANY_LABEL
        gate = cls(condition, figure, label, match["operator"], limit, bool(match["calibrated"]))
        if figure not in (overall if label is None else per_label_figures):
            raise gate._unknown_figure(kind, overall, per_label_figures)
        if gate.calibrated and not comparing:
            raise gate._refusal("'calibrated.' belongs to mlcc compare of scores with true labels")
        lowest, highest = _RANGES.get(figure, (0, 1))
        if not lowest <= limit <= highest:
            raise gate._refusal(
                f"{figure} cannot be {limit:g}. Metrics are plain fractions: write 80% as 0.8"
            )
        return gate

    def failures(self, result: Any) -> list[str]:
        """What to tell the user, where the condition holds. A comparison tests each model but the first."""
        if not hasattr(result, "baseline"):
            return [f"Failed: {finding}." for finding in self._findings(result)]
        comparison = result.calibrated if self.calibrated else result
        when = ", once calibrated" if self.calibrated else ""
        return [
            f"Failed for {name}{when}: {finding}."
            for name, model in list(comparison.models.items())[1:]
            for finding in (
                self._count_findings(getattr(comparison, self.figure)[name], model.labels)
                if self.figure in _CHANGED_LABELS
                else self._findings(model)
            )
        ]

    def _findings(self, result: Any) -> list[str]:
        if self.figure in _COUNTS:
            return self._count_findings(self._counted_labels(result), result.labels)
        if self.label is None:
            value = getattr(result, self.figure, math.nan)
            if _is_undefined(value):
                raise self._undefined()
            return [self._sentence(self.figure, value)] if self._is_met(value) else []
        labels = result.labels if self.label == _ANY_LABEL else [self._named_label(result.labels)]
        values = {label: result.per_label[label].get(self.figure) for label in labels}
        values = {label: value for label, value in values.items() if not _is_undefined(value)}
        if not values:
            raise self._undefined()
        failed = sorted(
            (label for label, value in values.items() if self._is_met(value)),
            key=lambda label: -abs(values[label] - self.limit),
        )
        if not failed:
            return []
        finding = self._sentence(f"{self.figure} of {named(failed[:1])}", values[failed[0]])
        return [finding + (f". So is that of {named(failed[1:])}" if failed[1:] else "")]

    def _counted_labels(self, result: Any) -> list[str]:
        """The labels that a counting figure counts."""
        if self.figure == "drifted":
            untested = result.labels if result.calibration is None else result.untested
            if untested == result.labels or self.label in untested:
                raise self._refusal("drift needs a calibrator that keeps a sketch of the label's scores")
            return result.drifted
        if self.figure == "missed_goals":
            if not result.goal_checks:
                raise self._refusal(
                    "it needs a --calibrator that promises a precision, recall or specificity"
                )
            if self.label not in (None, _ANY_LABEL):
                label = self._named_label(result.labels)
                if label in result.unpromised_goals or all(
                    each.label != label for each in result.goal_checks
                ):
                    raise self._refusal(
                        f"the calibrator has no promise for {label!r} that all these rows can test. Test a "
                        f"measured rate instead, as in 'recall[{label}]<0.9'"
                    )
            return [check.label for check in result.missed_goals]
        if getattr(result, "basis", "") == "calibrator":
            raise self._refusal("only answers can show that a label is at fault")
        bands = getattr(result, "flagged_bands", ())
        return [*result.flagged, *(f"the band of frequency from {band['fewest']:,}" for band in bands)]

    def _count_findings(self, counted: list[str], labels: list[str]) -> list[str]:
        if self.label not in (None, _ANY_LABEL):
            wanted = self._named_label(labels)
            counted = [label for label in counted if label == wanted]
        if not self._is_met(len(counted)):
            return []
        which = f": {named(list(dict.fromkeys(counted)))}" if counted else ""
        return [self._sentence(self.figure, len(counted)) + which]

    def _named_label(self, labels: list[str]) -> str:
        assert self.label is not None
        if self.label not in labels:
            raise InputError(
                f"--fail-if {self.condition!r}: there is no label {self.label!r}."
                f"{did_you_mean(self.label, labels)}"
            )
        return self.label

    def _is_met(self, value: float) -> bool:
        return _OPERATORS[self.operator](value, self.limit)

    def _sentence(self, subject: str, value: float) -> str:
        return f"{subject} is {value:.6g}, which is {self.operator} {self.limit:g}"

    def _unknown_figure(self, kind: Kind, overall: list[str], per_label_figures: list[str]) -> InputError:
        if self.figure in overall:
            advice = "A label has 'ap'" if self.figure == "map" else "Leave out the brackets"
            return self._refusal(f"{self.figure} is a figure of all labels together. {advice}")
        if self.figure in METRICS:
            require(kind, self.figure, *METRICS[self.figure].needs)
        advice = did_you_mean(self.figure, [*overall, *per_label_figures]) or " Use a name that --json shows."
        return InputError(f"--fail-if {self.condition!r}: there is no figure {self.figure!r} here.{advice}")

    def _undefined(self) -> InputError:
        return self._refusal(
            f"{self.figure} is undefined here, for lack of true labels, of positives and negatives, or of a "
            "threshold"
        )

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"Cannot test --fail-if {self.condition!r}: {reason}.")


def parse_gates(conditions: Iterable[str] | None, kind: Kind, *, comparing: bool = False) -> list[Gate]:
    """Parse the conditions. Call it before the work, so that a mistake in one costs no time."""
    return [Gate.parse(condition, kind, comparing=comparing) for condition in conditions or ()]


def gate_failures(gates: Iterable[Gate], result: Any) -> list[str]:
    """A sentence for each condition that holds. One that cannot be tested raises, so it never passes."""
    return [failure for gate in gates for failure in gate.failures(result)]


def _figures_offered(kind: Kind, comparing: bool) -> tuple[list[str], list[str]]:
    """Return the names of the figures over all labels, and of those of a single label."""
    if comparing:
        counts = ["flagged", *_CHANGED_LABELS]
    else:
        counts = ["flagged", "drifted" if kind is Kind.ANSWERS else "missed_goals"]
    return [*metrics_for(kind), *counts], [*_LABEL_FIGURES[kind], *counts]


def _is_undefined(value: float | None) -> bool:
    return value is None or math.isnan(value)
