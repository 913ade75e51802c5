"""`mlcc.evaluate`, and the result that it returns."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcc.api import options
from mlcc.calibration.evaluate_calibrator import CalibratorEffect, evaluate_calibrator, scored_for
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.goal_checks import GoalCheck, check_goals
from mlcc.data import Table
from mlcc.data.object_pairs import as_scored
from mlcc.data.objects import label_names
from mlcc.data.questions import are_questions
from mlcc.data.score_set import ScoreSet
from mlcc.data.sparse.objects import as_sparse_labels
from mlcc.errors import InputError
from mlcc.metrics.at_k import Frequencies
from mlcc.metrics.decisions import decide
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.effect import describe_effect
from mlcc.report.evaluation import EvaluationReport, Origin, evaluation_report
from mlcc.report.figure_table import figures_by_label
from mlcc.report.plot_files import save_plots
from mlcc.report.report import Report, Reportable
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Kind, check_options_supported

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator


class EvaluationResult(Evaluation, Reportable):
    """What `evaluate` and an `Accumulator` return: every metric as a float attribute, such as `map`.

    Each figure is computed when first read. Printing it gives the text of `mlcc evaluate`. Top-k scores and
    a bounded accumulator lack some figures, and reading one raises an `AttributeError` that says why.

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
    missed_goals : list of GoalCheck
        With a calibrator, the labels and slices that miss its goal beyond noise.

    Examples
    --------
    >>> import mlcc
    >>> result = mlcc.evaluate([[1, 0], [0, 1]], [[0.75, 0.25], [0.25, 0.75]])
    >>> result.map, result.ece, result.brier
    (1.0, 0.25, 0.0625)
    """

    _title = "Evaluation"
    _origin = Origin()
    _effect: CalibratorEffect | None = None
    _check_goals: Callable[[], list[GoalCheck]] = list

    @cached_property
    def goal_checks(self) -> list[GoalCheck]:
        """Each rate that the calibrator promises, as measured for each label on all rows and in each slice.

        Empty without a calibrator that promises one, and with unequal weights.
        """
        return self._check_goals()

    @property
    def missed_goals(self) -> list[GoalCheck]:
        """Those of `goal_checks` that fall short beyond noise, allowing for their number."""
        return [check for check in self.goal_checks if check.missed]

    @property
    def unpromised_goals(self) -> list[str]:
        """The labels whose guarantee the calibrator could not give, if only in some slice."""
        return [] if self._effect is None else list(self._effect.calibration.not_promised)

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc evaluate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        return super().to_dict() | {
            "uncalibrated": self._effect.before if self._effect else None,
            "goal_checks": list(map(asdict, self.goal_checks)),
            "answer": asdict(self._report().answer),
        }

    def label_table(self) -> dict[str, list[Any]]:
        """The figures of each label and slice, as the columns that `mlcc evaluate --table` writes.

        Returns
        -------
        dict of str to list
            `pandas.DataFrame` takes it as it is. Dense scores have the intervals of `clinical_figures`, in
            columns such as `slope_low` and `slope_high`.

        Examples
        --------
        >>> import mlcc
        >>> table = mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], labels=["cat"]).label_table()
        >>> table["label"], table["auroc"]
        (['cat'], [0.75])
        """
        return figures_by_label(self)

    def save_plots(self, folder: str | Path, *, format: str = "svg", overwrite: bool = False) -> list[Path]:
        """Write each plot to a file: those of all labels, and each label's calibration and decision curve.

        Parameters
        ----------
        folder : str or Path
            Where to write them. Each slice gets a folder inside it.
        format : {"svg", "pdf", "png"}, default="svg"
            The files' format.
        overwrite : bool, default=False
            Whether to replace files that are not unedited, earlier plots.

        Returns
        -------
        list of Path
            The files that were written.
        """
        return save_plots(self, Path(folder), format, overwrite=overwrite)

    def _brief_report(self) -> Report:
        return self._report().brief()

    def _full_report(self, images: str | Path | None) -> Report:
        return self._report().full(None if images is None else Thumbnails.find(images, self.scored))

    def _report(self) -> EvaluationReport:
        origin = self._origin
        if self._effect is not None:
            lead = f"{origin.lead} {describe_effect(self._effect, self)}".strip()
            origin = replace(
                origin,
                lead=lead,
                calibrated=True,
                applied=self._effect.calibration,
                goal_checks=self.goal_checks,
            )
        return evaluation_report(self, origin)


def evaluate(
    y_true: Any,
    y_score: Any,
    *,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    bins: int = 15,
    groups: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    thresholds: Any = None,
    calibrator: "Calibrator | None" = None,
    sparse: bool = False,
    train_labels: Any = None,
    known_only: bool = False,
    overlap: bool = False,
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
    groups : array-like of shape (n_rows,), str or False, optional
        Rows with one value belong together (a patient, a site), and count once in intervals and verdicts.
        It may be the name of a frame's column. A pandas series goes by its index. By default a frame's
        repeated identifier, such as `patient_id`, gives the groups. False treats the rows as independent.
    by : array-like of shape (n_rows,), str, list of str, dict or data frame, optional
        Cuts the rows into at most 100 `slices`, each evaluated alone: a column's name or values, or several
        of them. A quantity is cut at its quartiles, or at given edges as in "age:40,60". It is matched as
        `groups` is. For a calibrator with thresholds for each slice, give the columns that it was fitted by.
    sample_weight : array-like of shape (n_rows,) or str, optional
        Each row's weight in every figure, as for a sample that holds too many positives. Only their ratios
        matter, and a row still counts once in intervals and verdicts. It is matched as `groups` is.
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
        The true labels of the training rows, for propensities, and with `sparse` for bands of frequency.
    known_only : bool, default=False
        Go on where true labels are known mostly for the higher scores, the lower, or the listed pairs. The
        figures are then those of the known entries, and not of all rows.
    overlap : bool, default=False
        Use only the rows and labels that both inputs have, as where a few rows were labelled again for a few
        labels.

    Returns
    -------
    EvaluationResult
        Every metric as an attribute, with intervals and a verdict for each label.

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
    if calibrator is not None and thresholds is not None:
        raise InputError("A calibrator brings its own thresholds. Pass one of the two.")
    calibration = options.calibration_of(calibrator, logits=logits, sparse=sparse)
    per_row = {"groups": groups, "by": by, "sample_weight": sample_weight}
    if are_questions(y_true):
        from mlcc.api.sampling import evaluate_answers

        check_options_supported(
            Kind.ANSWERS, groups=groups, sample_weight=sample_weight, train_labels=train_labels
        )
        return evaluate_answers(
            y_true, y_score, calibration, thresholds, bins, labels=labels, logits=logits, sparse=sparse, by=by
        )
    if calibration is None:
        scored = as_scored(y_true, y_score, labels, logits=logits, sparse=sparse, overlap=overlap, **per_row)
    else:
        scored = scored_for(
            calibration, y_true, y_score, labels, slicing=calibration.slicing, overlap=overlap, **per_row
        )
    options.check_fair_sample(scored, known_only)
    training = training_table(train_labels, labels)
    return evaluate_scored(
        scored, bins=bins, thresholds=thresholds, calibration=calibration, training=training
    )


def training_table(train_labels: Any, labels: list[str] | None) -> Table | None:
    return None if train_labels is None else as_sparse_labels(train_labels, labels)


def evaluate_scored(
    scored: ScoreSet,
    *,
    bins: int,
    thresholds: Any = None,
    calibration: Calibration | None = None,
    training: Table | None = None,
    own_slices: NDArray[np.str_] | None = None,
) -> EvaluationResult:
    """`own_slices` names each row's slice for a calibrator, where `scored` is sliced by other columns."""
    decisions, undecided, effect = None, None, None
    if calibration is not None:
        if calibration.slicing is not None and own_slices is None:
            own_slices = scored.slices
        scored, decisions, undecided, effect = evaluate_calibrator(calibration, scored, bins, own_slices)
    elif thresholds is not None:
        cuts = options.per_label_thresholds(thresholds, scored.labels, scored.logits)
        decisions, undecided = decide(scored.entries, cuts), np.isnan(cuts)
    frequencies = None if training is None else Frequencies.from_training(training, scored)
    result = EvaluationResult(
        scored, bins=bins, decisions=decisions, undecided=undecided, frequencies=frequencies
    )
    if calibration is not None and decisions is not None:
        result._effect = effect
        result._check_goals = partial(check_goals, calibration, scored, decisions, own_slices)
    return result
