"""The part of an `Evaluation` that gives the arrays behind its plots, and its worst mistakes."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlcc.data.score_set import LabelColumn
from mlcc.errors import InputError, did_you_mean
from mlcc.metrics.bins import TAIL_EDGES, Reliability, bin_of, even_edges, tail_bin_of
from mlcc.metrics.clinical.curves import CalibrationCurve, DecisionCurve, calibration_curve, decision_curve
from mlcc.metrics.mistakes import Mistake, most_confident
from mlcc.support import Kind, Need, needs


class Diagrams:
    # `Evaluation` sets these.
    statistics: Any
    uncertainty: Any
    kind: Kind
    labels: list[str]
    bins: int

    @cached_property
    def reliability(self) -> Reliability:
        """The pooled bins of `ece`, for `mlcc.report.plot_reliability`.

        The bands of a bounded accumulator take its entries as independent.
        """
        if not self.kind.has(Need.WHOLE_ROWS):
            return self.statistics.pooled_bins.reliability(even_edges(self.bins))
        return self.uncertainty.reliability(even_edges(self.bins), lambda p: bin_of(p, self.bins))

    @cached_property
    @needs(Need.WHOLE_ROWS)
    def tail_reliability(self) -> Reliability:
        """Pooled bins that narrow towards 0 and 1, where most scores lie."""
        return self.uncertainty.reliability(TAIL_EDGES, tail_bin_of)

    @needs(Need.WHOLE_ROWS)
    def label_reliability(self, label: int | str, *, fewest: int = 0) -> Reliability:
        """The bins of one label's reliability diagram.

        Parameters
        ----------
        label : int or str
            The label's position or name.
        fewest : int, default=0
            A bin with fewer entries than this joins a neighbour.

        Returns
        -------
        Reliability
            The arrays `left`, `right`, `count`, `claimed`, `observed`, `low` and `high`, with a value for
            each bin that has entries. `mlcc.report.plot_reliability` draws them.

        Examples
        --------
        >>> import mlcc
        >>> result = mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], labels=["cat"], bins=2)
        >>> result.label_reliability("cat").count.tolist()
        [1, 3]
        """
        return self.statistics.label_reliability(self._column(label), fewest)

    @needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def calibration_curve(self, label: int | str) -> CalibrationCurve:
        """One label's smooth calibration curve, with a 95% band that allows for groups.

        Parameters
        ----------
        label : int or str
            The label's position or name.

        Returns
        -------
        CalibrationCurve
            The arrays `claimed`, `observed`, `low` and `high`, and the `negatives` and `positives` near each
            point. They are empty unless ten groups, or rows, have a positive, and ten a negative.
            `mlcc.report.plot_calibration_curve` draws them.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random(500)
        >>> curve = mlcc.evaluate(rng.random(500) < scores / 2, scores).calibration_curve(0)
        >>> bool(curve.high[-1] < curve.claimed[-1])
        True
        """
        return calibration_curve(self._column(label))

    @needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def decision_curve(self, label: int | str, thresholds: ArrayLike | None = None) -> DecisionCurve:
        """One label's net benefit at each threshold t: (TP − FP · t / (1 − t)) / N.

        Parameters
        ----------
        label : int or str
            The label's position or name.
        thresholds : array-like, optional
            Probabilities from 0 to below 1. By default 99 even steps that reach past most positives.

        Returns
        -------
        DecisionCurve
            The arrays `thresholds`, `net_benefit`, and `treat_all` for a yes to every row.
            `mlcc.report.plot_decision_curve` draws them.

        Examples
        --------
        >>> import mlcc
        >>> result = mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], labels=["cat"])
        >>> result.decision_curve("cat", [0.5]).net_benefit.tolist()
        [0.25]
        """
        if thresholds is not None:
            thresholds = np.ravel(thresholds)
            if thresholds.dtype.kind not in "fiu" or not ((thresholds >= 0) & (thresholds < 1)).all():
                raise InputError("The thresholds must be probabilities from 0 to below 1, as in [0.05, 0.1].")
        return decision_curve(self._column(label), thresholds)

    @needs(Need.WHOLE_ROWS)
    def mistakes(self, *, truth: int, most: int = 10) -> list[Mistake]:
        """The entries that the model got wrong most confidently.

        Parameters
        ----------
        truth : {0, 1}
            0 for false alarms, 1 for misses.
        most : int, default=10
            The most entries to return.

        Returns
        -------
        list of Mistake
            The worst first. Each has `row` (its id, or its position from 0), `label` and `probability`.

        Examples
        --------
        >>> import mlcc
        >>> mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], labels=["cat"]).mistakes(truth=0)
        [Mistake(row='1', label='cat', probability=0.8)]
        """
        return [
            Mistake(self.statistics.scored.row_id(row), self.labels[label], p)
            for row, label, p in most_confident(self.statistics.scored, truth, most)
        ]

    def _column(self, label: int | str) -> LabelColumn:
        if isinstance(label, str) and label not in self.labels:
            raise InputError(f"There is no label {label!r}.{did_you_mean(label, self.labels)}")
        position = self.labels.index(label) if isinstance(label, str) else range(len(self.labels))[label]
        return next(self.statistics.scored.columns(np.array([position])))
