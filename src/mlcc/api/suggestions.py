"""`mlcc.suggest`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from mlcc.api import options
from mlcc.calibration.cross_validation import cross_fitted_probabilities
from mlcc.calibration.suggestions import Suggestions, lists_only_positives
from mlcc.console import note
from mlcc.data.object_pairs import as_scored
from mlcc.data.objects import label_names
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.errors import InputError
from mlcc.report.suggestions import how_many_are_real, suggestions_table
from mlcc.support import Need


def suggest(
    y_true: Any,
    y_score: Any,
    *,
    top: int = 1000,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    sparse: bool = False,
    overlap: bool = False,
) -> Any:
    """List the true labels most worth a second look: probably wrong, or unknown and probably true.

    Parameters
    ----------
    y_true : array-like of shape (n_rows, n_labels)
        The given labels: 0, 1, or NaN for unknown.
    y_score : array-like of shape (n_rows, n_labels)
        The scores, for rows that the model was not trained on.
    top : int, default=1000
        The most entries to list.
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    sparse : bool, default=False
        Whether the scores list only some labels of each row.
    overlap : bool, default=False
        Use only the rows and labels that both inputs have, as where a few rows were labelled again for a few
        labels.

    Returns
    -------
    DataFrame or dict of str to list
        The columns that `mlcc suggest` writes, as a frame of the scores' library where they are one.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> scores = np.linspace(0.001, 0.999, 400)
    >>> y = scores > 0.5
    >>> y[390] = False
    >>> mlcc.suggest(y, scores, top=1)["id"]
    ['390']
    """
    if not (isinstance(top, int) and top >= 1):
        raise InputError(f"top is {top!r}. Give a whole number from 1.")
    names = label_names(labels)
    given = as_scored(
        y_true,
        y_score,
        names,
        logits=logits,
        sparse=sparse,
        groups=False,
        overlap=overlap,
        needs_negatives=False,
    )
    found = find_suggestions(given, top)
    note(" ".join(how_many_are_real(found, given)))
    return options.as_frame_like(y_score, suggestions_table(found, given).to_pydict())


def find_suggestions(given: Any, top: int) -> Suggestions:
    """Find the `top` suggestions in `given`, a `ScoreSet` of dense or top-k scores."""
    if given.kind.has(Need.EVERY_SCORE):
        return _suggestions(given, top)
    found = _suggestions(_on_one_scale(given), top)
    entries = found.rows
    return replace(
        found, rows=given.row[entries], labels=given.label[entries], scores=given.entries.values[entries]
    )


def _suggestions(scored: ScoredLabels, top: int) -> Suggestions:
    if not (scored.truth == 1).any():
        raise InputError(
            "The true labels have no positive, so nothing shows what a true label's score looks like."
        )
    if lists_only_positives(scored):
        note("With no negatives to learn from, the unknown entries are taken as 0s that may be wrong.")
    return Suggestions.find(scored, top)


def _on_one_scale(scored: SparseScoredLabels) -> ScoredLabels:
    """The entries as one column, calibrated so that a score means the same for every label."""
    return ScoredLabels.from_entries(scored.with_values(cross_fitted_probabilities(scored), logits=False))
