"""Curves from outside the package. Their authors write a fit and a formula; storing and export are here."""

import inspect
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from mlcc.calibration.json_fields import JsonFields
from mlcc.calibration.scales import Array, Formula, constant, to_logits
from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels
from mlcc.errors import InputError


class CurveFamily:
    """A calibration curve of one's own, from logits to calibrated logits. It needs no torch.

    A subclass implements `fit` and `apply`, and keeps no state: what `fit` returns is all that is saved.

    Attributes
    ----------
    keeps_ranking : bool
        A subclass sets it to True if a label's output rises strictly with its own logit, and reads no other.
        Thresholds then apply to the model's own scores, and not to the calibrated ones.

    Examples
    --------
    >>> from mlcc.posthoc import CurveFamily
    >>> class Shift(CurveFamily):
    ...     keeps_ranking = True
    ...
    ...     def fit(self, z, y, weights):
    ...         return {"shift": np.nanmean(y, axis=0) - 0.5}
    ...
    ...     def apply(self, z, xp, shift):
    ...         return z + shift
    >>> Shift().apply(np.zeros((1, 2)), np, **Shift().fit(np.zeros((1, 2)), np.array([[0, 1]]), np.ones(1)))
    array([[-0.5,  0.5]])
    """

    keeps_ranking: ClassVar[bool] = False

    def fit(self, z: Floats, y: Floats, weights: Floats) -> dict[str, Any]:
        """Find the curve's parameters.

        Parameters
        ----------
        z : ndarray of shape (n_rows, n_labels)
            The scores as finite logits, in float64.
        y : ndarray of shape (n_rows, n_labels)
            The true labels: 0, 1, or NaN for unknown. A label may have no positive, or no known entry.
        weights : ndarray of shape (n_rows,)
            How many rows each stands for.

        Returns
        -------
        dict
            Finite numbers, or arrays of them, by name.
        """
        raise NotImplementedError

    def apply(self, z: Array, xp: ModuleType, **parameters: Array) -> Array:
        """Calibrate. For `mlcc export`, use only what numpy and torch share.

        Parameters
        ----------
        z : array of shape (n_rows, n_labels)
            Logits, in float64.
        xp : module
            The library of the arrays: numpy, or torch during an export.
        **parameters
            What `fit` returned, as float64 arrays of that library.

        Returns
        -------
        array of shape (n_rows, n_labels)
            The calibrated logits.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class OutsideFit:
    """The entry of a family in the table of curves."""

    name: str
    family: type[CurveFamily]

    def __call__(self, scored: ScoredLabels) -> "OutsideCurve":
        y = np.where(scored.truth == UNKNOWN, np.nan, scored.truth)
        found = self.family().fit(to_logits(scored.scores, scored.logits), y, scored.row_weights().copy())
        if not isinstance(found, dict):
            raise InputError(f"The fit of the curve {self.name!r} must return a dict of numbers or arrays.")
        parameters: dict[str, Floats] = {key: np.array(values, np.float64) for key, values in found.items()}
        for key, values in parameters.items():
            if not (values.size and np.isfinite(values).all()):
                raise InputError(f"The fit of the curve {self.name!r} gave no finite numbers for {key!r}.")
        return OutsideCurve(self, parameters)

    def takes(self, parameters: dict[str, Floats]) -> bool:
        try:
            inspect.signature(self.family().apply).bind(None, np, **parameters)
        except TypeError:
            return False
        return True


@dataclass(frozen=True, eq=False)
class OutsideCurve:
    form: ClassVar[str] = "outside"

    fit: OutsideFit
    parameters: dict[str, Floats]

    @property
    def keeps_ranking(self) -> bool:
        return self.fit.family.keeps_ranking

    @property
    def monotone(self) -> bool:
        return self.keeps_ranking

    def __call__(self, scores: Floats, logits: bool) -> Floats:
        z = np.asarray(self.fit.family().apply(to_logits(scores, logits), np, **self.parameters), np.float64)
        if z.shape != scores.shape or (np.isnan(z) & ~np.isnan(scores)).any():
            raise InputError(f"The curve {self.fit.name!r} must give a logit for each score, and no NaN.")
        return z

    def formula(self, xp: ModuleType) -> Formula:
        family = self.fit.family()
        parameters = {key: constant(xp, each) for key, each in self.parameters.items()}
        return lambda p, log_p, log_q: family.apply(log_p - log_q, xp, **parameters)

    def to_dict(self) -> dict[str, Any]:
        return {"parameters": {key: values.tolist() for key, values in self.parameters.items()}}

    @classmethod
    def from_fields(cls, fields: JsonFields, n_labels: int) -> Self:
        from mlcc.calibration.curves import CURVES

        name, stored = fields.get("name", str, "text"), fields.get("parameters", dict, "an object")
        parameters = {
            key: fields.part("parameters").numbers(key, np.array(values, dtype=object).shape)
            for key, values in stored.items()
        }
        if not isinstance(fit := CURVES.get(name), OutsideFit):
            raise CURVES.missing(fields.source, name)
        if not fit.takes(parameters):
            raise CURVES.changed(fields.source, name, f"its apply does not take just {', '.join(parameters)}")
        return cls(fit, parameters)
