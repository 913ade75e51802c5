"""What a calibrator does on rows that it did not see."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mlcc.console import progress
from mlcc.data.outputs import check_output
from mlcc.data.scored import FOLDS, ScoredLabels
from mlcc.metrics import Difference, Evaluation
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Pair
from mlcc.metrics.decisions import row_recall
from mlcc.metrics.evaluation import plain
from mlcc.posthoc.curves import held_out_curves
from mlcc.posthoc.file import goal_fields
from mlcc.posthoc.fitting import Calibration, with_thresholds
from mlcc.posthoc.scales import Floats, Rows, blocks, to_logits
from mlcc.posthoc.thresholds import Goal
from mlcc.posthoc.weights import repeated_rows

if TYPE_CHECKING:
    from mlcc.posthoc.calibrator import Calibrator

FORMAT_VERSION = 1
MIXED = "mixed"
_RATES = ("precision", "recall", "f1")


def held_out_fits(scored: ScoredLabels, name: str, goal: Goal) -> Iterator[tuple[Rows, Calibration]]:
    """Each fold's rows, and a fit to the other rows. It takes two independent rows or more."""
    folds = scored.folds()
    with progress("Cross-fitting", min(FOLDS, scored.n_independent)) as advance:
        for fold, curve in enumerate(held_out_curves(name, scored, folds)):
            rows = np.flatnonzero(folds == fold)
            yield rows, with_thresholds(scored.hiding(rows), name, curve, goal)
            advance(1)


def _cross_fitted(scored: ScoredLabels, calibration: Calibration) -> tuple[ScoredLabels, Floats, NDArray]:
    """The calibrated scores, the decisions, and which labels had no threshold in some fold."""
    # The calibrated scores keep the scale and the precision of the given ones, which saves memory.
    calibrated, decisions = np.empty_like(scored.scores), np.empty(scored.scores.shape, np.float16)
    lacking = np.zeros(scored.n_labels, bool)
    below_one = 1 - np.finfo(calibrated.dtype).epsneg
    for held, fit in held_out_fits(scored, calibration.curve_name, calibration.goal):
        lacking |= np.isnan(fit.thresholds.values)
        fit = fit.completed_by(calibration)
        for block in blocks(len(held), scored.n_labels):
            rows = held[block]
            scores = scored.scores[rows]
            p = fit.probabilities(scores)
            calibrated[rows] = to_logits(p, logits=False) if scored.logits else np.minimum(p, below_one)
            decisions[rows] = fit.decisions(scores)
    decisions[:, np.isnan(calibration.thresholds.values)] = np.nan
    return replace(scored, scores=calibrated), decisions, lacking


def _evaluation(scored: ScoredLabels, decisions: Floats | None = None) -> Evaluation:
    """Weighted rows are repeated. A row's copies form a group, so that they do not narrow the intervals."""
    if scored.weights is None:
        return Evaluation(scored, decisions=decisions)
    rows = repeated_rows(scored)
    copies = replace(
        scored.take(rows), groups=rows if scored.groups is None else scored.groups[rows], weights=None
    )
    return Evaluation(copies, decisions=None if decisions is None else decisions[rows])


class Assessment:
    """A model's scores before and after a calibrator, as `Calibrator.assess` returns it.

    Everything after the calibrator is cross-fitted: the rows are dealt into five folds, and each fold is
    scored by a fit to the others. Printing it gives the text of `mlcc calibrate`.

    Attributes
    ----------
    calibrator : Calibrator
        Fitted on all the rows. This is the one to keep.
    before : Evaluation
        The scores as they were given, cut at a probability of 0.5. It has every metric as an attribute, and
        `intervals`, `per_label` and `flagged`, as the result of `evaluate` does.
    after : Evaluation
        The calibrated scores, cut at the calibrator's thresholds. Its `map` can differ a little from that
        of `before` even where the curve keeps each label's ranking, since five folds have five curves.
    cross_fitted : bool
        False where there is only one row or group, so that none can be held out. Then `after` is `before`.
    weighted : bool
        Whether the rows had a `sample_weight`. `before` and `after` then hold each row as often as it says.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3
    >>> assessment = mlcc.Calibrator().assess(scores, y, labels=["cat", "dog"])
    >>> assessment.helps, assessment.changes["ece"].verdict
    (True, 'better')
    >>> len(assessment.before.flagged), len(assessment.after.flagged)
    (2, 0)
    """

    calibrator: "Calibrator"  # set by `Calibrator.assess`; the command does without scikit-learn
    before: Any  # of top-k scores, these two are of another class
    after: Any
    _calibrated: Any
    _SCORE_METRICS: ClassVar[tuple[str, ...]] = (
        "log_loss",
        "brier",
        "ece",
        "ece_floor",
        "classwise_ece",
        "map",
    )
    _DECISION_METRICS: ClassVar[tuple[str, ...]] = tuple(
        f"{mean}_{rate}" for mean in ("micro", "macro") for rate in _RATES
    )

    def __init__(self, calibration: Calibration, scored: ScoredLabels) -> None:
        self.calibration = calibration
        self.weighted = scored.weights is not None
        self.cross_fitted = scored.n_independent > 1
        self.before = self.after = _evaluation(scored)
        self._calibrated, self._lacking = scored, np.zeros(scored.n_labels, bool)
        if self.cross_fitted:
            self._calibrated, decisions, self._lacking = _cross_fitted(scored, calibration)
            self.after = _evaluation(self._calibrated, decisions)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """The cross-fitted probabilities, of shape (n_rows, n_labels)."""
        return self._calibrated.probability(self._calibrated.scores)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that are compared.

        mAP is not among them where the curve keeps it, nor F1 where the goal gives it up for something else.
        """
        keeps_ranking = self.calibration.keeps_ranking
        goal = self.calibration.goal.name
        f1 = ("macro_f1", "micro_f1") if goal in ("even", "f1") else ("micro_f1",) * (goal == "micro_f1")
        return [*(name for name in self._SCORE_METRICS if not (name == "map" and keeps_ranking)), *f1]

    @cached_property
    def changes(self) -> dict[str, Difference]:
        """After minus before, with a paired 95% interval, for those of `metrics` that have one."""
        if not self.cross_fitted:
            return {}
        pair = Pair(self.before, self.after)
        return {name: pair.difference(name, of=self.after) for name in self.metrics if name in pair.metrics}

    @property
    def worse(self) -> list[str]:
        """The metrics that get worse by more than noise, and "flagged" if more labels are flagged."""
        more_flagged = len(self.after.flagged) > len(self.before.flagged)
        names = [name for name, change in self.changes.items() if change.verdict == WORSE]
        return [*names, "flagged"] if more_flagged else names

    @property
    def verdict(self) -> str | None:
        """Over all `metrics`: "better", "mixed", "worse" or "within noise". None with nothing held out."""
        if not self.cross_fitted:
            return None
        if self.changes["log_loss"].verdict == BETTER:
            return MIXED if self.worse else BETTER
        if not self.worse:
            return WITHIN_NOISE
        some_better = any(change.verdict == BETTER for change in self.changes.values())
        return MIXED if some_better and "log_loss" not in self.worse else WORSE

    @property
    def helps(self) -> bool | None:
        """Whether log loss falls by more than noise and nothing is `worse`. None with nothing held out."""
        return self.verdict == BETTER if self.cross_fitted else None

    @property
    def flattered(self) -> list[str]:
        """The labels whose decisions are not wholly cross-fitted.

        Without some fold the rows were too few for their guarantee, so it took the threshold of all rows.
        """
        calibration = self.calibration
        labels = np.flatnonzero(self._lacking & ~np.isnan(calibration.thresholds.values))
        return [calibration.labels[label] for label in labels]

    @property
    def row_recall(self) -> float:
        """The mean share of a row's true labels that the thresholds find."""
        decisions = self.after.decisions
        return np.nan if decisions is None else row_recall(self.after.scored, decisions)

    @cached_property
    def per_label(self) -> dict[str, dict[str, Any]]:
        """By label: `positives`, `threshold`, `calibrated_threshold`, `no_threshold` (the reason), and rates.

        Those are `precision`, `recall`, `f1` and `specificity`, as measured at the threshold.
        """
        return self._per_label(self._calibrated.counts()[1], (*_RATES, "specificity"))

    def _per_label(self, positives: NDArray, rates: tuple[str, ...]) -> dict[str, dict[str, Any]]:
        calibration = self.calibration
        measured: dict[str, Any] = self.after.per_label
        on_calibrated = calibration.calibrated_thresholds
        return {
            name: {
                "positives": int(positives[label]),
                "threshold": plain(float(calibration.thresholds.values[label])),
                "calibrated_threshold": plain(float(on_calibrated[label])),
                "no_threshold": calibration.thresholds.reasons.get(label),
                **{rate: measured[name][rate] if self.cross_fitted else None for rate in rates},
            }
            for label, name in enumerate(calibration.labels)
        }

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc calibrate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        from mlcc.report.goals import describe_goal

        calibration = self.calibration
        measured = self._measured() if self.cross_fitted else dict.fromkeys(("before", "after", "changes"))
        return plain(
            {
                "format_version": FORMAT_VERSION,
                "rows": calibration.rows,
                "labels": calibration.labels,
                "curve": calibration.curve_name,
                "goal": goal_fields(calibration.goal) | describe_goal(calibration)._asdict(),
                "threshold_scale": calibration.threshold_scale,
                "always_yes": calibration.always_yes(self.before.scored.scores),
                "helps": self.helps,
                "verdict": self.verdict,
                "worse": self.worse,
                "flattered": self.flattered,
                **measured,
                "per_label": self.per_label,
            }
        )

    def to_html(
        self,
        path: str | Path,
        *,
        title: str = "Calibration",
        images: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the report, one file that needs no network.

        Parameters
        ----------
        path : str or Path
            The file to write. It may replace an earlier report that nobody has edited.
        title : str, default="Calibration"
            The page's title.
        images : str or Path, optional
            The folder of the images that the rows' ids name. Mistakes are then shown as thumbnails.
        overwrite : bool, default=False
            Whether to replace a file that is anything else.
        """
        from mlcc.report.calibration import write_assessment
        from mlcc.report.thumbnails import Thumbnails

        check_output(path, "report", overwrite=overwrite)
        write_assessment(path, self, title=title, thumbnails=Thumbnails.find(images, self.before.scored))

    def __repr__(self) -> str:
        from mlcc.report.calibration import assessment_text

        return assessment_text(self)

    def _measured(self) -> dict[str, Any]:
        before = {
            name: getattr(self.before, name) for name in (*self._SCORE_METRICS, *self._DECISION_METRICS)
        }
        after = {name: getattr(self.after, name) for name in (*self.metrics, *self._DECISION_METRICS)}
        return {
            "before": before | {"flagged": self.before.flagged},
            "after": before | after | {"row_recall": self.row_recall, "flagged": self.after.flagged},
            "changes": {name: asdict(change) for name, change in self.changes.items()},
        }
