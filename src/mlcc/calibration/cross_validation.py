"""What a calibrator does on rows that it did not see."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mlcc.calibration.curves import DEFAULT_CURVE, Curve, curves_of_folds, fit_curve
from mlcc.calibration.file import goal_fields, label_fields
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import on_logit_scale, with_thresholds
from mlcc.calibration.measured import Decided, rate_values
from mlcc.calibration.scales import Rows, to_logits, to_probabilities
from mlcc.calibration.thresholds.goals import Goal
from mlcc.console import progress
from mlcc.data.array_types import Floats
from mlcc.data.entries import entries_of
from mlcc.data.score_set import ScoreSet
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Difference, Pair
from mlcc.metrics.evaluation import Evaluation
from mlcc.support import Kind, Need

FORMAT_VERSION = 1
MIXED = "mixed"
_MICRO = ("micro_precision", "micro_recall", "micro_f1")


class _Measures(NamedTuple):
    of_scores: tuple[str, ...]
    of_decisions: tuple[str, ...]
    of_labels: tuple[str, ...]


_MEASURES = {
    Kind.DENSE: _Measures(
        ("log_loss", "brier", "ece", "ece_floor", "classwise_ece", "map"),
        (*_MICRO, "macro_precision", "macro_recall", "macro_f1"),
        ("precision", "recall", "f1", "specificity"),
    ),
    Kind.TOP_K: _Measures(
        ("log_loss", "brier", "ece", "ece_floor", "precision_at_5", "ndcg_at_5"),
        (*_MICRO, "best_micro_f1"),
        ("precision", "recall", "f1"),
    ),
}


def held_out_fits(
    scored: ScoreSet, name: str, goal: Goal, start: Curve | None = None
) -> Iterator[tuple[Rows, Calibration]]:
    """Yield each fold's rows with a fit to the other rows. This needs at least two rows or groups."""
    folds = scored.folds()
    scale, scaled = on_logit_scale(scored)
    curves = curves_of_folds(name, scaled, folds, start)

    def fit_without(rows: Rows) -> Calibration:
        rest = scored.without(rows)
        if curves:
            curve = next(curves)
        else:
            curve = fit_curve(name, rest if scale == 1 else scaled.without(rows), start)
        return with_thresholds(rest, name, curve, goal, scale)

    with progress("Cross-fitting", folds.max() + 1) as advance:
        for fold in range(folds.max() + 1):
            rows = np.flatnonzero(folds == fold)
            yield rows, fit_without(rows)
            advance(1)


def cross_fitted_probabilities(scored: ScoreSet, name: str = DEFAULT_CURVE) -> Floats:
    """Each entry's probability from a fit that did not see its row. One row or group stays uncalibrated."""
    if scored.n_independent < 2:
        return to_probabilities(scored.entries.values, scored.logits)
    p = np.empty(scored.truth.shape)
    for rows, fit in held_out_fits(replace(scored, slicing=None), name, Goal()):
        p[scored.entries.of_rows(rows)] = fit.probabilities(scored.scores[rows])
    return p


def _cross_fitted(
    scored: ScoreSet, calibration: Calibration, folds: list[tuple[Rows, Calibration]]
) -> tuple[ScoreSet, Floats]:
    """The calibrated scores and the decisions, with each fold's from the fit that did not see it."""
    # The calibrated scores keep the scale and the precision of the given ones, which saves memory.
    calibrated, decisions = np.empty_like(scored.entries.values), np.empty(scored.truth.shape, np.float16)
    below_one = 1 - np.finfo(calibrated.dtype).epsneg
    for rows, fit in folds:
        fit, held = fit.with_guarantees_of(calibration), scored.entries.of_rows(rows)
        for some, span, block in entries_of(scored.scores[rows]).blocks():
            p = fit.probabilities(block.matrix)
            slices = None if scored.slices is None else scored.slices[rows[some]]
            decisions[held[span]] = fit.decisions(block.matrix, p, slices, to_measure=True)
            calibrated[held[span]] = to_logits(p, logits=False) if scored.logits else np.minimum(p, below_one)
    return scored.with_values(calibrated, logits=scored.logits), decisions


def _rates_by_label(decided: Decided) -> dict[str, dict[str, float | None]]:
    """The measured rates of each label that has a threshold."""
    labels = np.flatnonzero(~decided.calibration.undecided)
    rates = rate_values(decided.calibration, decided.rates, labels)
    return {
        decided.calibration.labels[label]: {
            name: as_json(float(values[at])) for name, values in rates.items()
        }
        for at, label in enumerate(labels.tolist())
    }


class CrossValidation:
    """The scores before a calibration and after it, where each fold is scored by a fit to the others."""

    def __init__(self, calibration: Calibration, scored: ScoreSet) -> None:
        self.calibration = calibration
        self.weighted = scored.weights is not None
        self.cross_fitted = scored.n_independent > 1
        self.before = self.after = Evaluation(scored)
        self._measures = _MEASURES[scored.kind]
        self._calibrated = scored
        self.folds: list[tuple[Rows, Calibration]] = []  # each one's rows, and the fit that did not see them
        if self.cross_fitted:
            self.folds = list(
                held_out_fits(scored, calibration.curve_name, calibration.goal, calibration.curve)
            )
            self._calibrated, decisions = _cross_fitted(scored, calibration, self.folds)
            self.after = Evaluation(self._calibrated, decisions=decisions, undecided=calibration.undecided)
        else:
            decisions = np.full(scored.truth.shape, np.nan)
        self.decided = Decided(calibration, scored, decisions)

    @property
    def probabilities(self) -> Any:
        """The cross-fitted probabilities, of shape (n_rows, n_labels). Of top-k scores, a `csr_array`."""
        entries = self._calibrated.entries
        return entries.with_values(self._calibrated.probability(entries.values))

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that are compared.

        mAP is not among them where the curve keeps it, nor F1 where the goal gives it up for something else.
        """
        of_scores, of_decisions, _ = self._measures
        changed = [name for name in of_scores if not (name == "map" and self.calibration.keeps_ranking)]
        goal = self.calibration.goal
        aims_at = () if goal.own else goal.rule.aims_at
        return changed + [name for name in aims_at if name in of_decisions]

    @cached_property
    def changes(self) -> dict[str, Difference]:
        """After minus before, with a paired 95% interval, for those of `metrics` that have one."""
        if not self.cross_fitted:
            return {}
        pair = Pair(self.before, self.after)
        return {name: pair.difference(name, of=self.after) for name in self.metrics if name in pair.metrics}

    @property
    def worse(self) -> list[str]:
        """The metrics that get worse by more than noise, and "flagged" if more labels are flagged."""
        flagged = len(self.after.flagged)
        more_flagged = flagged and flagged > len(self.before.flagged)  # judging many labels takes long
        names = [name for name, change in self.changes.items() if change.verdict == WORSE]
        return [*names, "flagged"] if more_flagged else names

    @property
    def verdict(self) -> str | None:
        """Over all `metrics`: "better", "mixed", "worse" or "within noise". None with nothing held out."""
        if not self.cross_fitted:
            return None
        if self.changes["log_loss"].verdict == BETTER:
            return MIXED if self.worse else BETTER
        if not self.worse:
            return WITHIN_NOISE
        some_better = any(change.verdict == BETTER for change in self.changes.values())
        return MIXED if some_better and "log_loss" not in self.worse else WORSE

    @property
    def helps(self) -> bool | None:
        """Whether log loss falls by more than noise and nothing is `worse`. None with nothing held out."""
        return self.verdict == BETTER if self.cross_fitted else None

    @property
    def flattered(self) -> list[str]:
        """The labels whose decisions are not wholly cross-fitted.

        Without some fold the rows were too few for their guarantee, so it took the threshold of all rows.
        """
        calibration = self.calibration
        borrowed = np.any([fit.lacks_guarantees_of(calibration) for _, fit in self.folds], axis=0)
        return [calibration.labels[label] for label in np.flatnonzero(borrowed)]

    @property
    def row_recall(self) -> float:
        """The mean share of a row's true labels that the thresholds find."""
        return self.after.row_recall if self.cross_fitted else np.nan

    @cached_property
    def per_label(self) -> dict[str, dict[str, Any]]:
        """By label: `positives`, its thresholds, and the rates that were measured at them.

        The thresholds are `threshold`, `no_below` and `calibrated_threshold`, with the reasons
        `no_threshold` and `not_promised`. The rates are `precision`, `recall`, `f1` and, for dense scores,
        `specificity`, over the entries that got a decision. Where a guarantee counts otherwise, with groups
        or with two thresholds, `as_promised` has the rates as it counts them, and the share `referred`.
        """
        calibration, rates = self.calibration, self._measures.of_labels
        measured, positives = self.after.label_results, self._calibrated.positives().tolist()
        found = {
            name: {
                "positives": int(count),
                **fields,
                **{rate: measured[name][rate] if self.cross_fitted else None for rate in rates},
            }
            for count, (name, fields) in zip(positives, label_fields(calibration).items(), strict=True)
        }
        if calibration.refers or (calibration.grouped and calibration.goal.has_guarantee):
            for name, as_promised in _rates_by_label(self.decided).items():
                found[name]["as_promised"] = as_promised
        return found

    @property
    def referred(self) -> dict[str, float] | None:
        """The shares of `entries` and of `rows` that have no decision. None with nothing held out."""
        return (
            dict(zip(("entries", "rows"), self.decided.referred, strict=True)) if self.cross_fitted else None
        )

    @cached_property
    def slices(self) -> dict[str, dict[str, Any]]:
        """By slice: its `rows`, and `per_label` its thresholds, with their rates `as_promised`."""
        found = {}
        for name, decided in self.decided.slices.items():
            rates, fields = _rates_by_label(decided), label_fields(decided.calibration)
            per_label = {label: each | {"as_promised": rates.get(label)} for label, each in fields.items()}
            found[name] = {"rows": len(decided.scored), "per_label": per_label}
        return found

    def to_dict(self) -> dict[str, Any]:
        calibration, scored = self.calibration, self.before.scored
        measured = self._measured() if self.cross_fitted else dict.fromkeys(("before", "after", "changes"))
        return as_json(
            {
                "format_version": FORMAT_VERSION,
                "rows": calibration.rows,
                "labels": calibration.labels,
                "curve": calibration.curve_name,
                "goal": goal_fields(calibration.goal),
                "threshold_scale": calibration.threshold_scale,
                "always_yes": calibration.always_yes(scored.scores, scored.slices),
                "helps": self.helps,
                "verdict": self.verdict,
                "worse": self.worse,
                "flattered": self.flattered,
                "referred": self.referred,
                **measured,
                **self._of_top_k_scores(),
                "per_label": self.per_label,
                "slices": self.slices,
            }
        )

    def _of_top_k_scores(self) -> dict[str, Any]:
        if not self.calibration.kind.has(Need.LISTS):
            return {}
        bands = {"before": self.before.bands, "after": self.after.bands if self.cross_fitted else None}
        return {"sparse": True, "listed_share": self.before.listed_share, "bands": bands}

    def _measured(self) -> dict[str, Any]:
        before = {
            name: getattr(self.before, name)
            for name in (*self._measures.of_scores, *self._measures.of_decisions)
        }
        after = {name: getattr(self.after, name) for name in (*self.metrics, *self._measures.of_decisions)}
        return {
            "before": before | {"flagged": self.before.flagged},
            "after": before | after | {"row_recall": self.row_recall, "flagged": self.after.flagged},
            "changes": {name: asdict(change) for name, change in self.changes.items()},
        }
