"""Whether new scores are of the kind that a calibrator was fitted on."""

from collections import deque
from os.path import isfile
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtr

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.scales import logit_moments
from mlcc.console import warn
from mlcc.data import Table, checks
from mlcc.data.array_types import Floats
from mlcc.data.entries import entries_of
from mlcc.errors import InputError, listed
from mlcc.files import is_unedited_output

GO_ON_ANYWAY = "To go on all the same, pass --no-check."

_MIN_ROWS_FOR_SPREAD = 50
_MIN_DISTANCE_RATIO = 10  # of squared distances
_FALSE_ALARM_RATE = 1e-6
_MIN_CHANCE_OF_UNIT_RANGE = 0.2  # for one logit, since logits are seldom normal
_VALUES_REMEMBERED = 64
_MIN_DISTINCT_VALUES = 3  # fewer could come again by chance
_OUTPUTS_REMEMBERED = 16
_MAX_UNSEEN_SHARE = 0.8
_MIN_ENTRIES_FOR_UNSEEN = 50

_outputs: WeakKeyDictionary[Calibration, deque[bytes]] = WeakKeyDictionary()


def check_scores_suit(calibration: Calibration, scores: Table) -> None:
    """Refuse unsuitable scores where no true labels would reveal them. They are in the calibrator's order."""
    if problem := _mismatch(calibration, scores):
        raise InputError(f"{problem} {GO_ON_ANYWAY}")


def warn_unless_scores_suit(calibration: Calibration, scores: Table) -> None:
    """Only warn of unsuitable scores, since an evaluation's figures will show what they do."""
    if problem := _mismatch(calibration, scores):
        warn(problem)


def remember_output(calibration: Calibration, scores: Floats, probabilities: Floats) -> None:
    """Remember the first values of an output, to recognise it if it is passed in to be calibrated again."""
    start = _first_values(probabilities)
    if len(set(start.tolist())) < _MIN_DISTINCT_VALUES or start.tobytes() == _first_values(scores).tobytes():
        return
    if (outputs := _outputs.get(calibration)) is None:
        outputs = _outputs[calibration] = deque(maxlen=_OUTPUTS_REMEMBERED)
    outputs.append(start.tobytes())


def _mismatch(calibration: Calibration, scores: Table) -> str | None:
    if _is_known_output(calibration, scores):
        return (
            f"The values in {scores.source} are the output of a calibrator, and calibrating twice gives "
            "wrong probabilities and decisions. Give the model's own scores."
        )
    if calibration.logits and _are_probabilities(calibration, scores.stored):
        return (
            f"The calibrator was fitted on logits, and every value in {scores.source} lies between 0 and 1, "
            "as probabilities do. Give the model's logits, or fit a calibrator on its probabilities."
        )
    if not calibration.has_every_score:
        return _about_unseen_labels(calibration, scores)
    if _are_spread_like_the_output(calibration, scores.values):
        return (
            f"The values in {scores.source} are spread unlike the scores that the calibrator was fitted on, "
            "so it does not suit them. If they come from a new or retrained model, fit a calibrator on that "
            "model's scores. If they are calibrated already, give the model's own: `mlcc predict` gives "
            "those with `--raw`."
        )
    return None


def _about_unseen_labels(calibration: Calibration, scores: Table) -> str | None:
    """Top-k scores may list new labels. If nearly all are new, they are probably spelt otherwise."""
    entries = entries_of(scores.values)
    if len(entries.values) < _MIN_ENTRIES_FOR_UNSEEN or not (scores.named and calibration.named):
        return None
    is_unseen = calibration.positions_of(scores.labels) < 0
    if (share := entries.from_labels(is_unseen).mean()) <= _MAX_UNSEEN_SHARE:
        return None
    names = [scores.labels[label] for label in np.flatnonzero(is_unseen)]
    return (
        f"{share:.0%} of the entries of {scores.source} have labels that the calibrator was not fitted on, "
        f"such as {listed(names[:2])}. Its own are such as {listed(calibration.labels[:2])}. Write them "
        "alike, or fit a calibrator on these scores."
    )


def _is_known_output(calibration: Calibration, scores: Table) -> bool:
    if isfile(scores.source):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return is_unedited_output(Path(scores.source), "calibrated scores")
    return _first_values(scores.stored).tobytes() in _outputs.get(calibration, ())


def _first_values(values: Floats) -> Floats:
    return values.flat[:_VALUES_REMEMBERED].astype(np.float32)


def _are_probabilities(calibration: Calibration, values: Floats) -> bool:
    """Whether logits like the fitted ones would hardly all lie between 0 and 1."""
    if not (values.size and checks.are_in_unit_range(values)):
        return False
    chance = 0.5  # that a single logit lies between 0 and 1
    if calibration.moments is not None:
        means, deviations = calibration.moments[0]
        deviations = deviations + 1e-9
        chance = float(np.mean(ndtr((1 - means) / deviations) - ndtr(-means / deviations)))
    if chance > 0.5:  # most of the fitted logits lay there too
        return False
    return bool(max(chance, _MIN_CHANCE_OF_UNIT_RANGE) ** len(np.unique(values)) < _FALSE_ALARM_RATE)


def _are_spread_like_the_output(calibration: Calibration, values: Floats) -> bool:
    """Whether the values' moments are far closer to those of the calibrator's output than of its input."""
    if calibration.moments is None or calibration.logits or len(values) < _MIN_ROWS_FOR_SPREAD:
        return False
    found = logit_moments(values, logits=False)
    from_scores, from_output = np.square(calibration.moments - found).sum(axis=(1, 2))
    noise = 2 * np.square(found[1]).sum() * (1 / len(values) + 1 / calibration.rows)
    return bool(from_scores > _MIN_DISTANCE_RATIO * max(from_output, noise))
