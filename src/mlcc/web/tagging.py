"""`mlcc tag` on the page: a thin layer over a `Tagger`, which the command opens."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.rules import GOALS
from mlcc.data.answers.store import NO, UNSURE, YES
from mlcc.errors import InputError
from mlcc.report.tagging import advice_on_unmet_goals, can_fall_back
from mlcc.web.media import Content, image_content, text_content
from mlcc.web.work import ANSWERS_IN_A_TURN, Asked, Given, Wanted

if TYPE_CHECKING:
    from mlcc.api.tagging import Tagger
    from mlcc.training.tagging.records import LabelStatus

_VALUES = {YES: True, NO: False, UNSURE: None}
_BEST_FINDS = 4
_SECONDS_FOR_FINDS = 0.05  # in one refresh, so that many labels keep no question waiting


class Tagging:
    """The `Work` of `mlcc tag`. `finished` is called after each finish."""

    def __init__(self, tagger: "Tagger", who: str, finished: Callable[[], None]) -> None:
        self.who, self._tagger, self._finished = who, tagger, finished
        self.actions: dict[str, Callable[..., None]] = {
            "add": tagger.add_label,
            "describe": tagger.describe,
            "remove": tagger.remove_label,
            "goal": tagger.set_goal,
            "finish": self._start_finishing,
        }
        self._questions: list[Asked] = []  # all that were asked or shown, which alone may be served
        self._numbers: dict[tuple[str, str], int] = {}
        self._labels: list[dict[str, Any]] = []
        self._finds: dict[str, list[int]] = {}
        self._finds_keys: dict[str, object] = {}
        self._is_finishing = False
        self._outcome: dict[str, Any] | None = None  # of the last finish, until anything changes
        self._snapshot_at_finish: object = None

    def state(self) -> dict[str, Any]:
        progress = self._tagger.progress
        if not self._is_finishing:  # while it finishes, the tagger's lock would block the page
            self._labels = list(map(self._label, self._tagger.status()))
            if self._outcome and self._answers_snapshot() != self._snapshot_at_finish:
                self._outcome = None
        reading = None
        if not progress.can_check and not progress.error:
            reading = {"stage": progress.stage, "done": progress.done, "total": progress.total}
        return {
            "command": "tag",
            "title": self._tagger.path.name,
            "kind": {"images": "image", "texts": "text"}[self._tagger.kind],
            "who": self.who,
            "labels": self._labels,
            "goal": self._tagger.goal,
            "targets": {
                name: GOALS[name].target_text(value)
                for name, value in self._tagger.goal.items()
                if name in GOALS and GOALS[name].checked_target
            },
            "reading": reading,
            "problem": progress.error or "",
            "finishing": self._is_finishing,
            "outcome": self._outcome,
        }

    def ask(self, wanted: Wanted) -> list[Asked]:
        """Return the next questions of the label whose turn it is.

        Every label is taught before any is checked, since teaching again calls for more checks.
        """
        progress = self._tagger.progress
        if self._is_finishing or not progress.can_teach:
            return []

        def turn(status: "LabelStatus") -> tuple[bool, bool, int]:
            answers = status.checked if status.next == "check" else status.yes + status.no + status.unsure
            return status.name in wanted.busy_labels, status.next == "check", answers // ANSWERS_IN_A_TURN

        for status in sorted(self._tagger.status(), key=turn):
            if wanted.label not in (None, status.name):
                continue
            checks = status.next == "check" if wanted.checks is None else wanted.checks
            if (status.next == "done" and wanted.checks is None) or (checks and not progress.can_check):
                continue
            others = (self._questions[number] for number in wanted.excluded)
            excluded = [question.id for question in others if question.label == status.name]
            size = min(wanted.size, status.to_check) if checks and status.to_check else wanted.size
            if ids := self._tagger.ask(status.name, size, check=checks, exclude=excluded):
                return [self._question(key, status.name, checks) for key in ids]
        return []

    def record(self, answers: Sequence[Given], who: str) -> list[Asked]:
        questions = [self._questions[answer.number] for answer in answers]
        for label in dict.fromkeys(question.label for question in questions):
            values = {
                question.id: _VALUES[answer.value]
                for question, answer in zip(questions, answers, strict=True)
                if question.label == label
            }
            self._tagger.answer_many(label, values, who=who)
        return questions

    def content(self, number: int, view: str) -> Content:
        item = self._tagger.item(self._questions[number].id)
        return image_content(item, view) if isinstance(item, Path) else text_content(item)

    def has_question(self, number: int) -> bool:
        return 0 <= number < len(self._questions)

    def refresh(self) -> None:
        """Find the best items again for the labels that have changed."""
        progress, deadline = self._tagger.progress, time.monotonic() + _SECONDS_FOR_FINDS
        if self._is_finishing or progress.error:
            return
        for status in self._tagger.status():
            cache_key = (status.description, status.yes, status.no, progress.can_teach, progress.can_check)
            if self._finds_keys.get(status.name) != cache_key and time.monotonic() < deadline:
                best = self._tagger.best(status.name, _BEST_FINDS)
                self._finds[status.name] = [self._question(key, status.name).number for key in best]
                self._finds_keys[status.name] = cache_key

    def _question(self, key: str, label: str, checks: bool = False) -> Asked:
        if (key, label) not in self._numbers:
            self._numbers[key, label] = len(self._questions)
            self._questions.append(Asked(len(self._questions), key, label, checks=checks))
        return self._questions[self._numbers[key, label]]

    def _label(self, status: "LabelStatus") -> dict[str, Any]:
        return asdict(status) | {"finds": self._finds.get(status.name, [])}

    def _answers_snapshot(self) -> object:
        answers = attrgetter("name", "description", "yes", "no", "unsure", "checked")
        return self._tagger.goal, list(map(answers, self._tagger.status()))

    def _start_finishing(self) -> None:
        if not self._is_finishing:
            self._snapshot_at_finish = self._answers_snapshot()
            self._is_finishing, self._outcome = True, None
            threading.Thread(target=self._finish, daemon=True).start()

    def _finish(self) -> None:
        self._outcome = {"error": "Finishing failed. The terminal says why."}
        try:
            self._tagger.finish()
            goal, outcome = Goal.from_parameters(**self._tagger.goal), self._tagger.outcome
            self._outcome = {
                "labels": list(map(asdict, outcome)),
                "advice": advice_on_unmet_goals(goal, outcome),
                "canFallBack": can_fall_back(goal, outcome),
                "tags": str(self._tagger.tags_path),
                "nextCommand": self._tagger.next_command(),
            }
            self._finished()
        except (InputError, OSError) as error:
            self._outcome = {"error": str(error)}
        finally:
            self._is_finishing = False
