"""`mlcc.estimate`, and the result of estimating."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from mlcc.api import options
from mlcc.calibration.drift import GroupSizes, groups_shown
from mlcc.calibration.file import goal_fields, label_fields
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.options import ReadOptions
from mlcc.data.population import Population, Scores
from mlcc.data.questions import Questions
from mlcc.data.streams import scores_of_object
from mlcc.errors import InputError
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.bins import Reliability
from mlcc.metrics.catalogue import metrics_for
from mlcc.metrics.evaluation import FORMAT_VERSION, Evaluation
from mlcc.report.report import Report, Reportable
from mlcc.report.sampling.next_steps import AnswerFiles
from mlcc.report.sampling.results import EstimateReport
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.claims import cut_at, through_calibrator
from mlcc.sampling.fitting import SampleFit
from mlcc.sampling.from_answers import SampledStatistics
from mlcc.sampling.from_calibrator import ExpectedStatistics

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator

# Groups are looked for only after the scores were read, so that notes and errors about those come first.
FindGroups = Callable[[], GroupSizes | None]


class EstimateResult(Evaluation, Reportable):
    """What `estimate` returns, and `evaluate` for answers. Printing it gives the text of the command.

    Every figure is about the scored rows. With answers, each of `metrics` is an attribute too, such as `ece`.

    Attributes
    ----------
    labels : list of str
        The names of the labels.
    rows : int
        The number of scored rows.
    flagged : list of str
        The labels that the answers show to be overconfident or underconfident, the worst first.

    Examples
    --------
    >>> import mlcc
    >>> questions = mlcc.sample([[0.9], [0.8], [0.1]], labels=["cat"])
    >>> questions["answer"] = [key != "2" for key in questions["id"]]
    >>> mlcc.estimate([[0.9], [0.8], [0.1]], questions, labels=["cat"]).per_label["cat"]["count_interval"]
    [2.0, 2.0]
    """

    _title = "Estimates"
    _verdicts = False
    _gives_next_step = True  # a tagger has steps of its own, in its summary
    _fit: SampleFit | None = None
    _files: AnswerFiles | None = None

    @property
    def basis(self) -> str:
        """What the figures rest on: "answers", or "calibrator", which takes the rows to be like its own."""
        return self.statistics.basis

    @property
    def calibration(self) -> Calibration | None:
        """What made the probabilities and the decisions, if a calibrator did."""
        return self.statistics.calibration if self._fit is None else self._fit.calibration

    @cached_property
    def per_label(self) -> dict[str, Any]:
        """By name, each label's figures. None stands for one that is undefined.

        - `entries`, `predicted` and `referred` count its scores, its yeses, and those left to a person.
        - `count` and `count_interval` say how many entries are true. With `count_is_floor`, many scores were
          never checked, and the count leaves them out.
        - `precision` and `recall` are those of its threshold. Recall counts a referred entry as found.
        - `drift` is None, or a `score` and the share of the scores that reached it `before` and `now`.
        - A calibrator alone adds `rough`, where it had little to go by.
        - Answers add `answers`, `unsure`, `verdict`, `claimed`, `observed`, `ap` and `auroc`, and an interval
          for each rate, such as `recall_interval`. `count_limits` are 95% limits that assume no curve, and
          `count_if_unsure` is the count were the unsure answers all no or all yes. `unchecked` lists the
          ranges of scores with no answer, each with `lowest`, `below` and `entries`.
        """
        return self.statistics.by_name

    @property
    def drifted(self) -> list[str]:
        """The labels whose scores differ from those that the calibrator was fitted on, the furthest first."""
        return self.statistics.drifted

    @property
    def untested(self) -> list[str]:
        """The labels that cannot be tested for drift, as the calibrator keeps no sketch of their scores."""
        return self.statistics.untested

    @property
    def metrics(self) -> dict[str, float]:
        """With answers, the estimates of `map`, `auroc`, `ece`, `log_loss`, `brier` and the rates' means."""
        return {name: getattr(self, name) for name in self.intervals}

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Their 95% intervals, as (low, high)."""
        names = metrics_for(self.kind) if self.basis == "answers" else ()
        return {name: self.statistics.interval(name) for name in names}

    @cached_property
    def reliability(self) -> Reliability:
        """With answers, the pooled bins of `ece`, for `mlcc.report.plot_reliability`."""
        return self.statistics.reliability

    @cached_property
    def slices(self) -> dict[str, Self]:
        """For each slice of `by`, a result like this one that rests on that slice's answers alone."""
        return {name: type(self)(part) for name, part in self.statistics.slices.items()}

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc estimate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        shown = self._report()
        found = self._summary() | self._read("labels", "basis", "drifted", "untested")
        found |= {"answer": asdict(shown.answer), "notes": [*shown.notes, *shown.details]}
        found["slices"] = {name: part._summary() for name, part in self.slices.items()}
        return found if self._fit is None else _with_fit(found, self._fit)

    def _summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {"format_version": FORMAT_VERSION}
        if self.basis == "answers":
            checked = self.statistics.checked
            found |= {
                name: getattr(checked, name) for name in ("answers", "unanswered", "skipped", "left_out")
            }
            found["approximate_weights"] = checked.guessed
        return found | self._read(*self.metrics, "rows", "intervals", "flagged", "per_label")

    def _brief_report(self) -> Report:
        return self._report().brief()

    def _full_report(self, images: str | Path | None) -> Report:
        return self._report().full(images)

    def _report(self) -> EstimateReport:
        return EstimateReport(
            self, self._files, verdicts=self._verdicts, fit=self._fit, gives_next_step=self._gives_next_step
        )


def _with_fit(figures: dict[str, Any], fit: SampleFit) -> dict[str, Any]:
    """What `mlcc calibrate --json` adds."""
    calibration, change = fit.calibration, fit.change
    for name, part in [(None, figures), *figures["slices"].items()]:
        own = label_fields(calibration if name is None else calibration.for_slice(name))
        part["per_label"] = {label: own[label] | row for label, row in part["per_label"].items()}
    return figures | as_json(
        {
            "curve": calibration.curve_name,
            "goal": goal_fields(calibration.goal),
            "threshold_scale": calibration.threshold_scale,
            "verdict": change and change.verdict,
            "changes": change and {"log_loss": vars(change)},
        }
    )


def estimate(
    scores: Any,
    answers: Any = None,
    *,
    calibrator: "Calibrator | None" = None,
    by: Any = None,
    groups: str | Literal[False] | None = None,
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
    by : str, list of str or array-like, optional
        With answers, also count each slice: a column of the scores' frame, several, or a value for each row.
        By default, the slices that the questions were drawn by.
    groups : str or False, optional
        For the test of drift, the column whose rows belong together, such as a patient. By default one is
        used if the frame shows it. False takes the rows as independent.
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
    questions = None if answers is None else Questions.of_object(answers)
    check_basis(questions is not None, calibration, by)
    given = _scores(
        calibration, scores, labels, logits, sparse, by, questions=questions, group=groups or None
    )
    find_groups = partial(groups_shown, given, ReadOptions(), groups)
    if questions is None:
        assert calibration is not None
        return expect(given, calibration, find_groups, check=check)
    given, extras = through_calibrator(calibration, given)
    checked = AnsweredSample.from_questions(given, questions, extras)
    return estimate_sample(checked, calibration, groups=find_groups)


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
    by: Any = None,
) -> EstimateResult:
    questions = Questions.of_object(answers)
    given = _scores(calibration, scores, labels, logits, sparse, by, questions=questions)
    find_groups = partial(groups_shown, given, ReadOptions())
    given, extras = through_calibrator(calibration, given)
    if thresholds is not None:
        extras = cut_at(lambda names: options.per_label_thresholds(thresholds, names, logits), logits)
    checked = AnsweredSample.from_questions(given, questions, extras)
    return estimate_sample(checked, calibration, bins=bins, groups=find_groups, verdicts=True)


def expect(scores: Scores, calibration: Calibration, groups: FindGroups, *, check: bool) -> EstimateResult:
    """Estimate from a calibrator alone, with no answers."""
    scores, extras = through_calibrator(calibration, scores, check=check)
    population = Population.from_scores(scores, extras=extras)
    return EstimateResult(ExpectedStatistics(population, calibration, groups()))


def estimate_sample(
    checked: AnsweredSample,
    calibration: Calibration | None,
    *,
    bins: int = 15,
    groups: FindGroups | None = None,
    verdicts: bool = False,
) -> EstimateResult:
    """Estimate from answers.

    With `verdicts` the report opens with the labels' verdicts, as that of `evaluate` does, and not with the
    counts.
    """
    checked.check_has_answers()
    sizes = groups() if groups and calibration else None
    result = EstimateResult(SampledStatistics(checked, calibration, bins=bins, groups=sizes))
    result._verdicts = verdicts
    return result


def calibrate_sample(
    checked: AnsweredSample, curve: str, goal: Goal, *, by_slice: bool = False, of_tagger: bool = False
) -> EstimateResult:
    fit = SampleFit(checked, curve, goal, by_slice=by_slice, likely_only=of_tagger)
    result = EstimateResult(fit.statistics)
    result._fit, result._gives_next_step = fit, not of_tagger
    return result


def check_basis(has_answers: bool, calibration: Calibration | None, by: object) -> None:
    if has_answers:
        return
    if calibration is None:
        raise InputError(
            "Scores alone cannot say how many rows have a label. Give answers, from mlcc sample, or a "
            "calibrator."
        )
    if by is not None and calibration.slicing is None:
        raise InputError(
            "A count for each slice needs answers from that slice: a calibrator alone would take every slice "
            "to be like all its rows. Draw questions with `mlcc sample --by`, or leave out --by."
        )


def _scores(
    calibration: Calibration | None,
    scores: Any,
    labels: Any,
    logits: bool,
    sparse: bool,
    by: Any,
    **columns: Any,
) -> Scores:
    if calibration is not None:  # any finite number passes as a logit, and the calibrator checks the range
        logits, sparse = True, calibration.sparse
        by = calibration.slicing if by is None else by
    return scores_of_object(scores, labels, logits, sparse, by=by, **columns)
