"""The commands that a page offers: for the shell where the scores came from files, else for Python."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.thresholds.goals import DEFAULT_CONFIDENCE
from mlcc.data.score_set import ScoreSet
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.score_format import PROBABILITIES_AS_LOGITS, SOFTMAX
from mlcc.report.answer import FOR_EACH_SLICE, Answer

if TYPE_CHECKING:
    from mlcc.calibration.fitted import Calibration


@dataclass(frozen=True)
class PythonCommands:
    def after(self, evaluation: Evaluation, answer: Answer, applied: "Calibration | None" = None) -> str:
        """What the answer's next step names, if it names a command. `applied` is what made these scores."""
        if evaluation.mixup == PROBABILITIES_AS_LOGITS:
            return self.evaluate(evaluation.scored)
        if "mlcc calibrate" not in answer.next_step:
            return self.apply() if applied is not None and answer.mood != "fault" else ""
        settings = settings_of(applied) | applied.goal.parameters() if applied else {}
        if applied and applied.grouped and evaluation.scored.groups is None:
            settings["group"] = "COLUMN"  # which the file does not name
        if evaluation.mixup == SOFTMAX:
            settings["curve"] = "joint"
        return self.calibrate(evaluation.scored, settings, of_a_slice=answer.next_step == FOR_EACH_SLICE)

    def evaluate(self, scored: ScoreSet) -> str:
        return f"result = mlcc.evaluate(y_true, y_score{', sparse=True' * scored.sparse})"

    def calibrate(self, scored: ScoreSet, settings: dict[str, Any], *, of_a_slice: bool = False) -> str:
        given = [
            f"{name}={value!r}" for name, value in _all_settings(scored, settings).items() if name != "group"
        ]
        given += ["hierarchy=hierarchy"] * (scored.hierarchy is not None)
        rows = "[in_slice]" * of_a_slice
        groups = f", groups=groups{rows}" * (scored.groups is not None or "group" in settings)
        return f"calibrator = mlcc.Calibrator({', '.join(given)}).fit(y_score{rows}, y_true{rows}{groups})"

    def apply(self) -> str:
        return "probabilities = calibrator.predict_proba(new_scores)"


PYTHON = PythonCommands()


@dataclass(frozen=True)
class Commands(PythonCommands):
    scores: Path
    truth: Path
    flags: list[str] = field(default_factory=list)  # that say how to read the two
    calibrator: Path | None = None
    replaces: bool = False  # whether to calibrate is to write that calibrator again

    def evaluate(self, scored: ScoreSet) -> str:
        return _line("evaluate", self.scores, self.truth, *self.flags, *["--sparse"] * scored.sparse)

    def calibrate(self, scored: ScoreSet, settings: dict[str, Any], *, of_a_slice: bool = False) -> str:
        scores = Path(f"one-slice{self.scores.suffix}") if of_a_slice else self.scores
        flags = list(self.flags)
        for name, value in _all_settings(scored, settings).items():
            flags.append(f"--{name.replace('_', '-')}")
            if value is not True:
                flags.append(str(value).removesuffix(".0"))
        if scored.hierarchy is not None and "--hierarchy" not in flags:
            flags += ["--hierarchy", "FILE"]
        if self.replaces:
            return _line("calibrate", scores, self.truth, "--out", self.calibrator, *flags)
        out, report = (_unused(scores.stem, suffix) for suffix in (".json", ".html"))
        return _line("calibrate", scores, self.truth, "--out", out, "--report", report, *flags)

    def apply(self) -> str:
        new = f"new-scores{self.scores.suffix}"
        return _line("apply", self.calibrator, new, "--out", "probabilities.csv")


def settings_of(calibration: "Calibration") -> dict[str, Any]:
    """All but its goal."""
    curve = {} if calibration.curve_name == DEFAULT_CURVE else {"curve": calibration.curve_name}
    return {"logits": calibration.logits} | curve


def _all_settings(scored: ScoreSet, settings: dict[str, Any]) -> dict[str, Any]:
    given = {"logits": scored.logits, "sparse": scored.sparse} | settings
    given["known_only"] = any(selection.matters for selection in scored.selections.values())
    defaults = {"confidence": DEFAULT_CONFIDENCE}
    return {name: value for name, value in given.items() if value != defaults.get(name, False)}


def _unused(stem: str, suffix: str) -> Path:
    """So that a pasted command replaces nothing that was there when the page was made."""
    names = (Path(f"{stem}-calibration{f'-{n}' * (n > 1)}{suffix}") for n in range(1, 10_000))
    return next(name for name in names if not name.exists())


def _line(*words: object) -> str:
    return shlex.join(["mlcc", *map(str, words)])
