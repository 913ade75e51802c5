"""Calibrator files of older formats, and calibrators that older releases pickled."""

import math
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

# A pickle of release 0.1.0 names these classes, in modules that are gone.
_PICKLED_CLASSES = {
    "mlcc.posthoc.fileformat": "Record",
    "mlcc.posthoc.fitted": "Fitted",
    "mlcc.posthoc.goals": "Goal",
    "mlcc.posthoc.thresholds": "Thresholds",
    "mlcc.posthoc.curves.beta": "BetaCurve",
    "mlcc.posthoc.curves.isotonic": "IsotonicCurve",
    "mlcc.posthoc.curves.joint": "JointCurve",
}


def upgraded_fields(content: dict[str, Any]) -> dict[str, Any]:
    """The fields of a calibrator file of any format, as those of the newest. Nothing is checked here."""
    if content["format_version"] <= 1:
        content = content | {"moments": None}
        if isinstance(content.get("curve"), dict):
            content["curve"] = content["curve"] | {"clip": None}
    if content["format_version"] <= 2:
        content = content | {"added": 0, "hierarchy": None, "sparse": None}
    if content["format_version"] <= 3:
        content = {"sketches": None} | content  # format 3 began without them
        content |= {"logit_scale": 1.0, "grouped_by": None, "from_answers": False, "slices": None}
        unseen = (
            content["sparse"].get("unseen_threshold") if isinstance(content.get("sparse"), dict) else None
        )
        added: dict[str, dict[str, Any]] = {
            "goal": {"recall": None, "own": {}, "fallback": None},
            "thresholds": {"unseen": unseen, "lower": None},
        }
        content |= {key: content[key] | added[key] for key in added if isinstance(content.get(key), dict)}
    return content


def upgraded_pickle(state: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled `Calibrator`, with its newer parameters at their `defaults`."""
    state = defaults | state
    if "_record" in state:
        state["calibration_"] = _fields_of_record(state.pop("_record"))
    return state


def register_pickled_classes() -> None:
    """Put plain holders of attributes where the pickles of release 0.1.0 look for their classes."""
    for module, name in _PICKLED_CLASSES.items():
        sys.modules[module] = ModuleType(module)
        setattr(sys.modules[module], name, SimpleNamespace)


def _fields_of_record(record: Any) -> dict[str, Any]:
    """As a file of format 1."""
    fitted, thresholds = record.fitted, record.fitted.thresholds
    fields = {
        "format": "mlcc-calibrator",
        "format_version": 1,
        **{key: getattr(record, key) for key in ("labels", "named", "rows", "grouped")},
        "logits": fitted.logits,
        "prevalence": fitted.prevalence,
        "curve": {"name": record.curve_name} | _fields_of_curve(fitted.curve),
        "goal": vars(fitted.goal),
        "thresholds": {
            "scale": "calibrated" if thresholds.on_calibrated else "scores",
            "values": thresholds.values,
            "cuts": thresholds.cuts,
            "missing": {record.labels[label]: reason for label, reason in thresholds.reasons.items()},
        },
    }
    return _as_json(fields)


def _fields_of_curve(curve: Any) -> dict[str, Any]:
    if hasattr(curve, "knots"):
        return {"form": "isotonic", "knots": [{"x": x, "y": y} for x, y in curve.knots]}
    if hasattr(curve, "own"):
        others = {key: value for key, value in vars(curve).items() if key != "own"}
        return _fields_of_curve(curve.own) | others | {"form": "joint"}
    return {"form": "beta", "kappa": curve.kappa, **dict(zip("abc", curve.coefficients.T, strict=True))}


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _as_json(value.tolist())
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
