"""The options of `evaluate` and `compare`, checked."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.fitted import Calibration
from mlcc.data.frames import frame_like, is_frame
from mlcc.data.score_set import ScoreSet
from mlcc.data.selection import check_not_picked
from mlcc.errors import InputError, listed

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator

MAX_BINS = 1000


def check_bins(bins: Any) -> None:
    if not isinstance(bins, Integral) or not 1 <= int(bins) <= MAX_BINS:
        raise InputError(f"The number of bins is {bins!r}. Give a whole number from 1 to {MAX_BINS:,}.")


def calibration_of(calibrator: "Calibrator | None", *, logits: bool, sparse: bool) -> Calibration | None:
    """A calibrator remembers whether its scores are logits or top-k. The options must agree with it."""
    if calibrator is None:
        return None
    if not hasattr(calibrator, "calibration_"):
        raise InputError("calibrator= needs a fitted Calibrator. Fit one, or open a file with mlcc.load.")
    check_scale_options(calibrator.calibration_, logits=logits, sparse=sparse)
    return calibrator.calibration_


def check_scale_options(calibration: Calibration, *, logits: bool = False, sparse: bool = False) -> None:
    if logits and not calibration.logits:
        raise InputError(
            "The scores are said to be logits, but the calibrator was fitted on probabilities. Give it "
            "probabilities, or fit one on logits."
        )
    if sparse and not calibration.sparse:
        raise InputError(
            "The scores are said to be sparse, but the calibrator was fitted on a score for every label. Fit "
            "one on top-k scores, with --sparse."
        )


def check_fair_sample(scored: ScoreSet, known_only: bool) -> None:
    """Refuse true labels that are known mostly for entries picked by their score.

    Figures from those say little of the other rows.
    """
    if known_only:
        return
    if not scored.unlisted_checked:
        raise InputError(
            "The true labels leave many unlisted pairs unknown, so misses go uncounted, and recall, F1 and "
            "nDCG would be too high. If a pair that they do not give is absent, pass --blank absent. For "
            "figures of the known entries alone, pass --known-only."
        )
    check_not_picked(scored.selections, scored.source)


def as_frame_like(given: Any, columns: dict[str, list[Any]]) -> Any:
    """As a frame of the same library, where one was given."""
    return frame_like(given, columns) if is_frame(given) else columns


def per_label_thresholds(thresholds: Any, labels: Sequence[str], logits: bool) -> NDArray[np.float64]:
    if hasattr(thresholds, "items"):
        by_name = {str(name): value for name, value in thresholds.items()}
        if missing := [name for name in labels if name not in by_name]:
            raise InputError(f"thresholds has no value for {listed(missing)}. Give NaN to leave a label out.")
        thresholds = [by_name[name] for name in labels]
    try:
        cuts = np.broadcast_to(np.asarray(thresholds, dtype=np.float64), len(labels))
    except (TypeError, ValueError):
        raise InputError(
            f"thresholds should be one number, or one for each of {len(labels):,} labels."
        ) from None
    # A cut just above 1 is how a calibrator says "never".
    if not logits and (stray := cuts[(cuts < 0) | (cuts > 1 + 1e-9)]).size:
        raise InputError(f"A threshold is {stray[0]:g}, but the scores are probabilities, from 0 to 1.")
    return cuts
