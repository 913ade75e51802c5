"""What the scores, or a calibrator, say of each bin of a label's scores."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mlcc.calibration.applying import as_fitted, for_listed_labels
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.score_checks import check_scores_suit, warn_unless_scores_suit
from mlcc.data.array_types import Floats
from mlcc.data.entries import entries_of
from mlcc.data.population import Extras, Population, Scores
from mlcc.data.table import Table
from mlcc.errors import InputError
from mlcc.metrics.decisions import decide
from mlcc.support import Need


class Claims(NamedTuple):
    """Each field has a value for each bin."""

    p: Floats  # the mean probability
    yes: Floats  # the share of the entries that get a yes
    referred: Floats  # and the share that get no decision, and so go to a person

    @classmethod
    def of_label(cls, population: Population, label: int) -> Self:
        """Read the extras of `through_calibrator` or `cut_at`. Without any, cut the scores at 0.5."""
        bins = population.bins(label)
        if population.has_extras:
            return cls(*bins.extras / bins.count)
        p = population.probability(bins.score)
        return cls.of_decisions(p, p >= 0.5)

    @classmethod
    def of_decisions(cls, p: NDArray, decisions: NDArray) -> Self:
        return cls(p, (decisions == 1).astype(np.float64), np.isnan(decisions).astype(np.float64))

    @property
    def has_threshold(self) -> bool:
        return not len(self.p) or bool((self.referred < 1).any())


def through_calibrator(
    calibration: Calibration | None, scores: Scores, *, check: bool = False
) -> tuple[Scores, Extras | None]:
    """Prepare the scores for the calibrator, and return them with a function that gives a chunk's `Claims`.

    `check` refuses scores that do not suit the calibrator. Without it they only get a warning, which is
    enough where answers will show the harm.
    """
    if calibration is None:
        return scores, None
    is_checked = False
    if calibration.slicing is not None and calibration.slicing != scores.slicing:
        flags = " ".join(f"--by {each}" for each in calibration.slicing.arguments())
        raise InputError(f"This calibrator has thresholds for other slices than these. Pass {flags}.")

    def chunks() -> Iterator[Table]:
        rows = 0
        for chunk in scores.chunks():
            yield as_fitted(calibration, chunk, rows)
            rows += len(chunk)

    def extras(chunk: Table) -> Claims:
        nonlocal is_checked
        if not is_checked:  # the first chunk stands for all
            is_checked = True
            (check_scores_suit if check else warn_unless_scores_suit)(calibration, chunk)
        own = for_listed_labels(calibration, chunk)
        p = own.probabilities(chunk.values)
        slices = None if own.slicing is None else np.array(scores.slices_of(chunk))
        return Claims.of_decisions(p, own.decisions(chunk.values, p, slices))

    # Top-k scores are held in memory, so they are prepared once.
    prepared = None if calibration.kind.has(Need.EVERY_SCORE) else list(chunks())
    return replace(scores, chunks=lambda: prepared or chunks(), logits=calibration.logits), extras


def cut_at(thresholds: Callable[[list[str]], Floats], logits: bool) -> Extras:
    """A function that gives a chunk's `Claims` at fixed thresholds.

    `thresholds` maps label names to their thresholds, with NaN for none.
    """

    def extras(chunk: Table) -> Claims:
        entries = entries_of(chunk.values)
        p = expit(entries.values) if logits else entries.values
        return Claims.of_decisions(p, decide(entries, thresholds(chunk.labels)))

    return extras
