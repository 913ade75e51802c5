"""The options of `evaluate` and `compare`, checked."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data import ScoredLabels
from mlcc.data.checks import SPARSE_FLAG
from mlcc.data.frames import frame_like, is_frame
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.errors import InputError, listed

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator

MOST_BINS = 1000


def check_bins(bins: Any) -> None:
    if not isinstance(bins, Integral) or not 1 <= int(bins) <= MOST_BINS:
        raise InputError(f"The number of bins is {bins!r}. Give a whole number from 1 to {MOST_BINS:,}.")


def scale_of(calibrator: "Calibrator", logits: bool) -> bool:
    """Whether the scores are logits, which a calibrator remembers."""
    if not hasattr(calibrator, "calibration_"):
        raise InputError("calibrator= needs a fitted Calibrator. Fit one, or open a file with mlcc.load.")
    if logits and not calibrator.calibration_.logits:
        raise InputError(
            "The scores are said to be logits, but the calibrator was fitted on probabilities. Give it "
            "probabilities, or fit one on logits."
        )
    return calibrator.calibration_.logits


def sparsity_of(calibrator: "Calibrator", sparse: bool) -> bool:
    """Whether the scores are top-k, which a calibrator remembers too."""
    from mlcc.posthoc.stores import as_sparse

    return as_sparse(calibrator.calibration_, sparse) is not None


def check_train_labels(train_labels: Any, sparse: bool) -> None:
    if train_labels is not None and not sparse:
        raise InputError(f"The labels of the training rows are of use only with {SPARSE_FLAG}.")


def check_fair_sample(scored: ScoredLabels | SparseScoredLabels, known_only: bool) -> None:
    """Figures from entries that were picked by their score say little of the other rows."""
    if known_only:
        return
    if isinstance(scored, SparseScoredLabels) and not scored.unlisted_checked:
        raise InputError(
            "The true labels leave many unlisted pairs unknown, so misses go uncounted, and recall, F1 and "
            "nDCG would be too high. If a pair that they do not give is absent, pass --blank absent. For "
            "figures of the known entries alone, pass --known-only."
        )
    if biased := [selection for selection in scored.selections.values() if selection.matters]:
        raise InputError(
            f"The true labels look picked by their score in {scored.source}, so the figures would not be "
            f"those of all rows: at worst, {max(biased, key=lambda selection: selection.bias)}. For figures "
            "of all rows, check the entries that `mlcc sample` draws. For figures of the known entries "
            "alone, pass --known-only."
        )


def as_frame_if(given: Any, columns: dict[str, list[Any]]) -> Any:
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
