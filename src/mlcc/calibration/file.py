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
from mlcc.calibration.thresholds.goals import FALLBACKS, Goal
from mlcc.calibration.thresholds.rules import GOALS, THREE_WAY
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.slices import Slicing
from mlcc.errors import InputError, check_format_version
from mlcc.files import write_text
from mlcc.migrations.calibrators import upgraded_fields

FORMAT = "mlcc-calibrator"
FORMAT_VERSION = 4
_GOAL_NUMBERS = ("target", "confidence", "recall")


def file_fields(calibration: Calibration) -> dict[str, Any]:
    curve, hierarchy, sketches = calibration.curve, calibration.hierarchy, calibration.sketches
    if calibration.sparse and isinstance(curve, RankedCurve):
        curve = curve.at_first_rank  # `sparse` holds the rest
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "labels": list(calibration.labels),
        "named": calibration.named,
        "logits": calibration.logits,
        "logit_scale": calibration.logit_scale,
        "rows": calibration.rows,
        "grouped": calibration.grouped,
        "grouped_by": calibration.grouped_by,
        "from_answers": calibration.from_answers,
        "prevalence": with_nulls(calibration.prevalence),
        "moments": None if calibration.moments is None else calibration.moments.tolist(),
        "curve": {"name": calibration.curve_name, "form": curve.form, **curve.to_dict()},
        "goal": goal_fields(calibration.goal),
        "thresholds": _threshold_fields(calibration),
        "slices": _slice_fields(calibration),
        "sketches": sketches and {name: each._asdict() for name, each in sketches.items()},
        "added": calibration.added,
        "hierarchy": hierarchy
        and {child: parents for child, parents in hierarchy.parents.items() if parents},
        "sparse": _sparse_fields(calibration) if calibration.sparse else None,
    }


def goal_fields(goal: Goal) -> dict[str, Any]:
    own = {label: _plain_goal_fields(each) for label, each in goal.own.items()}
    return _plain_goal_fields(goal) | {"own": own, "fallback": goal.fallback}


def _plain_goal_fields(goal: Goal) -> dict[str, Any]:
    numbers = with_nulls(np.array([getattr(goal, key) for key in _GOAL_NUMBERS]))
    return {"name": goal.name, **dict(zip(_GOAL_NUMBERS, numbers, strict=True))}


def label_fields(calibration: Calibration) -> dict[str, dict[str, Any]]:
    """What the JSON of a result says of each label's thresholds."""
    thresholds = calibration.thresholds
    columns = map(with_nulls, (thresholds.values, thresholds.no_below, calibration.calibrated_thresholds))
    no_threshold, not_promised = calibration.no_threshold, calibration.not_promised
    return {
        name: {
            "threshold": value,
            "no_below": no_below,
            "calibrated_threshold": cut,
            "no_threshold": no_threshold.get(name),
            "not_promised": not_promised.get(name),
        }
        for name, value, no_below, cut in zip(calibration.labels, *columns, strict=True)
    }


def _threshold_fields(calibration: Calibration) -> dict[str, Any]:
    def side(thresholds: Thresholds) -> dict[str, Any]:
        return {
            "values": with_nulls(thresholds.values),
            "missing": {calibration.labels[label]: reason for label, reason in thresholds.reasons.items()},
            "unseen": with_nulls(np.array([thresholds.unseen]))[0],
        }

    thresholds = calibration.thresholds
    return side(thresholds) | {
        "scale": calibration.threshold_scale,
        "cuts": None if thresholds.cuts is None else with_nulls(thresholds.cuts),
        "calibrated": with_nulls(calibration.calibrated_thresholds),
        "lower": thresholds.lower and side(thresholds.lower),
    }


def _slice_fields(calibration: Calibration) -> dict[str, Any] | None:
    if calibration.slicing is None:
        return None
    thresholds = {name: _threshold_fields(calibration.for_slice(name)) for name in calibration.by_slice}
    return {"by": calibration.slicing.to_list(), "thresholds": thresholds}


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
    write_text(path, _json_text(file_fields(calibration)) + "\n", "calibrator")


def _json_text(value: Any, depth: int = 0) -> str:
    """Write JSON with a line for each field. A line for each number would take seconds for 100,000 labels."""
    if not (isinstance(value, dict) and value and depth < 2):
        return json.dumps(value, allow_nan=False, ensure_ascii=False)
    lines = (f"{' ' * depth} {_json_text(key)}: {_json_text(each, depth + 1)}" for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{' ' * depth}}}"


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
    if not fields.is_null("slices"):
        calibration = _with_slices(calibration, fields.part("slices"))
    if not fields.is_null("sketches"):
        names = list(fields.get("sketches", dict, "an object"))
        calibration = replace(calibration, sketches=sketches_from_fields(fields.part("sketches"), names))
    return calibration if fields.is_null("sparse") else _as_sparse(calibration, fields)


def _calibration(fields: JsonFields) -> Calibration:
    labels = fields.get("labels", list, "a list of names")
    if not (labels and all(isinstance(name, str) for name in labels) and len(set(labels)) == len(labels)):
        fields.fail("labels", "a list of distinct names")
    curve, goal = fields.part("curve"), _goal(fields, labels)
    if (logit_scale := float(fields.numbers("logit_scale", ()))) <= 0:
        fields.fail("logit_scale", "above 0")
    return Calibration(
        labels=labels,
        **{
            key: fields.get(key, bool, "true or false")
            for key in ("named", "logits", "grouped", "from_answers")
        },
        rows=fields.get("rows", int, "a count"),
        prevalence=fields.fractions("prevalence", len(labels), nulls=True),
        curve_name=curve.get("name", str, "text"),
        curve=FORMS[curve.choice("form", FORMS)].from_fields(curve, len(labels)),
        grouped_by=None if fields.is_null("grouped_by") else fields.get("grouped_by", str, "text"),
        logit_scale=logit_scale,
        goal=goal,
        thresholds=_thresholds(fields.part("thresholds"), labels, goal),
        moments=None if fields.is_null("moments") else fields.numbers("moments", (2, 2, len(labels))),
    )


def _with_hierarchy(calibration: Calibration, fields: JsonFields, source: str) -> Calibration:
    added, hierarchy = fields.get("added", int, "a count"), None
    if not fields.is_null("hierarchy"):
        parents = fields.get("hierarchy", dict, "an object")
        if not all(
            isinstance(names, list) and all(isinstance(name, str) for name in names)
            for names in parents.values()
        ):
            fields.fail("hierarchy", "an object from each child to a list of its parents")
        hierarchy = Hierarchy.from_pairs(
            ((child, name) for child, names in parents.items() for name in names), source
        )
    calibration = replace(calibration, hierarchy=hierarchy, added=added)
    expected = calibration.inputs if hierarchy is None else hierarchy.with_ancestors(calibration.inputs)
    labels_differ = fields.is_null("sparse") and expected != calibration.labels
    if not 0 <= added < len(calibration.labels) or labels_differ:
        fields.fail("added", "the number of labels that the hierarchy adds")
    return calibration


def _with_slices(calibration: Calibration, fields: JsonFields) -> Calibration:
    try:
        slicing = Slicing.from_list(fields.get("by", list, "a list"))
    except (InputError, OverflowError):
        fields.fail("by", "a list of columns with rising edges")
    by_slice = {
        name: _thresholds(fields.part("thresholds").part(name), calibration.labels, calibration.goal)
        for name in fields.get("thresholds", dict, "an object")
    }
    return replace(calibration, slicing=slicing, by_slice=by_slice)


def _as_sparse(calibration: Calibration, fields: JsonFields) -> Calibration:
    curve, part = calibration.curve, fields.part("sparse")
    if not isinstance(curve, BetaCurve):
        fields.part("curve").fail("form", "beta")
    if not part.is_null("d"):
        curve = RankedCurve.from_beta(curve, part.numbers("d", (len(calibration.labels),)))
    return replace(
        calibration,
        curve=replace(curve, shared=part.numbers("unseen", curve.coefficients.shape[1:])),
        sparse=True,
        per_file=part.get("per_file", bool, "true or false"),
    )


def _goal(fields: JsonFields, labels: list[str]) -> Goal:
    def plain(part: JsonFields) -> Goal:
        target, confidence, recall = (float(part.numbers(key, (), nulls=True)) for key in _GOAL_NUMBERS)
        return Goal(part.choice("name", GOALS), target, confidence, recall)

    part = fields.part("goal")
    own = {label: plain(part.part("own").part(label)) for label in part.get("own", dict, "an object")}
    fallback = None if part.is_null("fallback") else part.choice("fallback", FALLBACKS)
    unchecked = replace(plain(part), own=own, fallback=fallback)
    try:
        goal = Goal.from_parameters(**unchecked.parameters())
        goal.labels_by_part(labels)
    except InputError:
        fields.fail("goal", "a goal for its labels, with a target and a confidence that suit it")
    return goal


def _thresholds(fields: JsonFields, labels: list[str], goal: Goal) -> Thresholds:
    def side(part: JsonFields) -> Thresholds:
        values, missing = part.numbers("values", (len(labels),), nulls=True), part.part("missing")
        named = part.get("missing", dict, "an object")
        reasons = {
            label: missing.get(name, str, "the reason why that label has no guarantee")
            for label, (name, is_empty) in enumerate(zip(labels, np.isnan(values).tolist(), strict=True))
            if is_empty or name in named
        }
        return Thresholds(values, reasons=reasons, unseen=float(part.numbers("unseen", (), nulls=True)))

    has_cuts = any(part.rule.cuts for part in goal.parts())
    has_lower = any(part.name == THREE_WAY for part in goal.parts())
    return replace(
        side(fields),
        on_calibrated=fields.choice("scale", ("scores", "calibrated", "mixed")) != "scores",
        cuts=fields.fractions("cuts", len(labels), nulls=goal.has_guarantee) if has_cuts else None,
        lower=side(fields.part("lower")) if has_lower else None,
    )
