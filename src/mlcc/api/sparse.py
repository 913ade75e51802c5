"""What `mlcc.evaluate` returns for top-k scores."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.api import options
from mlcc.data import Table
from mlcc.data.outputs import check_output
from mlcc.data.sparse.objects import as_sparse_labels
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics.evaluation import plain
from mlcc.metrics.sparse import Frequencies, SparseEvaluation
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.effect import describe_sparse_effect
from mlcc.report.sparse.answer import answer
from mlcc.report.sparse.evaluation import evaluation_cell, evaluation_text, write_evaluation
from mlcc.report.thumbnails import Thumbnails

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator
    from mlcc.posthoc.fitting import Calibration

_BEFORE = ("ece", "log_loss", "brier", "precision_at_5", "ndcg_at_5", "micro_f1", "best_micro_f1")


class SparseEvaluationResult(SparseEvaluation):
    """What `evaluate` returns with `sparse=True`: every measure as a float attribute, such as `ndcg_at_5`.

    Each figure is computed when first read. Printing it gives the text of `mlcc evaluate --sparse`.

    Attributes
    ----------
    labels : list of str
        The labels that are listed or true anywhere.
    rows : int
        The number of rows.
    listed, unknown : int
        The number of listed entries whose true label is known, and unknown.

    Examples
    --------
    >>> import mlcc
    >>> scores = [{"cat": 0.75}, {"dog": 0.5, "cat": 0.25}]
    >>> result = mlcc.evaluate([["cat"], ["dog", "owl"]], scores, sparse=True)
    >>> result.precision_at_1, result.micro_f1
    (1.0, 0.8)
    """

    _before: dict[str, Any] | None = None  # figures of the scores that a calibrator was given
    _same_rows = False
    _applied: "Calibration | None" = None
    _commands: PythonCommands = PYTHON

    def to_html(
        self,
        path: str | Path,
        *,
        title: str = "Evaluation",
        images: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the report, one file that needs no network.

        Parameters
        ----------
        path : str or Path
            The file to write. It may replace an earlier report that nobody has edited.
        title : str, default="Evaluation"
            The page's title.
        images : str or Path, optional
            The folder of the images that the rows' ids name. Mistakes are then shown as thumbnails.
        overwrite : bool, default=False
            Whether to replace a file that is anything else.
        """
        check_output(path, "report", overwrite=overwrite)
        write_evaluation(
            path,
            self,
            title=title,
            applied=self._applied,
            commands=self._commands,
            thumbnails=Thumbnails.find(images, self.scored),
            **self._wording,
        )

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc evaluate --sparse --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        said = answer(self, calibrated=self._before is not None)
        return super().to_dict() | {"uncalibrated": self._before, "answer": asdict(said)}

    def __repr__(self) -> str:
        return evaluation_text(self, **self._wording)

    def _repr_html_(self) -> str:
        return evaluation_cell(self, **self._wording)

    @property
    def _wording(self) -> dict[str, Any]:
        if self._before is None:
            return {}
        return {"calibrated": True, "lead": describe_sparse_effect(self._before, self, self._same_rows)}


def training_table(train_labels: Any, labels: list[str] | None, sparse: bool) -> Table | None:
    options.check_train_labels(train_labels, sparse)
    return None if train_labels is None else as_sparse_labels(train_labels, labels)


def evaluate_sparse(
    scored: SparseScoredLabels,
    *,
    bins: int,
    thresholds: Any = None,
    calibrator: "Calibrator | None" = None,
    training: Table | None = None,
) -> SparseEvaluationResult:
    if training is not None and scored.hierarchy is not None:
        training = scored.hierarchy.passed_up(training, truth=True)
    how: dict[str, Any] = {
        "bins": bins,
        "training": training and Frequencies.from_table(training, scored.labels),
    }
    if calibrator is None:
        if thresholds is not None:
            cuts = options.per_label_thresholds(thresholds, scored.labels, scored.logits)
            how |= {"decisions": scored.scores.data >= cuts[scored.label], "undecided": np.isnan(cuts)}
        return SparseEvaluationResult(scored, **how)
    from mlcc.posthoc.sparse.applying import through_calibrator, was_fitted_on

    applied, before = through_calibrator(calibrator.calibration_, scored), SparseEvaluation(scored, **how)
    calibrated = scored.with_scores(applied.probabilities, logits=False)
    result = SparseEvaluationResult(
        calibrated, decisions=applied.decisions, undecided=np.isnan(applied.thresholds), **how
    )
    result._before = plain({name: getattr(before, name) for name in _BEFORE})
    result._applied = applied.calibration
    result._same_rows = was_fitted_on(applied.calibration, scored)
    return result
