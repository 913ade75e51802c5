"""What is known of rows with no true labels: from answers about some entries, or from a calibrator."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from mlcc.calibration.applying import as_fitted, for_listed_labels
from mlcc.calibration.drift import drifts
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.score_checks import check_scores_suit, warn_unless_scores_suit
from mlcc.data.entries import entries_of
from mlcc.data.population import Extras, Floats, Population, Scores
from mlcc.data.table import Table
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.catalogue import metrics_for
from mlcc.metrics.decisions import decide
from mlcc.metrics.evaluation import FORMAT_VERSION
from mlcc.metrics.verdicts import OVERCONFIDENT, UNDERCONFIDENT
from mlcc.sampling.figures import SampleFigures
from mlcc.sampling.label_counts import Row, calibrated_extras, from_calibrator
from mlcc.support import Kind


def through_calibrator(
    calibration: Calibration, scores: Scores, *, check: bool = False
) -> tuple[Scores, Extras]:
    """The scores as the calibrator takes them, and what it makes of each. Their range is checked here.

    `check` refuses scores that do not suit it. With answers, whose figures show it, they get a warning.
    """
    is_first = iter([True])

    def chunks() -> Iterator[Table]:
        rows = 0
        for chunk in scores.chunks():
            yield as_fitted(calibration, chunk, rows)
            rows += len(chunk)

    def extras(chunk: Table) -> list[np.ndarray]:
        if next(is_first, False):
            (check_scores_suit if check else warn_unless_scores_suit)(calibration, chunk)
        own = for_listed_labels(calibration, chunk)
        p = own.probabilities(chunk.values)
        return calibrated_extras(p, own.decisions(chunk.values, p))

    # Top-k scores are held in memory, so they are prepared once.
    prepared = list(chunks()) if calibration.sparse else None
    return Scores(lambda: prepared or chunks(), calibration.logits), extras


def cut_at(thresholds: Callable[[list[str]], Floats], logits: bool) -> Extras:
    """Each score's probability and its decision. `thresholds` gives those of some labels, NaN for none."""

    def extras(chunk: Table) -> list[np.ndarray]:
        entries = entries_of(chunk.values)
        return [
            expit(entries.values) if logits else entries.values,
            decide(entries, thresholds(chunk.labels)),
        ]

    return extras


class Estimation:
    """`figures` are those of answers. Without them, the population must have a calibrator's extras."""

    def __init__(
        self, population: Population, figures: SampleFigures | None, calibration: Calibration | None
    ) -> None:
        self.population, self.figures, self.calibration = population, figures, calibration
        self.labels, self.rows = population.labels, population.rows

    @property
    def basis(self) -> str:
        """What the figures rest on: "answers", or "calibrator", which takes the rows to be like its own."""
        return "calibrator" if self.figures is None else "answers"

    @property
    def has_thresholds(self) -> bool:
        """Whether precision and recall rest on thresholds or a calibrator, and not on the cut at 0.5."""
        return self.calibration is not None or self.population.has_extras

    @cached_property
    def per_label(self) -> dict[str, Row]:
        """By name, each label's figures. None stands for one that is undefined.

        The keys are `entries`, `count`, `count_interval`, `predicted`, `precision`, `recall` and `drift`.
        Answers add `answers`, `unsure`, `count_is_floor`, `count_limits`, `count_if_unsure`, `unchecked`,
        `verdict`, `claimed`, `observed`, `ap` and `auroc`, and an interval for each rate.
        """
        if self.figures is not None:
            rows = self.figures.per_label
        else:
            assert self.calibration is not None
            rows = dict(
                zip(self.labels, as_json(from_calibrator(self.population, self.calibration)), strict=True)
            )
        found = {name: drift and drift._asdict() for name, drift in self._drifts.items()}
        return {name: row | {"drift": found.get(name)} for name, row in rows.items()}

    @property
    def drifted(self) -> list[str]:
        """The labels whose scores differ from those that the calibrator was fitted on, the furthest first."""
        moved = {name: abs(drift.now - drift.before) for name, drift in self._drifts.items() if drift}
        return sorted(moved, key=moved.__getitem__, reverse=True)

    @property
    def untested(self) -> list[str]:
        """The labels that cannot be tested for drift, as the calibrator keeps no sketch of their scores."""
        return [name for name in self.labels if name not in self._drifts] if self.calibration else []

    @property
    def flagged(self) -> list[str]:
        """The labels that the answers show to be overconfident or underconfident, the worst first."""
        return [
            name
            for name, row in self.per_label.items()
            if row.get("verdict") in (OVERCONFIDENT, UNDERCONFIDENT)
        ]

    @property
    def metrics(self) -> dict[str, float]:
        """With answers, the estimates of `map`, `auroc`, `ece`, `log_loss`, `brier` and the rates' means."""
        return (
            {}
            if self.figures is None
            else {name: self.figures.metrics[name] for name in metrics_for(Kind.ANSWERS)}
        )

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Their 95% intervals, as (low, high)."""
        return {
            name: tuple(self.figures.metrics[f"{name}_interval"]) for name in self.metrics if self.figures
        }

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc estimate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        checked = None if self.figures is None else self.figures.checked
        sample = (
            {
                "answers": checked.answers,
                "unanswered": checked.unanswered,
                "approximate_weights": checked.guessed,
            }
            if checked
            else {}
        )
        names = ("rows", "labels", "basis", "intervals", "flagged", "drifted", "untested", "per_label")
        return as_json(
            {"format_version": FORMAT_VERSION}
            | sample
            | self.metrics
            | {name: getattr(self, name) for name in names}
        )

    @cached_property
    def _drifts(self) -> dict[str, Any]:
        return drifts((self.calibration and self.calibration.sketches) or {}, self.population)
