"""`mlcc.evaluate`, and the result that it returns."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.api import options
from mlcc.api.sparse import SparseEvaluationResult, evaluate_sparse, training_table
from mlcc.data import ScoredLabels, Table, as_scored
from mlcc.data.objects import label_names
from mlcc.data.outputs import check_output
from mlcc.data.questions import are_questions
from mlcc.data.sparse.objects import as_sparse_scored
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.errors import InputError
from mlcc.metrics import Evaluation
from mlcc.report.answer import answer
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.effect import describe_effect
from mlcc.report.evaluation import evaluation_cell, evaluation_text, write_evaluation
from mlcc.report.thumbnails import Thumbnails

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator
    from mlcc.posthoc.effect import CalibratorEffect
    from mlcc.posthoc.fitting import Calibration


class EvaluationResult(Evaluation):
    """What `evaluate` returns: every metric as a float attribute, such as `map`, `ece` and `log_loss`.

    Each figure is computed when first read. Printing it gives the text of `mlcc evaluate`.

    Attributes
    ----------
    labels : list of str
        The names of the labels, in column order.
    rows : int
        The number of rows.
    bins : int
        The number of bins of ECE, ACE and MCE.
    intervals : dict of str to (float, float)
        The 95% intervals, by metric.
    per_label : dict of str to dict
        Each label's verdict and figures, the worst label first.
    flagged : list of str
        The overconfident and underconfident labels, the worst first.
    slices : dict of str to EvaluationResult
        A result for each value of `by`.

    Examples
    --------
    >>> import mlcc
    >>> result = mlcc.evaluate([[1, 0], [0, 1]], [[0.75, 0.25], [0.25, 0.75]])
    >>> result.map, result.ece, result.brier
    (1.0, 0.25, 0.0625)
    """

    _effect: "CalibratorEffect | None" = None
    _applied: "Calibration | None" = None
    _commands: PythonCommands | None = PYTHON
    _texts: dict[str, str] | None = None  # by id, where a run has read them
    _caution = ""  # of the rows; it stays with the figures, wherever they are shown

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
            lead=self._lead,
            calibrated=self._effect is not None,
            applied=self._applied,
            commands=self._commands,
            thumbnails=Thumbnails.find(images, self.scored),
            texts=self._texts,
        )

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc evaluate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        return super().to_dict() | {
            "uncalibrated": self._effect.before if self._effect else None,
            "answer": asdict(answer(self, calibrated=self._effect is not None)),
        }

    def __repr__(self) -> str:
        return evaluation_text(self, lead=self._lead, calibrated=self._effect is not None)

    def _repr_html_(self) -> str:
        return evaluation_cell(self, lead=self._lead, calibrated=self._effect is not None)

    @property
    def _lead(self) -> str:
        return f"{self._caution} {describe_effect(self._effect, self) if self._effect else ''}".strip()


def evaluate(
    y_true: Any,
    y_score: Any,
    *,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    bins: int = 15,
    groups: Any = None,
    by: Any = None,
    thresholds: Any = None,
    calibrator: "Calibrator | None" = None,
    sparse: bool = False,
    train_labels: Any = None,
    known_only: bool = False,
) -> Any:
    """Measure how far a multi-label model's scores can be trusted.

    Both inputs may be arrays, lists, sparse matrices, tensors, data frames, or tables that mlcc has read.
    Frames and tables are matched by column name and by id, and all others by position.

    Parameters
    ----------
    y_true : array-like of shape (n_rows, n_labels)
        The true labels: 0, 1, or NaN for unknown. Or the answered questions of `sample`, which give an
        `EstimateResult`.
    y_score : array-like of shape (n_rows, n_labels)
        The scores, for rows that the model was not trained on. Pairs of [P(absent), P(present)] work too:
        the list that scikit-learn's multi-output `predict_proba` returns, or shape (n_rows, n_labels, 2).
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    bins : int, default=15
        The number of bins of ECE, ACE and MCE.
    groups : array-like of shape (n_rows,) or str, optional
        Rows with one value belong together (a patient, a site), and count once in intervals and verdicts.
        It may be the name of a frame's column. A pandas series goes by its index.
    by : array-like of shape (n_rows,) or str, optional
        Cuts the rows into at most 100 `slices`, each evaluated alone. It is matched as `groups` is.
    thresholds : float, array-like of shape (n_labels,) or mapping from label to float, optional
        Where precision, recall and F1 cut, on the scale of the scores. NaN leaves a label out. By default
        a probability of 0.5.
    calibrator : Calibrator, optional
        A fitted calibrator, whose probabilities and decisions are evaluated in place of the scores.
    sparse : bool, default=False
        Whether the scores list only some labels of each row, the others having scored lower. They may then be
        a sparse matrix, a frame with a row for each id, label and score, or for each row a dict or a list of
        pairs. The true labels may be a matrix, a frame of id and label, or a list of names for each row.
    train_labels : optional
        With `sparse`, the true labels of the training rows, for propensities and bands of frequency.
    known_only : bool, default=False
        Go on where true labels are known mostly for the higher scores, the lower, or the listed pairs. The
        figures are then those of the known entries, and not of all rows.

    Returns
    -------
    EvaluationResult
        Every metric as an attribute, with intervals and a verdict for each label. With `sparse`, a
        `SparseEvaluationResult`.

    Raises
    ------
    InputError
        Where the input cannot be used. The message says why.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> result = mlcc.evaluate(y, scores, labels=["cat", "dog"])
    >>> result.per_label["cat"]["verdict"]
    'overconfident'
    >>> low, high = result.intervals["ece"]
    >>> 0.2 < low < result.ece < high < 0.3
    True
    """
    options.check_bins(bins)
    labels = label_names(labels)
    if are_questions(y_true):
        from mlcc.api.checking import evaluate_answers
        from mlcc.checking.fitting import check_whole_rows

        check_whole_rows(group=groups, by=by, thresholds=thresholds, train_labels=train_labels)
        return evaluate_answers(
            y_true, y_score, calibrator, bins, labels=labels, logits=logits, sparse=sparse
        )
    if calibrator is not None:
        if thresholds is not None:
            raise InputError("A calibrator brings its own thresholds. Pass one of the two.")
        from mlcc.posthoc.stores import scored_for

        options.scale_of(calibrator, logits)
        sparse = options.sparsity_of(calibrator, sparse)
        scored = scored_for(calibrator.calibration_, y_true, y_score, labels, groups=groups, by=by)
    else:
        read = as_sparse_scored if sparse else as_scored
        scored = read(y_true, y_score, labels, logits=logits, groups=groups, by=by)
    options.check_fair_sample(scored, known_only)
    training = training_table(train_labels, labels, sparse)
    return evaluate_scored(scored, bins=bins, thresholds=thresholds, calibrator=calibrator, training=training)


def evaluate_scored(
    scored: ScoredLabels | SparseScoredLabels,
    *,
    bins: int,
    thresholds: Any = None,
    calibrator: "Calibrator | None" = None,
    training: Table | None = None,
) -> EvaluationResult | SparseEvaluationResult:
    if isinstance(scored, SparseScoredLabels):
        return evaluate_sparse(
            scored, bins=bins, thresholds=thresholds, calibrator=calibrator, training=training
        )
    effect, decisions = None, None
    if calibrator is not None:
        from mlcc.posthoc.effect import through_calibrator  # loads scikit-learn

        scored, decisions, effect = through_calibrator(calibrator.calibration_, scored, bins)
    elif thresholds is not None:
        cuts = options.per_label_thresholds(thresholds, scored.labels, scored.logits)
        decisions = np.where(np.isnan(cuts), np.float32(np.nan), scored.scores >= cuts)
    result = EvaluationResult(scored, bins=bins, decisions=decisions)
    result._effect, result._applied = effect, None if calibrator is None else calibrator.calibration_
    return result
