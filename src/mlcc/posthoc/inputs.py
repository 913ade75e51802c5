"""A `Calibrator`'s parameters and arguments, checked and in the forms that the library takes."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.applying import table_of_object
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import check_request
from mlcc.calibration.thresholds.goal_table import read_goals
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS, Goal
from mlcc.data import Table
from mlcc.data.frame_tables import has_other_column
from mlcc.data.hierarchy_files import as_hierarchy
from mlcc.data.object_pairs import as_scored
from mlcc.data.per_row import slices_of_rows
from mlcc.data.questions import are_questions
from mlcc.data.score_set import ScoreSet
from mlcc.data.selection import check_not_picked
from mlcc.data.slices import slicing_of
from mlcc.errors import InputError, listed, quoted
from mlcc.support import Kind

if TYPE_CHECKING:
    from mlcc.posthoc.calibrator import Calibrator


def checked_goal(calibrator: "Calibrator") -> Goal:
    """The goal that the parameters name, after all of them are checked."""
    parameters = {name: getattr(calibrator, name) for name in GOAL_PARAMETERS}
    if isinstance(calibrator.goals, str | PathLike):
        parameters["goals"] = read_goals(calibrator.goals)
    goal = Goal.from_parameters(**parameters)
    check_request(calibrator.curve, goal, Kind.of_scores(sparse=calibrator.sparse))
    return goal


def scored_rows(calibrator: "Calibrator", scores: Any, y: Any, **how: Any) -> ScoreSet:
    """Match and check scores and true labels, as the calibrator's parameters ask.

    `how` goes to `as_scored`.
    """
    if are_questions(y):
        raise InputError(
            "Of a calibrator's methods, only `fit` takes answers. `mlcc.estimate` then shows how it does."
        )
    hierarchy = as_hierarchy(calibrator.hierarchy)
    scored = as_scored(
        y,
        scores,
        logits=calibrator.logits,
        sparse=calibrator.sparse,
        hierarchy=hierarchy,
        overlap=calibrator.overlap,
        **how,
    )
    if not calibrator.known_only:
        check_not_picked(scored.selections, scored.source)
    return scored


def is_one_row(scores: Any) -> bool:
    """Whether it maps labels to single scores, and not columns to their values."""
    return isinstance(scores, Mapping) and (not scores or any(map(np.isscalar, scores.values())))


def new_rows(
    calibration: Calibration, scores: Any, by: Any, *, decisions: bool
) -> tuple[Table, NDArray | None]:
    """The scores, and each row's slice where the decisions depend on it."""
    slicing = calibration.slicing
    if slicing is None and by is not None:
        raise InputError("This calibrator has no slices. Pass by= to `fit` too, or leave it out here.")
    if is_one_row(scores):
        row = {str(key): value for key, value in scores.items()}
        table = _table_of_row(calibration, row, slicing.columns if slicing else ())
        if not (slicing and decisions):
            return table, None
        return table, slicing.names(row if by is None else by)
    if slicing is None:
        return table_of_object(calibration, scores), None
    if isinstance(by, list | tuple) and len(slicing.columns) == 1 and tuple(by) != slicing.columns:
        by = np.array(by, object)  # or the slices of a few rows would be taken for the names of columns
    _, columns = slicing_of(by, slicing)
    table = table_of_object(calibration, scores, columns)
    if not decisions:
        return table, None
    if missing := [name for name in columns if isinstance(name, str) and not has_other_column(table, name)]:
        raise InputError(
            f"The thresholds differ by slice, and the scores have no column {listed(missing)}. Give each "
            "row's slice as by=."
        )
    return table, slices_of_rows(slicing, columns, table)[1]


def _table_of_row(calibration: Calibration, row: dict[str, Any], not_labels: tuple[str, ...]) -> Table:
    if not calibration.has_every_score:
        return table_of_object(calibration, [{key: row[key] for key in row if key not in not_labels}])
    try:
        values = [row[label] for label in calibration.inputs]
    except KeyError as error:
        raise InputError(
            f"The row has no score for {quoted(error.args[0])}. Give one for each label."
        ) from None
    return table_of_object(calibration, [values])
