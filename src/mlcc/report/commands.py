"""The commands that a result offers: for the shell where the scores came from files, else for Python."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.thresholds.goals import DEFAULT_CONFIDENCE
from mlcc.console import silenced
from mlcc.data.groups import UNNAMED_GROUPS
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS
from mlcc.data.score_set import ScoreSet
from mlcc.data.sources import open_source, origin_of
from mlcc.files import unused_name
from mlcc.flags import as_flags, mlcc_command
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.score_format import PROBABILITIES_AS_LOGITS, SOFTMAX
from mlcc.report.answer import FOR_EACH_SLICE, Answer

if TYPE_CHECKING:
    from mlcc.calibration.fitted import Calibration

_FLAGS_FOR_COLUMNS = ("id", "ignore", "label_column", "score_column")
_FLAGS_FOR_SCORES = ("score_prefix", "score_header", "encoding")


@dataclass(frozen=True)
class PythonCommands:
    """Builds the next step as a line of Python. `Commands` builds it for the shell instead."""

    calibrator_name: str = field(default="calibrator", kw_only=True)

    def after(self, evaluation: Evaluation, answer: Answer, applied: "Calibration | None" = None) -> str:
        """Return the command for the answer's next step, if any. `applied` is what calibrated the scores."""
        if evaluation.mixup == PROBABILITIES_AS_LOGITS:
            return self.evaluate(evaluation.scored)
        if "mlcc calibrate" not in answer.next_step:
            return self.apply(applied) if applied is not None and answer.mood != "fault" else ""
        settings = settings_of(applied) | applied.goal.parameters() if applied else {}
        if evaluation.mixup == SOFTMAX:
            settings["curve"] = "joint"
        if answer.next_step == FOR_EACH_SLICE and (slicing := evaluation.scored.slicing):
            settings["by"] = slicing.arguments()
        return self.calibrate(evaluation.scored, settings)

    def evaluate(self, scored: ScoreSet) -> str:
        given = "".join(
            f", {name}=True" for name in _all_settings(scored, {"logits": False, "known_only": False})
        )
        return f"result = mlcc.evaluate(y_true, y_score{given})"

    def calibrate(self, scored: ScoreSet, settings: dict[str, Any]) -> str:
        given = [
            f"{name}={value!r}" for name, value in _all_settings(scored, settings).items() if name != "by"
        ]
        if scored.hierarchy is not None:
            given.append("hierarchy=hierarchy")
        rows = ""
        if scored.groups is not None:
            came_without_column = scored.grouped_by == UNNAMED_GROUPS
            rows += ", groups=groups" if came_without_column else f", groups={scored.grouped_by!r}"
        if "by" in settings:
            rows += ", by=by"
        return f"calibrator = mlcc.Calibrator({', '.join(given)}).fit(y_score, y_true{rows})"

    def apply(self, calibration: "Calibration") -> str:
        """Return the command that applies the calibrator to the scores at hand, since no others are known."""
        if calibration.goal.is_default:
            return f"probabilities = {self.calibrator_name}.predict_proba(y_score)"
        by = ", by=by" if calibration.slicing else ""
        return f"decisions = {self.calibrator_name}.predict(y_score{by})"


PYTHON = PythonCommands()


@dataclass(frozen=True)
class Commands(PythonCommands):
    scores: Path
    truth: Path
    flags: list[str] = field(default_factory=list)  # the flags for reading both files, and any --goals
    calibrator: Path | None = None
    replaces: bool = False  # whether a new fit should overwrite that calibrator
    reading: ReadOptions = DEFAULTS  # what those flags say

    def evaluate(self, scored: ScoreSet) -> str:
        flags = as_flags(_all_settings(scored, {"logits": False, "known_only": False}))
        return mlcc_command("evaluate", self.scores, self.truth, *self.flags, *flags)

    def calibrate(self, scored: ScoreSet, settings: dict[str, Any]) -> str:
        """Return the command, or an empty string where it would need a file that only the user knows."""
        files = {"--hierarchy": scored.hierarchy, "--goals": settings.get("goals")}
        if any(needed is not None and flag not in self.flags for flag, needed in files.items()):
            return ""
        flags = list(self.flags)
        for column in (each.rpartition(":")[0] or each for each in settings.get("by", ())):
            flags = _without(flags, "--ignore", column)
        flags += as_flags(_all_settings(scored, settings | {"goals": False}))
        if self.replaces:
            return mlcc_command("calibrate", self.scores, self.truth, "--out", self.calibrator, *flags)
        out, report = (unused_name(f"{self.scores.stem}-calibration.{kind}") for kind in ("json", "html"))
        return mlcc_command("calibrate", self.scores, self.truth, "--out", out, "--report", report, *flags)

    def apply(self, calibration: "Calibration") -> str:
        assert self.calibrator is not None
        flags, stem = self._flags_for_scores(calibration), str(self.calibrator.with_suffix(""))
        if not self.replaces:  # one calibrator meets many files of scores, and each needs its own output
            stem += f"-{self.scores.stem}"
        if calibration.refers:
            flags += ["--questions", str(unused_name(f"{stem}-questions.csv"))]
        elif not calibration.goal.is_default:
            flags.append("--decisions")
        out = unused_name(f"{stem}-{'probabilities' if calibration.goal.is_default else 'decisions'}.csv")
        return mlcc_command("apply", self.calibrator, self.scores, *flags, "--out", out)

    def _flags_for_scores(self, calibration: "Calibration") -> list[str]:
        """Return the reading flags for the scores alone, since `apply` refuses those of the true labels."""
        given, slicing = self.reading.keywords(), calibration.slicing
        if not given and slicing is None:
            return []
        with silenced():
            source = open_source(self.scores, self.reading, truth=False)
        settings = {
            name: [each for each in given.get(name, ()) if each in source.header]
            for name in _FLAGS_FOR_COLUMNS
        }
        settings |= {name: given[name] for name in _FLAGS_FOR_SCORES if name in given}
        settings["sheet"] = list(filter(None, [origin_of(source, self.reading)["sheet"]]))
        if "split" in given and "split" in source.header:
            settings["split"] = given["split"]
        if slicing is not None and not set(slicing.columns) <= set(source.header):
            settings["slices"] = [str(self.truth)]
        return as_flags(settings)


def settings_of(calibration: "Calibration") -> dict[str, Any]:
    """Return the settings that would fit this calibration again, apart from its goal."""
    curve = {} if calibration.curve_name == DEFAULT_CURVE else {"curve": calibration.curve_name}
    by = {} if calibration.slicing is None else {"by": calibration.slicing.arguments()}
    return {"logits": calibration.logits} | curve | by


def _all_settings(scored: ScoreSet, settings: dict[str, Any]) -> dict[str, Any]:
    """Add the settings that the scores imply, and keep only those that differ from their defaults."""
    known_only = any(selection.matters for selection in scored.selections.values())
    given = {"logits": scored.logits, "sparse": scored.sparse, "known_only": known_only} | settings
    defaults = {"confidence": DEFAULT_CONFIDENCE}
    return {name: value for name, value in given.items() if value != defaults.get(name, False)}


def _without(flags: list[str], *pair: str) -> list[str]:
    at = next((at for at in range(len(flags)) if tuple(flags[at : at + 2]) == pair), len(flags))
    return flags[:at] + flags[at + 2 :]
