"""The curves that turn scores into calibrated logits. `register_curve` adds one from outside."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any, ClassVar, Protocol, Self, TypeVar, cast

import numpy as np

from mlcc.calibration.curves.beta import BetaCurve, RankedCurve
from mlcc.calibration.curves.classic import BETA, PLATT, TEMPERATURE, fit_classic
from mlcc.calibration.curves.isotonic import IsotonicCurve, fit_isotonic
from mlcc.calibration.curves.joint import JointCurve, fit_joint, held_out_joint_curves
from mlcc.calibration.curves.outside import CurveFamily, OutsideCurve, OutsideFit
from mlcc.calibration.curves.pooled import fit_pooled_beta, held_out_pooled_betas
from mlcc.calibration.curves.top_k import fit_ranked, fit_top_k, held_out_top_k_curves
from mlcc.calibration.json_fields import JsonFields
from mlcc.calibration.scales import Formula, Rows
from mlcc.data.array_types import Floats
from mlcc.data.score_set import ScoreSet
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse.matrix import Matrix
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.plugins import Registry
from mlcc.support import Need


class Curve(Protocol):
    form: ClassVar[str]  # which formula a reader of the file must apply

    @property
    def monotone(self) -> bool:
        """Whether a label's output rises with its own score and reads no other."""

    @property
    def keeps_ranking(self) -> bool:
        """Whether it is monotone and rises strictly, so that it creates no ties."""

    def __call__(self, scores: Matrix, logits: bool) -> Floats:
        """The calibrated logit of each entry of N × C scores."""

    def formula(self, xp: ModuleType) -> Formula:
        """The same curve for export, over the arrays of `xp`, with only what numpy and torch share."""

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_fields(cls, fields: JsonFields, n_labels: int) -> Self: ...


DEFAULT_CURVE = "pooled-beta"
RANKED = "ranked"
_BUILT_IN: dict[str, Callable[[ScoredLabels], Curve]] = {
    DEFAULT_CURVE: fit_pooled_beta,
    "joint": fit_joint,
    "beta": partial(fit_classic, family=BETA, shared=False),
    "shared-beta": partial(fit_classic, family=BETA, shared=True),
    "platt": partial(fit_classic, family=PLATT, shared=False),
    "shared-platt": partial(fit_classic, family=PLATT, shared=True),
    "temperature": partial(fit_classic, family=TEMPERATURE, shared=False),
    "shared-temperature": partial(fit_classic, family=TEMPERATURE, shared=True),
    "isotonic": fit_isotonic,
    RANKED: fit_ranked,
}
CURVES = Registry("curve", _BUILT_IN)
SHARED_CURVES = tuple(name for name in _BUILT_IN if name.startswith("shared-"))
_FORMS: tuple[type[Curve], ...] = (BetaCurve, RankedCurve, JointCurve, IsotonicCurve, OutsideCurve)
FORMS = {curve.form: curve for curve in _FORMS}
# The curves whose folds can share work.
_HELD_OUT: dict[str, Callable[[ScoredLabels, Rows], Iterator[Curve]]] = {
    DEFAULT_CURVE: held_out_pooled_betas,
    "joint": held_out_joint_curves,
}
Family = TypeVar("Family", bound=type[CurveFamily])


def register_curve(name: str) -> Callable[[Family], Family]:
    """Offer a curve of one's own wherever a curve is named: `Calibrator`, `--curve` and the setting `curve`.

    Parameters
    ----------
    name : str
        Letters, digits and any of `_.+=-`. A calibrator holds it, and opens only where it is registered.

    Returns
    -------
    callable
        A decorator for a subclass of `CurveFamily`.

    Examples
    --------
    >>> import mlcc
    >>> from mlcc.posthoc import CurveFamily, register_curve
    >>> @register_curve("halved")
    ... class Halved(CurveFamily):
    ...     def fit(self, z, y, weights):
    ...         return {"slope": 0.5}
    ...
    ...     def apply(self, z, xp, slope):
    ...         return slope * z
    >>> mlcc.Calibrator("halved").fit([[0.9], [0.1]], [[1], [0]]).predict_proba([[0.9]]).round(2)
    array([[0.75]])
    """
    CURVES.check_name(name)

    def register(family: Family) -> Family:
        CURVES.add(name, OutsideFit(name, family), family, CurveFamily)
        return family

    return register


def curve_needs(name: str) -> list[Need]:
    fit = CURVES[name]
    reads_other_scores = (
        not fit.family.keeps_ranking if isinstance(fit, OutsideFit) else name in ("joint", RANKED)
    )
    needs = [Need.WHOLE_ROWS] if reads_other_scores else []
    return needs if name in (DEFAULT_CURVE, RANKED, *SHARED_CURVES) else [*needs, Need.EVERY_SCORE]


def fit_curve(name: str, scored: ScoreSet, start: Curve | None = None) -> Curve:
    """Fit the curve of this name. On top-k scores, a `start` fitted to similar rows saves steps."""
    if scored.kind.has(Need.EVERY_SCORE):
        return CURVES[name](cast(ScoredLabels, scored))
    scored = cast(SparseScoredLabels, scored)
    if name not in SHARED_CURVES:
        return fit_top_k(scored, ranked=name == RANKED, start=start if isinstance(start, BetaCurve) else None)
    curve = CURVES[name](ScoredLabels.from_entries(scored))
    assert isinstance(curve, BetaCurve)
    (shared,) = curve.coefficients
    return replace(curve, coefficients=np.tile(shared, (scored.n_labels, 1)), shared=shared)


def curves_of_folds(name: str, scored: ScoreSet, folds: Rows, whole: Curve | None) -> Iterator[Curve] | None:
    """For each fold in turn, a curve fitted to the other folds.

    It returns None where the folds can share no work, and the caller then fits each one with `fit_curve`.
    """
    if scored.kind.has(Need.EVERY_SCORE):
        return _HELD_OUT[name](cast(ScoredLabels, scored), folds) if name in _HELD_OUT else None
    if name in SHARED_CURVES or not isinstance(whole, BetaCurve):
        return None
    return held_out_top_k_curves(cast(SparseScoredLabels, scored), folds, whole)
