"""The table of `--goals`: a column `label`, and a column for each goal."""

from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

from mlcc.calibration.thresholds.rules import GOAL_FLAGS, GOALS
from mlcc.data.sources import check_exists
from mlcc.data.tables.formats import open_sheet
from mlcc.errors import InputError, did_you_mean, listed, quoted

_COLUMNS = ("label", *GOAL_FLAGS, "confidence")
_SWITCHES = {"1": True, "1.0": True, "true": True, "yes": True, "x": True}
_SWITCHES |= {"0": False, "0.0": False, "false": False, "no": False}


def read_goals(path: str | PathLike[str], encoding: str | None = None) -> dict[str, dict[str, Any]]:
    """Each label's own goal, as `Calibrator(goals=...)` takes it. A row with no goal keeps the common one."""
    check_exists(Path(path))
    sheet = open_sheet(Path(path), header=True, encoding=encoding)
    names = [name.lower().lstrip("-").replace("-", "_").replace(" ", "_") for name in sheet.header]
    columns = dict(zip(names, map(sheet.texts, sheet.whole()), strict=True))
    if "label" not in columns or len(columns) < len(names):
        raise InputError(
            f"{path} should have one column 'label' and one for each goal, such as 'recall'. "
            f"It has {listed(sheet.header)}."
        )
    columns = {name: cells for name, cells in columns.items() if name == "label" or any(cells)}
    if unknown := next((name for name in columns if name not in _COLUMNS), None):
        raise InputError(
            f"{path} has a column {quoted(unknown)}, which is no goal.{did_you_mean(unknown, _COLUMNS)} "
            "Name it as the goal's flag, or take it out."
        )
    labels = columns.pop("label")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{path} has more than one row for {listed(repeated)}. Give each label one.")
    goals = {}
    for row, label in enumerate(labels):
        goal = {name: _value(cells[row], name, label, path) for name, cells in columns.items() if cells[row]}
        if any(value is not False for name, value in goal.items() if name != "confidence"):
            goals[label] = goal
        elif "confidence" in goal:
            raise InputError(f"{path} gives {quoted(label)} a confidence and no goal. Add its goal.")
    return goals


def _value(cell: str, column: str, label: str, path: object) -> float | bool:
    is_switch = column in GOALS and GOALS[column].checked_target is None
    try:
        if is_switch:
            return _SWITCHES[cell.lower()]
        number = float(cell.removesuffix("%").replace(",", "."))
    except (KeyError, ValueError):
        wanted = "yes or no" if is_switch else "a number such as 0.9"
        raise InputError(
            f"{path} has {quoted(cell)} as the {column} of {quoted(label)}. Give {wanted}, or leave it empty."
        ) from None
    return round(number / 100, 12) if cell.endswith("%") else number
