"""`mlcc.compare`, and the result that it returns."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from mlcc.api import options
from mlcc.api.answer_comparison import compare_objects, holds_questions
from mlcc.api.evaluation import evaluate_scored, training_table
from mlcc.calibration.cross_validation import cross_fitted_probabilities
from mlcc.data import Table
from mlcc.data.object_pairs import as_models
from mlcc.data.objects import label_names
from mlcc.data.score_set import ScoreSet
from mlcc.errors import InputError
from mlcc.metrics.comparison import Comparison
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.commands import PythonCommands
from mlcc.report.comparison import ComparisonReport
from mlcc.report.report import Report, Reportable
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Kind, check_options_supported

_CHANGED_BY_CALIBRATION = ("log_loss", "brier", "row_brier", "ece")


class ComparisonResult(Comparison, Reportable):
    """What `compare` returns. Printing it gives the text of `mlcc compare`.

    Attributes
    ----------
    models : dict of str to EvaluationResult
        Each model's own evaluation.
    baseline : str
        The name of the first model.
    differences : dict of str to dict of str to Difference
        By model and then by metric, each later model minus the baseline. A `Difference` has `value`, `low`,
        `high` and `verdict`.
    per_label : dict of str to dict of str to Difference
        By model and then by label, the same for the label's log loss.
    worse_labels, better_labels : dict of str to list of str
        By model, the labels that differ beyond noise, allowing for their number.
    calibrated : Comparison
        The same attributes once each model is calibrated, as in `calibrated.worse_labels`.
    labels : list of str
        The names of the labels, in the baseline's order.
    rows : int
        The number of rows.

    Examples
    --------
    >>> import mlcc
    >>> comparison = mlcc.compare([1, 0], {"old": [0.5, 0.5], "new": [0.75, 0.25]})
    >>> comparison.models["new"].brier, comparison.differences["new"]["brier"].value
    (0.0625, -0.1875)
    """

    _commands: Mapping[str, PythonCommands] | None = None  # by model
    _titles: Mapping[str, str] | None = None  # by model, what sentences call it
    _title = "Comparison"

    @cached_property
    def calibrated(self) -> Comparison:
        """The same comparison once each model is calibrated, by curves that did not see the row they score.

        It shows what a model gains beyond a repair that any model can have.
        """
        return Comparison({name: _calibrated(model) for name, model in self.models.items()})

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc compare --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        return super().to_dict() | {"calibrated": self.calibrated.summary(_CHANGED_BY_CALIBRATION)}

    def _brief_report(self) -> Report:
        return ComparisonReport(self, self.calibrated, self._commands, self._titles or {}).brief()

    def _full_report(self, images: str | Path | None) -> Report:
        thumbnails = Thumbnails.find(images, self.models[self.baseline].scored)
        return ComparisonReport(self, self.calibrated, self._commands, self._titles or {}).full(thumbnails)


def _calibrated(model: Evaluation) -> Evaluation:
    scored = model.scored.with_values(cross_fitted_probabilities(model.scored), logits=False)
    return Evaluation(scored, bins=model.bins, frequencies=model.statistics.frequencies)


def compare(
    y_true: Any,
    scores: Mapping[str, Any],
    *,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    bins: int = 15,
    groups: Any = None,
    sparse: bool = False,
    train_labels: Any = None,
    known_only: bool = False,
    overlap: bool = False,
) -> Any:
    """Compare models that scored the same rows, and say which differences are within noise.

    It takes the same kinds of input as `evaluate`, and matches them in the same way.

    Parameters
    ----------
    y_true : array-like of shape (n_rows, n_labels)
        The true labels: 0, 1, or NaN for unknown. Or the answered questions of `sample`: a list with those
        of each of two models, or only the second's.
    scores : mapping from str to array-like of shape (n_rows, n_labels)
        The scores of two models or more, by name. The first is the baseline.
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
    sparse : bool, default=False
        Whether the scores list only some labels of each row, as in `evaluate`.
    train_labels : optional
        The true labels of the training rows, as in `evaluate`.
    known_only : bool, default=False
        Go on where true labels are known mostly for the higher scores, the lower, or the listed pairs. The
        figures are then those of the known entries, and not of all rows.
    overlap : bool, default=False
        Use only the rows and labels that both inputs have, as where a few rows were labelled again for a few
        labels.

    Returns
    -------
    ComparisonResult
        Each model's evaluation, and its differences from the baseline with paired 95% intervals.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> comparison = mlcc.compare(y, {"old": scores, "new": scores**3})
    >>> comparison.differences["new"]["log_loss"].verdict
    'better'
    """
    if not isinstance(scores, Mapping) or len({str(name) for name in scores}) < max(2, len(scores)):
        raise InputError("Give two models or more, each with its own name: {'old': scores, 'new': scores}.")
    options.check_bins(bins)
    names, by_name = label_names(labels), {str(name): values for name, values in scores.items()}
    if holds_questions(y_true):
        check_options_supported(Kind.ANSWERS, groups=groups, train_labels=train_labels)
        return compare_objects(y_true, by_name, names, logits, sparse)
    models = as_models(y_true, by_name, names, logits=logits, sparse=sparse, groups=groups, overlap=overlap)
    training = training_table(train_labels, names)
    return compare_scored(
        dict(zip(by_name, models, strict=True)), bins=bins, training=training, known_only=known_only
    )


def compare_scored(
    models: Mapping[str, ScoreSet], *, bins: int = 15, training: Table | None = None, known_only: bool = False
) -> ComparisonResult:
    for model in models.values():
        options.check_fair_sample(model, known_only)
    first = next(iter(models.values()))
    if any(model.ids != first.ids and model.ids and first.ids for model in models.values()):
        raise InputError("The models' rows could not be put in one order. Write their ids alike.")
    return ComparisonResult(
        {name: evaluate_scored(model, bins=bins, training=training) for name, model in models.items()}
    )
