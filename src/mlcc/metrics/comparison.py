"""Several models on the same rows, with paired intervals for their differences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlcc.errors import check_choice
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.evaluation import FORMAT_VERSION, Evaluation
from mlcc.metrics.intervals.bootstrap import Bootstrap
from mlcc.metrics.intervals.uncertainty import OVER_ENTRIES, Uncertainty
from mlcc.metrics.label_changes import LabelChanges, label_changes

BETTER, WORSE, WITHIN_NOISE = "better", "worse", "within noise"


@dataclass(frozen=True)
class Difference:
    """One model's metric minus another's.

    Attributes
    ----------
    value : float
        The difference.
    low, high : float
        The ends of its paired 95% interval.
    verdict : {"better", "worse", "within noise"}
        "within noise" where the interval includes zero.
    """

    value: float
    low: float
    high: float
    verdict: str


class Pair:
    """Two models under one paired bootstrap. It depends on these two alone, so no third can change it."""

    def __init__(self, first: Evaluation, second: Evaluation) -> None:
        self._first = first
        bootstrap = Bootstrap.draw([first.statistics, second.statistics])
        self._both = [Uncertainty(model.statistics, bootstrap) for model in (first, second)]
        same_entries = first.statistics.has_same_entries(second.statistics)
        self.metrics = [name for name in self._both[0].metrics if same_entries or name not in OVER_ENTRIES]

    def difference(self, metric: str, *, of: Evaluation) -> Difference:
        """The metric `of` one of the two, minus the other's."""
        one, other = self._both if of is self._first else self._both[::-1]
        value, low, high = one.difference(other, metric)
        return judged(value, low, high, lower_is_better=METRICS[metric].better == "lower")


def judged(value: float, low: float, high: float, *, lower_is_better: bool = True) -> Difference:
    """Call a difference better or worse where its interval excludes zero, and otherwise within noise."""
    verdict = WITHIN_NOISE
    if low > 0 or high < 0:
        verdict = BETTER if (value < 0) == lower_is_better else WORSE
    return Difference(value, low, high, verdict)


class Comparison:
    """Evaluations of one kind, of the same rows and true labels, by model. The first is the baseline."""

    def __init__(self, models: Mapping[str, Evaluation]) -> None:
        self.models = dict(models)
        self.baseline = next(iter(models))
        self.labels = models[self.baseline].labels
        self.rows = models[self.baseline].rows
        self._pairs: dict[frozenset[str], Pair] = {}

    def between(self, model: str, other: str) -> dict[str, Difference]:
        """The differences between any two of the models.

        Parameters
        ----------
        model, other : str
            The names of two models.

        Returns
        -------
        dict of str to Difference
            By metric, `model` minus `other`.

        Examples
        --------
        >>> import mlcc
        >>> comparison = mlcc.compare([1, 0], {"old": [0.5, 0.5], "new": [0.75, 0.25]})
        >>> comparison.between("old", "new")["brier"].value
        0.1875
        """
        pair = self._pair(model, other)
        return {metric: pair.difference(metric, of=self.models[model]) for metric in pair.metrics}

    def some_differences(self, model: str, other: str, metrics: Iterable[str]) -> dict[str, Difference]:
        """As `between`, for those of `metrics` that the two can be compared in. It resamples no others."""
        pair = self._pair(model, other)
        return {
            name: pair.difference(name, of=self.models[model]) for name in metrics if name in pair.metrics
        }

    def _pair(self, model: str, other: str) -> Pair:
        for name in (model, other):
            check_choice("model", name, self.models)
        both = frozenset((model, other))
        if both not in self._pairs:
            self._pairs[both] = Pair(self.models[model], self.models[other])
        return self._pairs[both]

    @property
    def later_models(self) -> list[str]:
        """The names of the models after the baseline."""
        return list(self.models)[1:]

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """By model and then by metric, the `Difference` of each later model from the baseline."""
        return {name: self.between(name, self.baseline) for name in self.later_models}

    @cached_property
    def per_label(self) -> dict[str, dict[str, Difference]]:
        """By model and then by label, each later model's log loss minus the baseline's, the worst first.

        A model's intervals hold for all its labels at once. For top-k scores the measure is the label's part
        of `row_brier`.
        """
        by_model = {}
        for name, changes in self.label_changes.items():
            is_worse, is_better = changes.low > 0, changes.high < 0
            order = np.lexsort((-changes.value, np.select([is_worse, is_better], [0, 2], default=1)))
            figures = np.array([changes.value, changes.low, changes.high]).T.tolist()
            by_model[name] = {changes.labels[label]: judged(*figures[label]) for label in order.tolist()}
        return by_model

    @property
    def worse_labels(self) -> dict[str, list[str]]:
        """By model, the labels that it scores worse than the baseline beyond noise, the worst first."""
        return {name: _with_verdict(labels, WORSE) for name, labels in self.per_label.items()}

    @property
    def better_labels(self) -> dict[str, list[str]]:
        """By model, the labels that it scores better than the baseline beyond noise, the best first."""
        return {name: _with_verdict(labels, BETTER)[::-1] for name, labels in self.per_label.items()}

    @cached_property
    def label_changes(self) -> dict[str, LabelChanges]:
        """The arrays behind `per_label`, with each label's loss in the baseline."""
        baseline = self.models[self.baseline].statistics
        return {name: label_changes(self.models[name].statistics, baseline) for name in self.later_models}

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc compare --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        return as_json(
            {
                "format_version": FORMAT_VERSION,
                "rows": self.rows,
                "labels": self.labels,
                "baseline": self.baseline,
                "models": {name: model.to_dict() for name, model in self.models.items()},
                "differences": _as_dicts(self.differences),
                **self._by_label(),
            }
        )

    def summary(self, metrics: Sequence[str]) -> dict[str, Any]:
        """`to_dict` with only these metrics, and without each model's own labels."""
        models = {
            name: {metric: getattr(model, metric) for metric in metrics}
            for name, model in self.models.items()
        }
        differences = {
            name: self.some_differences(name, self.baseline, metrics) for name in self.later_models
        }
        return as_json({"models": models, "differences": _as_dicts(differences), **self._by_label()})

    def _by_label(self) -> dict[str, Any]:
        return {
            "worse_labels": self.worse_labels,
            "better_labels": self.better_labels,
            "per_label": _as_dicts(self.per_label),
        }


def _with_verdict(labels: dict[str, Difference], verdict: str) -> list[str]:
    return [name for name, difference in labels.items() if difference.verdict == verdict]


def _as_dicts(by_model: dict[str, dict[str, Difference]]) -> dict[str, Any]:
    return {name: {key: vars(found) for key, found in each.items()} for name, each in by_model.items()}
