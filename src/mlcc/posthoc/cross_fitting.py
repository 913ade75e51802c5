"""`cross_fit`: calibrated probabilities for the rows that a calibrator is fitted on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.cross_validation import cross_fitted_probabilities
from mlcc.calibration.fitting import check_request
from mlcc.calibration.thresholds.goals import Goal
from mlcc.posthoc.calibrator import Calibrator
from mlcc.posthoc.inputs import scored_rows
from mlcc.support import Kind


def cross_fit(
    calibrator: Calibrator, scores: Any, y: Any, *, groups: Any = None, sample_weight: Any = None
) -> NDArray[np.floating]:
    """Calibrated probabilities for the rows at hand, each from a fit that did not see it.

    The rows are dealt into five folds. `Calibrator.assess` does the same, and gives the figures too.

    Parameters
    ----------
    calibrator : Calibrator
        It names the curve and the scale of the scores, and is left as it is.
    scores : array-like of shape (n_rows, n_labels)
        The model's scores, for rows that it was not trained on.
    y : array-like of shape (n_rows, n_labels)
        The true labels: 0, 1, or NaN for unknown. Two data frames are matched by column name and by id.
    groups : array-like of shape (n_rows,) or str, optional
        Rows with one value belong together (a patient, a site): they stay in one fold.
        It may be the name of a frame's column. A pandas series goes by its index.
    sample_weight : array-like of shape (n_rows,) or str, optional
        How many rows each row stands for in the fits.

    Returns
    -------
    ndarray of shape (n_rows, n_labels)
        In the order of `scores`. With a single row or group, these are its uncalibrated probabilities.
        For top-k scores it is a `csr_array` of the listed entries, as `Assessment.probabilities` is.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> from mlcc.posthoc import cross_fit
    >>> calibrated = cross_fit(mlcc.Calibrator(), scores, y)
    >>> mlcc.evaluate(y, calibrated).log_loss < mlcc.evaluate(y, scores).log_loss
    True
    """
    check_request(calibrator.curve, Goal(), Kind.of_scores(sparse=calibrator.sparse))
    scored = scored_rows(calibrator, scores, y, groups=groups, sample_weight=sample_weight, copy=False)
    return scored.entries.with_values(cross_fitted_probabilities(scored, calibrator.curve))
