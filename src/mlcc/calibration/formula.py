"""A whole calibrator as a formula over the arrays of any library, so that a graph can be traced from it."""

from collections.abc import Callable
from types import ModuleType

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.scales import Array, constant
from mlcc.data.checks import LARGEST_LOGIT
from mlcc.errors import InputError
from mlcc.metrics.arithmetic import EPSILON


def decision_formula(calibration: Calibration, xp: ModuleType) -> Callable[[Array], tuple[Array, ...]]:
    """Build a function from N × C logits in float64 to the probabilities, a mask of yes and a mask of no.

    `xp` is the array library: numpy, torch or their like. Where neither mask is set, a person must decide.
    """
    if calibration.slicing is not None:
        raise InputError(
            "A calibrator with thresholds for each slice cannot be exported, as the model does not know a "
            "row's slice. Fit one without --by."
        )
    if calibration.hierarchy is not None:
        raise InputError(
            "A calibrator with a hierarchy cannot be exported, as it puts each row in order in a loop. Fit "
            "one without --hierarchy."
        )
    curve, thresholds = calibration.curve.formula(xp), calibration.thresholds
    yes_from, no_below = constant(xp, thresholds.values), constant(xp, thresholds.no_below)
    reads_calibrated = constant(xp, thresholds.reads_calibrated)
    scale = constant(xp, [calibration.logit_scale])
    # Plain numbers would be exported as float32.
    zero, least, most = (constant(xp, [value]) for value in (0, EPSILON, 1 - EPSILON))
    lowest, highest = (constant(xp, [value]) for value in (-LARGEST_LOGIT, LARGEST_LOGIT))

    def sigmoid(z: Array) -> Array:
        """Written out, since ONNX Runtime's own is too rough in the tails to take logarithms of."""
        return 1 / (1 + xp.exp(-z))

    def formula(z: Array) -> tuple[Array, ...]:
        given = z if calibration.logits else sigmoid(z)
        z = z / scale
        p = xp.minimum(xp.maximum(sigmoid(z), least), most)
        if calibration.logits:
            z = xp.minimum(xp.maximum(z, lowest), highest)
            tail = xp.log(1 + xp.exp(-xp.abs(z)))
            log_p, log_q = xp.minimum(z, zero) - tail, xp.minimum(-z, zero) - tail
        else:
            log_p, log_q = xp.log(p), xp.log(1 - p)
        calibrated = sigmoid(curve(p, log_p, log_q))
        compared = xp.where(reads_calibrated > zero, calibrated, given)
        return calibrated, compared >= yes_from, compared < no_below

    return formula
