"""What the reports of every kind of scores share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.goal_checks import GoalCheck
from mlcc.console import is_verbose
from mlcc.metrics.evaluation import Evaluation
from mlcc.report import charts, goal_misses, sections, tables
from mlcc.report.answer import Answer, scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.page import Opening, Section, Tile
from mlcc.report.report import Report, more_labels, more_rows
from mlcc.report.thumbnails import Thumbnails

_LABELS_IN_BRIEF = 8
_LINES_IN_BRIEF = 4  # of the slices, and of the missed goals
RARITY = "Rare labels beside common ones"
ON_SLICES = (
    "Each slice is judged on its own rows. Chance gives a small slice a larger ECE, so read it beside its "
    "floor."
)
ON_CLAIMS = (
    "“Claims” is the mean of a label’s scores of 0.5 and above, or of the range in its verdict, and "
    "“delivers” is the share of those that are true."
)


@dataclass(frozen=True)
class Origin:
    """Where the scores come from, as far as a report tells it."""

    lead: str = ""  # sentences that stay with the figures, wherever they are shown
    calibrated: bool = False  # whether the scores have been through a calibrator
    applied: Calibration | None = None  # that calibrator, where it is at hand
    commands: PythonCommands | None = PYTHON  # for the next step
    texts: Mapping[str, str] | None = None  # what the model read, by row id
    goal_checks: Sequence[GoalCheck] = ()  # of that calibrator


@dataclass(frozen=True)
class EvaluationReport(ABC):
    evaluation: Evaluation
    origin: Origin

    @property
    @abstractmethod
    def answer(self) -> Answer: ...

    @abstractmethod
    def brief(self) -> Report: ...

    @abstractmethod
    def full(self, thumbnails: Thumbnails | None) -> Report: ...

    @property
    def _cut(self) -> str:
        return "the given thresholds" if self.evaluation.has_thresholds else "0.5"


class RowsReport(EvaluationReport):
    """What the reports of dense and of top-k scores share."""

    @property
    @abstractmethod
    def _about_scores(self) -> Answer: ...

    @cached_property
    def answer(self) -> Answer:
        return goal_misses.with_goal_checks(self._about_scores, self.origin.goal_checks, self.origin.applied)

    @property
    def _misses_a_goal(self) -> bool:
        return any(check.missed for check in self.origin.goal_checks)

    @property
    def _on_referrals(self) -> list[str]:
        if self.origin.applied is None or not self.origin.applied.refers:
            return []
        return ["These rates leave out the entries that go to people. The goal counts those as found."]

    def _missed_goals(self) -> list[Section]:
        return [goal_misses.section(self.origin.goal_checks, self.evaluation)] if self._misses_a_goal else []

    def _brief(self, parts: Sequence[Section], notes: Sequence[str]) -> Report:
        notes = [*notes, *self._on_referrals]
        if self._misses_a_goal:  # that is then the table that matters
            missed = goal_misses.misses(
                self.origin.goal_checks, self.evaluation, None if is_verbose() else _LINES_IN_BRIEF
            )
            parts = [missed, *(replace(part, detail=True) for part in parts)]
        return Report(Opening(self.answer, lead=self.origin.lead, command=self._command, notes=notes), parts)

    def _opening(self, figures: Sequence[Tile], notes: Sequence[str]) -> Opening:
        return Opening(
            self.answer,
            scope=scope(self.evaluation),
            lead=self.origin.lead,
            command=self._command,
            tiles=figures,
            notes=["Ranges are 95% intervals.", *notes, *self._on_referrals],
        )

    @property
    def _command(self) -> str:
        commands = self.origin.commands
        return commands.after(self.evaluation, self.answer, self.origin.applied) if commands else ""

    def _reliability(self, entries: str) -> Section:
        diagrams = [
            charts.reliability(self.evaluation, "Where decisions are made"),
            charts.tails(self.evaluation, "Near 0 and 1"),
        ]
        return sections.reliability(diagrams, self.evaluation.reliability, entries)

    def _at_k(self) -> Section:
        return Section(
            "Each row’s first labels",
            "How good a row’s k highest scores are, with no threshold. nDCG counts earlier labels more, and "
            "PSP rarer ones.",
            table=tables.at_k(self.evaluation),
            anchor="at-k",
            link="At k",
        )

    def _glossary(self, note: str, *, every_k: bool) -> Section:
        return Section(
            "The figures, and how to read them",
            table=tables.all_metrics(self.evaluation, every_k=every_k),
            table_style="glossary",
            note=note,
            anchor="glossary",
            link="All figures",
        )


def worst_labels(evaluation: Evaluation, most: int = _LABELS_IN_BRIEF) -> Section:
    most = len(evaluation.labels) if is_verbose() else most
    note = more_labels(len(evaluation.labels) - most)
    return Section(table=tables.worst_labels(evaluation, most), note=note)


def first_slices(table: tables.Rows, names: Sequence[str], evaluation: Evaluation) -> Section:
    """Cut a table with a row for each slice down to the rows of the first few `names`."""
    by_name = dict(zip(evaluation.slices, table[1:], strict=True))
    rows = [by_name[name] for name in (names if is_verbose() else names[:_LINES_IN_BRIEF])]
    return Section(table=[table[0], *rows], note=more_rows(len(names) - len(rows)))
