"""Calibrators and thresholds, fitted to a trained model's scores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlcc.calibration.curves import CurveFamily, register_curve
    from mlcc.posthoc.assessment import Assessment
    from mlcc.posthoc.calibrator import Calibrator
    from mlcc.posthoc.cross_fitting import cross_fit

_HOMES = {
    "Assessment": "mlcc.posthoc.assessment",
    "Calibrator": "mlcc.posthoc.calibrator",
    "CurveFamily": "mlcc.calibration.curves",
    "cross_fit": "mlcc.posthoc.cross_fitting",
    "register_curve": "mlcc.calibration.curves",
}
__all__ = ["Assessment", "Calibrator", "CurveFamily", "cross_fit", "register_curve"]


def __getattr__(name: str) -> Any:
    """Imported on first use, since the commands need no scikit-learn and it takes a second to load."""
    if name not in __all__:
        raise AttributeError(f"module 'mlcc.posthoc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
