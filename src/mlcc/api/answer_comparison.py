"""`compare`, where the true labels are the answers to each model's sample."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlcc.data.names import counted
from mlcc.data.population import Scores
from mlcc.data.questions import Questions, are_questions
from mlcc.data.streams import scores_of_object
from mlcc.errors import InputError
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Difference
from mlcc.metrics.evaluation import FORMAT_VERSION
from mlcc.metrics.verdicts import RISK
from mlcc.report.answer import Answer
from mlcc.report.names import named
from mlcc.report.numbers import number, span
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report, Reportable
from mlcc.sampling.two_models import LOG_LOSS, TOP_PRECISION, Model, ModelContrasts
from mlcc.support import Kind, Need, require

_TITLES = {TOP_PRECISION: "Precision of the top rows", LOG_LOSS: "Log loss, uncalibrated"}
# By the verdict on the ranking, which calibration leaves as it is: the mood, the headline and the next step.
_ANSWERS = {
    BETTER: ("fine", "If you will calibrate, {new} is better than {old}.", "Calibrate {new}."),
    WORSE: ("fault", "If you will calibrate, {new} is worse than {old}.", "Keep {old}."),
    WITHIN_NOISE: (
        "unsure",
        "If you will calibrate, these answers cannot tell {new} from {old}.",
        "A further round of answers may tell them apart.",
    ),
}


class AnswerComparison(Reportable):
    """What `compare` returns for answered questions. Printing it gives the text of the command.

    There are two measures. `top_precision` is the precision among a label's highest scores, as many as it
    has positives, and calibration does not change it. `log_loss` judges the scores as probabilities, and is
    given for the labels whose scores were all sampled.

    Attributes
    ----------
    baseline : str
        The name of the first model.
    labels : list of str
        The labels that both models score.
    rows : int
        The number of rows that both score and that the second has not learned from.
    top_rows : dict of str to int
        For each label with answers, its estimated positives, and so the rows that `top_precision` is about.
    differences : dict of str to dict of str to Difference
        Under the second model's name, each measure's mean over labels, minus the baseline's.
    per_label : dict of str to dict of str to Difference
        The same for each label, with intervals that hold for all labels and measures together.
    better_labels, worse_labels : dict of str to list of str
        Under the second model's name, the labels for which either measure is better or worse beyond noise.
    """

    _title = "Two models on their answers"

    def __init__(
        self, names: Sequence[str], contrasts: ModelContrasts, measures: Collection[str] = tuple(_TITLES)
    ) -> None:
        self.baseline, self._other = names
        self._contrasts = contrasts
        self.labels, self.rows, self.top_rows = contrasts.labels, contrasts.rows, contrasts.top_rows
        self.models = dict.fromkeys(names, contrasts)  # a gate reads their names and their labels
        self._commands: dict[str, str] = {}  # for the next step, by the verdict on the ranking
        self._means = {measure: mean for measure in measures if (mean := contrasts.mean(measure))}
        self.differences = {self._other: {name: mean.difference(name) for name, mean in self._means.items()}}
        risk = RISK / max(1, sum(map(len, contrasts.per_label.values())))
        self.per_label: dict[str, dict[str, Difference]] = {name: {} for name in self.labels}
        for measure in measures:
            for name, contrast in contrasts.per_label[measure].items():
                self.per_label[name][measure] = contrast.difference(measure, risk)
        self.better_labels = {self._other: self._labels_with(BETTER, *measures)}
        self.worse_labels = {self._other: self._labels_with(WORSE, *measures)}

    @property
    def calibrated(self) -> "AnswerComparison":
        """The same by `top_precision` alone, which is what remains once both models are calibrated."""
        return AnswerComparison(list(self.models), self._contrasts, [TOP_PRECISION])

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc compare --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can.
        """

        def plain(groups: dict[str, dict[str, Difference]]) -> dict[str, Any]:
            return {
                name: {key: asdict(each) for key, each in group.items()} for name, group in groups.items()
            }

        names = ("baseline", "rows", "labels", "top_rows", "better_labels", "worse_labels")
        return as_json(
            {"format_version": FORMAT_VERSION, "basis": "answers", "answers": self._contrasts.answers}
            | {name: getattr(self, name) for name in names}
            | {"differences": plain(self.differences), "per_label": plain(self.per_label)}
        )

    def _labels_with(self, verdict: str, *measures: str) -> list[str]:
        return [
            name
            for name, found in self.per_label.items()
            if any(found[measure].verdict == verdict for measure in measures if measure in found)
        ]

    def _brief_report(self) -> Report:
        table = [["", self.baseline, self._other, "Difference", "95% interval"]]
        for measure, mean in self._means.items():
            each = self.differences[self._other][measure]
            values = number(mean.baseline), number(mean.baseline + mean.change)
            change = number(each.value, signed=True), span(each.low, each.high, signed=True)
            table.append([_TITLES[measure], *values, *change])
        verdict = self.differences[self._other][TOP_PRECISION].verdict
        mood, headline, next_step = (
            text.format(old=self.baseline, new=self._other) for text in _ANSWERS[verdict]
        )
        answer = Answer(mood, headline, self._findings(), next_step)
        opening = Opening(answer, command=self._commands.get(verdict, ""))
        return Report(opening, [Section(table=table), self._label_section()])

    def _findings(self) -> list[str]:
        findings = [
            f"{self._other} ranks {verdict} for {counted(len(labels), 'label')}: {named(labels)}."
            for verdict in (WORSE, BETTER)
            if (labels := self._labels_with(verdict, TOP_PRECISION))
        ]
        if log_loss := self.differences[self._other].get(LOG_LOSS):
            worse = self._labels_with(WORSE, LOG_LOSS)
            findings.append(
                f"If you will not calibrate, the log loss of {self._other} is {log_loss.verdict}."
                + (f" It is worse for {counted(len(worse), 'label')}: {named(worse)}." if worse else "")
            )
        if without := [name for name in self.labels if name not in self._contrasts.per_label[LOG_LOSS]]:
            findings.append(f"Log loss is unknown for {named(without)}, whose scores were not all sampled.")
        return [
            *findings,
            f"This rests on {counted(self._contrasts.answers, 'answer')}, and is about "
            f"{counted(self.rows, 'row')}. A label's top rows are as many as its positives.",
        ]

    def _label_section(self) -> Section:
        table = [["Label", *(f"{_TITLES[measure]}: difference" for measure in self._means)]]
        for name, found in self.per_label.items():
            cells = (found.get(measure) for measure in self._means)
            table.append(
                [name, *("–" if each is None else span(each.low, each.high, signed=True) for each in cells)]
            )
        return Section("Labels", "The intervals hold for all labels together.", table=table, detail=True)

    def _full_report(self, images: str | Path | None) -> Report:
        return self._brief_report()


def holds_questions(y_true: Any) -> bool:
    """Whether the true labels that `compare` got are one table of questions, or a list of them."""
    return are_questions(y_true[0] if isinstance(y_true, list | tuple) and y_true else y_true)


def compare_objects(
    y_true: Any, scores: Mapping[str, Any], labels: list[str] | None, logits: bool, sparse: bool
) -> AnswerComparison:
    given = y_true if isinstance(y_true, list | tuple) else [y_true]
    tables = for_each_model(list(map(Questions.of_object, given)), len(scores), sparse)
    opened = {
        name: scores_of_object(values, labels, logits, False, questions=table)
        for (name, values), table in zip(scores.items(), tables, strict=True)
    }
    return compare_on_answers(opened, tables)


def for_each_model(tables: list[Questions], n_models: int, sparse: bool) -> list[Questions | None]:
    """Return the questions of each of the two models. A single table is the second model's."""
    require(Kind.of_scores(sparse=sparse), "Comparing models on answers", Need.EVERY_SCORE)
    if n_models != 2 or len(tables) > 2:
        raise InputError(
            "Answers compare two models. Give the old and the new scores, and the questions of each in the "
            "same order, or only those of the new one."
        )
    return [None, *tables] if len(tables) < 2 else [*tables]


def compare_on_answers(scores: Mapping[str, Scores], tables: Sequence[Questions | None]) -> AnswerComparison:
    models = map(Model.read, scores.values(), tables)
    return AnswerComparison(list(scores), ModelContrasts(*models))
