"""What a run takes over from the one that it resumes or replaces."""

from contextlib import suppress
from typing import Any

from mlcc.calibration.file import load_calibration
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS, Goal
from mlcc.console import note, silenced
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_ids
from mlcc.errors import InputError, listed
from mlcc.flags import as_flags
from mlcc.training.folder import RunFolder
from mlcc.training.labelled import NO_GROUPS
from mlcc.training.settings import Settings
from mlcc.training.splitting import EarlierSplit

_KEPT_ON_RESUMING = ("image_decoding", "regions", "drop_unlabelled", "engine", "curve", *GOAL_PARAMETERS)


def inherited_settings(
    out: RunFolder, given: dict[str, Any], *, resume: bool, overwrite: bool
) -> dict[str, Any]:
    """Return `given`, with whatever it leaves open taken from the run in `out`."""
    if resume and (begun := out.to_resume(overwrite=overwrite)):
        stored = begun.read_config()["settings"]
        before = {key: stored[key] for key in _KEPT_ON_RESUMING if key in stored}
        if not overwrite:  # today's defaults may differ from those that the run began with
            before |= {key: stored[key] for key in ("backbone", "stratify", "out_of_fold")}
            before |= {"method": "dclr"} if stored["method"] == "dclr" else {}
        if overwrite and stored["engine"] == "int8":  # it may start afresh, with settings that rule int8 out
            del before["engine"]
    elif overwrite and out.current.calibrator.exists():
        before = _settings_of_calibrator(out.current, given)
    else:
        return given
    if given.keys() & set(GOAL_PARAMETERS):
        before = {key: value for key, value in before.items() if key not in GOAL_PARAMETERS}
    return before | {key: value for key, value in given.items() if (key, value) != ("engine", "auto")}


def _settings_of_calibrator(run: RunFolder, given: dict[str, Any]) -> dict[str, Any]:
    """Return the curve and the goal of the run's calibrator.

    They come from its file and not from the config, since the user may have fitted it again.
    """
    try:
        calibration = load_calibration(run.calibrator)
    except InputError as error:
        if given.keys() & set(GOAL_PARAMETERS):
            return {}
        raise InputError(
            f"The goal of the run in {run.path} cannot be kept. {error} Or name the new run's goal, which "
            "for cuts at 0.5 is --miss-cost 1."
        ) from error
    goal = calibration.goal
    if not given.keys() & set(GOAL_PARAMETERS):
        if calibration.slicing is not None:
            raise InputError(
                f"The run in {run.path} has thresholds for each slice, which training cannot fit. Name a "
                f"goal for all rows, such as {_goal_in_words(goal.common) or '--miss-cost 1'}, and then run "
                "mlcc calibrate --by on the new run. Or train into another --out."
            )
        if not goal.is_default:
            note(f"Keeping the run's goal, {_goal_in_words(goal)}. For cuts at 0.5, add --miss-cost 1.")
    return {"curve": calibration.curve_name, **goal.parameters()}


def _goal_in_words(goal: Goal) -> str:
    given = goal.parameters()
    own = [f"with goals of their own for {listed(given.pop('goals'), 3)}"] if goal.own else []
    return " ".join(as_flags(given) + own)


def kept_hierarchy(run: RunFolder, labels: list[str]) -> Hierarchy | None:
    """Return the hierarchy that the user gave to the calibrator of the run that is being replaced."""
    hierarchy = None
    with suppress(InputError):  # `inherited_settings` has dealt with a file that cannot be read
        hierarchy = load_calibration(run.calibrator).hierarchy if run.calibrator.exists() else None
    if hierarchy is None or hierarchy.parents.keys().isdisjoint(labels):
        return None
    if lacking := hierarchy.with_ancestors(labels)[len(labels) :]:
        raise InputError(
            f"The calibrator of {run.path} has a hierarchy with {listed(lacking)}, which the new rows lack. "
            "Add those labels, or choose another --out."
        )
    return hierarchy


def earlier_split(out: RunFolder, settings: Settings, *, is_grouped: bool) -> EarlierSplit:
    """How the finished run in `out` split its own data, unless another split is asked for."""
    run = out.current
    if not (run.finished and run.held_out_labels.exists()):
        return EarlierSplit()
    config = run.read_config()
    before = config["settings"]
    if config["inputs"]["validation_rows"] or before["out_of_fold"]:
        return EarlierSplit()
    if is_grouped and config["inputs"]["training_groups"] == NO_GROUPS:
        return EarlierSplit()  # its held-out rows lie in most of the groups, which would all be held out
    if (before["holdout"], before["split_seed"]) != (settings.holdout, settings.split_seed):
        return EarlierSplit()
    with silenced():
        return EarlierSplit(
            frozenset(read_ids(run.held_out_labels, ReadOptions(header=True))),
            config["inputs"]["training_rows"],
        )
