"""`mlcc.sample` and `mlcc.estimate`, and the result of estimating."""

from collections.abc import Iterable
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcc.api import options
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.goals import Goal
from mlcc.console import note
from mlcc.data.population import Extras, Population, Scores
from mlcc.data.questions import Questions
from mlcc.data.streams import scores_of_object
from mlcc.errors import InputError
from mlcc.report.report import Report, Reportable
from mlcc.report.sampling.plan import plan_text
from mlcc.report.sampling.results import EstimateReport
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.drawing import draw
from mlcc.sampling.figures import SampleFigures
from mlcc.sampling.fitting import SampleFit
from mlcc.sampling.result import Estimation, cut_at, through_calibrator

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator


class EstimateResult(Estimation, Reportable):
    """What `estimate` returns, and `evaluate` for answers. Printing it gives the text of the command.

    With answers, each of `metrics` is an attribute too, such as `ece`.

    Attributes
    ----------
    labels : list of str
        The names of the labels.
    rows : int
        The number of scored rows, which all figures are about.

    Examples
    --------
    >>> import mlcc
    >>> questions = mlcc.sample([[0.9], [0.8], [0.1]], labels=["cat"])
    >>> questions["answer"] = [key != "2" for key in questions["id"]]
    >>> mlcc.estimate([[0.9], [0.8], [0.1]], questions, labels=["cat"]).per_label["cat"]["count_interval"]
    [2.0, 2.0]
    """

    _verdicts = False
    _fit: SampleFit | None = None
    _command = ""
    _title = "Estimates"

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc estimate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        shown = self._report()
        found = super().to_dict() | {"answer": asdict(shown.answer), "notes": shown.notes}
        return found if self._fit is None else self._fit.added_to(found)

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name == "figures" or name not in self.metrics:
            raise AttributeError(f"An estimate has no {name!r}.")
        return self.metrics[name]

    def _brief_report(self) -> Report:
        return self._report().brief()

    def _full_report(self, images: str | Path | None) -> Report:
        return self._report().full(self._command, images)

    def _report(self) -> EstimateReport:
        return EstimateReport(self, verdicts=self._verdicts, fit=self._fit)


def sample(
    scores: Any,
    *,
    per_label: int = 100,
    precision: float | None = None,
    after: Any = None,
    seed: int = 0,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    sparse: bool = False,
) -> Any:
    """Choose which entries of a model's scores to check. A note says what their answers will be able to show.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        The scores of rows that have no true labels, in any form that `evaluate` takes.
    per_label : int, default=100
        The most questions for each label.
    precision : float, optional
        Draw for a guarantee of this precision. By default, draw for counts and calibration.
    after : optional
        The answered questions of earlier rounds. The new round goes where they left most doubt.
    seed : int, default=0
        Another seed gives other questions.
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    sparse : bool, default=False
        Whether the scores list only some labels of each row.

    Returns
    -------
    DataFrame or dict of str to list
        The columns `id`, `label`, `answer` and `design`, all text, as a frame of the scores' library where
        they are one. With `answer` set to 1, 0 or "?", it serves `estimate`, `evaluate` and `Calibrator.fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> questions = mlcc.sample(np.random.default_rng(0).random((5000, 2)), per_label=50)
    >>> len(questions["id"])
    100
    """
    earlier = None if after is None else Questions.of_object(after)
    drawn = draw(
        scores_of_object(scores, labels, logits, sparse),
        checked_size(per_label, seed),
        Goal.from_parameters(precision=precision),
        seed,
        earlier,
    )
    note(plan_text(drawn))
    return options.as_frame_if(scores, drawn.questions.columns)


def estimate(
    scores: Any,
    answers: Any = None,
    *,
    calibrator: "Calibrator | None" = None,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    sparse: bool = False,
    check: bool = True,
) -> EstimateResult:
    """Say how many rows have each label, and what precision and recall the thresholds have.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        The scores of all the rows, in any form that `evaluate` takes.
    answers : optional
        What `sample` returned for these scores, filled in, or the path of such a table.
    calibrator : Calibrator, optional
        It gives the thresholds, and the scores are tested for drift from its own. Without answers, the
        figures are those that it expects.
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    sparse : bool, default=False
        Whether the scores list only some labels of each row.
    check : bool, default=True
        Without answers, whether to refuse scores that do not suit the calibrator, as `predict_proba` does.

    Returns
    -------
    EstimateResult
        Each label's count with its interval, and any drift.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> calibrator = mlcc.Calibrator().fit(scores, rng.random((500, 2)) < scores, labels=["cat", "dog"])
    >>> mlcc.estimate(rng.random((500, 2)) ** [1, 3], calibrator=calibrator).drifted
    ['dog']
    """
    calibration = options.calibration_of(calibrator, logits=logits, sparse=sparse)
    given, extras = _through(calibration, scores, labels, logits, sparse, check=check and answers is None)
    if answers is None:
        check_basis(calibrator)
        return EstimateResult(Population.from_scores(given, extras=extras), None, calibration)
    checked = AnsweredSample.from_questions(given, Questions.of_object(answers), extras)
    return EstimateResult(checked.population, SampleFigures(checked), calibration)


def evaluate_answers(
    answers: Any,
    scores: Any,
    calibration: Calibration | None,
    thresholds: Any,
    bins: int,
    *,
    labels: Any,
    logits: bool,
    sparse: bool,
) -> EstimateResult:
    given, extras = _through(calibration, scores, labels, logits, sparse)
    if thresholds is not None:
        extras = cut_at(lambda names: options.per_label_thresholds(thresholds, names, logits), logits)
    return evaluate_sample(
        AnsweredSample.from_questions(given, Questions.of_object(answers), extras), calibration, bins
    )


def evaluate_sample(checked: AnsweredSample, calibration: Calibration | None, bins: int) -> EstimateResult:
    result = EstimateResult(checked.population, SampleFigures(checked, bins=bins), calibration)
    result._verdicts = True
    return result


def calibrate_sample(checked: AnsweredSample, curve: str, goal: Goal) -> EstimateResult:
    fit = SampleFit(checked, curve, goal)
    result = EstimateResult(checked.population, fit.figures, fit.calibration)
    result._fit, result._drifts = fit, dict.fromkeys(result.labels)  # these are its own rows
    return result


def _through(
    calibration: Calibration | None,
    scores: Any,
    labels: Any,
    logits: bool,
    sparse: bool,
    *,
    check: bool = False,
) -> tuple[Scores, Extras | None]:
    if calibration is None:
        return scores_of_object(scores, labels, logits, sparse), None
    # Any finite number passes as a logit, and the calibrator checks the range.
    return through_calibrator(
        calibration, scores_of_object(scores, labels, True, calibration.sparse), check=check
    )


def check_basis(calibrator: object) -> None:
    if calibrator is None:
        raise InputError(
            "Scores alone cannot say how many rows have a label. Give answers, from mlcc sample, or a "
            "calibrator."
        )


def checked_size(per_label: Any, seed: Any) -> int:
    if not (
        isinstance(per_label, Integral)
        and isinstance(seed, Integral)
        and int(per_label) >= 1
        and int(seed) >= 0
    ):
        raise InputError(
            "The questions for each label must be a whole number from 1, and the seed one from 0."
        )
    return int(per_label)
