"""The calibrator file: strict JSON that holds numbers and names, and nothing that runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.calibration.curves import FORMS
from mlcc.calibration.curves.beta import BetaCurve, RankedCurve
from mlcc.calibration.drift import sketches_from_fields
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.json_fields import JsonFields, with_nulls
from mlcc.calibration.thresholds.cuts import Thresholds
from mlcc.calibration.thresholds.goals import GOALS, Goal
from mlcc.data.hierarchy import Hierarchy
from mlcc.errors import InputError, check_format_version
from mlcc.files import write_text
from mlcc.migrations.calibrators import upgraded_fields

FORMAT = "mlcc-calibrator"
FORMAT_VERSION = 3


def file_fields(calibration: Calibration) -> dict[str, Any]:
    curve, thresholds, hierarchy = calibration.curve, calibration.thresholds, calibration.hierarchy
    if calibration.sparse and isinstance(curve, RankedCurve):
        curve = curve.at_first_rank  # `sparse` holds the rest
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "labels": list(calibration.labels),
        "named": calibration.named,
        "logits": calibration.logits,
        "rows": calibration.rows,
        "grouped": calibration.grouped,
        "prevalence": with_nulls(calibration.prevalence),
        "moments": None if calibration.moments is None else calibration.moments.tolist(),
        "curve": {"name": calibration.curve_name, "form": curve.form, **curve.to_dict()},
        "goal": goal_fields(calibration.goal),
        "thresholds": {
            "scale": calibration.threshold_scale,
            "values": with_nulls(thresholds.values),
            "cuts": None if thresholds.cuts is None else thresholds.cuts.tolist(),
            "calibrated": with_nulls(calibration.calibrated_thresholds),
            "missing": calibration.no_threshold,
        },
        "sketches": calibration.sketches
        and {name: each._asdict() for name, each in calibration.sketches.items()},
        "added": calibration.added,
        "hierarchy": hierarchy
        and {child: parents for child, parents in hierarchy.parents.items() if parents},
        "sparse": _sparse_fields(calibration) if calibration.sparse else None,
    }


def goal_fields(goal: Goal) -> dict[str, Any]:
    target, confidence = with_nulls(np.array([goal.target, goal.confidence]))
    return {"name": goal.name, "target": target, "confidence": confidence}


def _sparse_fields(calibration: Calibration) -> dict[str, Any]:
    curve = calibration.curve
    assert isinstance(curve, BetaCurve) and curve.shared is not None
    return {
        "d": curve.coefficients[:, -1].tolist() if isinstance(curve, RankedCurve) else None,
        "unseen": curve.shared.tolist(),
        "unseen_threshold": with_nulls(np.array([calibration.thresholds.unseen]))[0],
        "per_file": calibration.per_file,
    }


def save_calibration(calibration: Calibration, path: str | Path) -> None:
    text = json.dumps(file_fields(calibration), indent=1, allow_nan=False, ensure_ascii=False)
    write_text(path, text + "\n", "calibrator")


def load_calibration(path: str | Path) -> Calibration:
    try:
        content = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a calibrator, or is damaged: it is not valid JSON ({error}). "
            "Give a file that `mlcc calibrate` wrote."
        ) from None
    return from_file_fields(content, str(path))


def from_file_fields(content: Any, source: str) -> Calibration:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{source} is not a calibrator. Give a file that `mlcc calibrate` wrote.")
    check_format_version(source, content.get("format_version"), FORMAT_VERSION)
    fields = JsonFields(upgraded_fields(content), source)
    calibration = _with_hierarchy(_calibration(fields), fields, source)
    if not fields.is_null("sketches"):
        names = list(fields.get("sketches", dict, "an object"))
        calibration = replace(calibration, sketches=sketches_from_fields(fields.part("sketches"), names))
    return calibration if fields.is_null("sparse") else _as_sparse(calibration, fields)


def _calibration(fields: JsonFields) -> Calibration:
    labels = fields.get("labels", list, "a list of names")
    if not (labels and all(isinstance(name, str) for name in labels) and len(set(labels)) == len(labels)):
        fields.fail("labels", "a list of distinct names")
    curve, goal = fields.part("curve"), _goal(fields)
    return Calibration(
        labels=labels,
        **{key: fields.get(key, bool, "true or false") for key in ("named", "logits", "grouped")},
        rows=fields.get("rows", int, "a count"),
        prevalence=fields.fractions("prevalence", len(labels), nulls=True),
        curve_name=curve.get("name", str, "text"),
        curve=FORMS[curve.choice("form", FORMS)].from_fields(curve, len(labels)),
        goal=goal,
        thresholds=_thresholds(fields.part("thresholds"), labels, goal),
        moments=None if fields.is_null("moments") else fields.numbers("moments", (2, 2, len(labels))),
    )


def _with_hierarchy(calibration: Calibration, fields: JsonFields, source: str) -> Calibration:
    added, hierarchy = fields.get("added", int, "a count"), None
    if not fields.is_null("hierarchy"):
        parents = fields.get("hierarchy", dict, "an object")
        if not all(
            isinstance(up, list) and all(isinstance(name, str) for name in up) for up in parents.values()
        ):
            fields.fail("hierarchy", "an object from each child to a list of its parents")
        hierarchy = Hierarchy.from_pairs(
            ((child, name) for child, up in parents.items() for name in up), source
        )
    calibration = replace(calibration, hierarchy=hierarchy, added=added)
    made = calibration.inputs if hierarchy is None else hierarchy.with_ancestors(calibration.inputs)
    if not 0 <= added < len(calibration.labels) or (fields.is_null("sparse") and made != calibration.labels):
        fields.fail("added", "the number of labels that the hierarchy adds")
    return calibration


def _as_sparse(calibration: Calibration, fields: JsonFields) -> Calibration:
    curve, part = calibration.curve, fields.part("sparse")
    if not isinstance(curve, BetaCurve):
        fields.part("curve").fail("form", "beta")
    if not part.is_null("d"):
        curve = RankedCurve.from_beta(curve, part.numbers("d", (len(calibration.labels),)))
    unseen_threshold = float(part.numbers("unseen_threshold", (), nulls=True))
    return replace(
        calibration,
        curve=replace(curve, shared=part.numbers("unseen", curve.coefficients.shape[1:])),
        thresholds=replace(calibration.thresholds, unseen=unseen_threshold),
        sparse=True,
        per_file=part.get("per_file", bool, "true or false"),
    )


def _goal(fields: JsonFields) -> Goal:
    part = fields.part("goal")
    numbers = (float(part.numbers(key, (), nulls=True)) for key in ("target", "confidence"))
    goal = Goal(part.choice("name", GOALS), *numbers)
    try:
        return Goal.from_parameters(**goal.parameters())
    except InputError:
        fields.fail("goal", "a goal with a target and a confidence that suit it")


def _thresholds(fields: JsonFields, labels: list[str], goal: Goal) -> Thresholds:
    values = fields.numbers("values", (len(labels),), nulls=True)
    missing = fields.part("missing")
    return Thresholds(
        values,
        on_calibrated=fields.choice("scale", ("scores", "calibrated")) == "calibrated",
        cuts=None if goal.rule.cuts is None else fields.fractions("cuts", len(labels)),
        reasons={
            label: missing.get(labels[label], str, "the reason why that label has no threshold")
            for label in np.flatnonzero(np.isnan(values)).tolist()
        },
    )
