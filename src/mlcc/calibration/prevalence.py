"""The prevalence that users declare for new rows, as an argument or as a file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit, rel_entr

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.score_checks import GO_ON_ANYWAY
from mlcc.console import note
from mlcc.data.array_types import Floats
from mlcc.data.names import folded
from mlcc.data.reading import iter_scores
from mlcc.errors import InputError, did_you_mean, listed

_MIN_ODDS_RATIO = 1.5  # between a label's declared prevalence and its mean probability
_FALSE_ALARM_RATE = 0.01
_LABELS_NAMED = 5


def checked_prevalence(prevalence: Any, labels: Sequence[str], source: str = "prevalence") -> Floats:
    """An array of prevalences, from a list or from a mapping by name. A label that is left out gets NaN."""
    if not hasattr(prevalence, "items"):
        if np.shape(prevalence) != (len(labels),):
            raise InputError(f"{source} should map names to fractions, or hold {len(labels):,} fractions.")
        prevalence = dict(zip(labels, prevalence, strict=True))
    places = {folded(name): place for place, name in enumerate(labels)}
    places |= {str(name): place for place, name in enumerate(labels)}  # an exact spelling wins
    values = np.full(len(labels), np.nan)
    for key, value in prevalence.items():
        name = str(key)
        place = places.get(name, places.get(folded(name)))
        if place is None:
            raise InputError(
                f"{source} names {name!r}, which the calibrator lacks.{did_you_mean(name, labels)}"
            )
        if not (isinstance(value, int | float | np.floating) and 0 < value < 1):
            raise InputError(
                f"{source} gives {name!r} a prevalence of {value}. Give the share of rows that have the "
                "label, strictly between 0 and 1, or leave the label out to keep it as it was fitted."
            )
        values[place] = value
    return values


def declared_prevalence(calibration: Calibration, path: Path) -> Floats:
    prevalence = checked_prevalence(_read_prevalence(path, calibration.labels), calibration.labels, str(path))
    if same := [calibration.labels[label] for label in np.flatnonzero(np.isnan(prevalence))]:
        note(f"{path} leaves out {listed(same)}: their prevalence stays as it was fitted.")
    if calibration.goal.name == "row_recall":
        note("The promise of recall per row was made for the mix of labels fitted, not for this one.")
    return prevalence


def check_not_contradicted(declared: Floats, means: Floats, rows: int, labels: Sequence[str]) -> None:
    """Refuse a declared prevalence that is far from the mean of the shifted probabilities.

    If only the prevalence has changed, the two are equal in expectation.
    """
    gaps = np.abs(logit(means) - logit(declared))
    # Chernoff's bound on the chance of such a mean, which holds for any values from 0 to 1.
    chance = 2 * np.exp(-rows * (rel_entr(means, declared) + rel_entr(1 - means, 1 - declared)))
    off = np.flatnonzero((gaps > np.log(_MIN_ODDS_RATIO)) & (chance < _FALSE_ALARM_RATE / len(labels)))
    if not len(off):
        return
    off = off[np.argsort(-gaps[off])]
    found = ", ".join(
        f"{labels[label]!r} averages {_percent(means[label])} where {_percent(declared[label])} was declared"
        for label in off[:_LABELS_NAMED]
    )
    others = f", and so on for {len(off) - _LABELS_NAMED:,} more" if len(off) > _LABELS_NAMED else ""
    raise InputError(
        f"The probabilities contradict the prevalence: {found}{others}. Either it is not that of these rows, "
        "or the scores have changed in other ways too, and then the result can be worse than the scores as "
        f"they were. Fit a calibrator on labelled rows of the new kind. {GO_ON_ANYWAY}"
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


def _read_prevalence(path: Path, labels: Sequence[str]) -> Mapping[str, float]:
    """A table with a row for each label (name, share), or with a column for each, whose mean is the share."""
    chunks = list(iter_scores(path, logits=True))  # the range is checked later, in the words of prevalence
    columns, values = chunks[0].labels, np.concatenate([chunk.values for chunk in chunks])
    if chunks[0].ids is None or len(columns) > 1 or columns[0] in labels:
        return dict(zip(columns, values.mean(axis=0, dtype=np.float64).tolist(), strict=True))
    names = [name for chunk in chunks for name in chunk.ids or ()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} gives {listed(repeated)} more than once.")
    return dict(zip(names, values[:, 0].tolist(), strict=True))
