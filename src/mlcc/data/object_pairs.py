"""Scores beside true labels, as Python objects."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mlcc.data.frame_tables import with_baseline_ids
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.objects import as_labels, as_pair, as_scores, label_names, owned
from mlcc.data.per_row import RowValues, match_rows
from mlcc.data.score_set import ScoreSet
from mlcc.data.scored import aligned_pair, scored_labels, with_scores
from mlcc.data.slices import Slicing, slicing_of
from mlcc.data.sparse.matching import aligned_sparse, sparse_scored_labels, with_shared_rows
from mlcc.data.sparse.objects import as_sparse_labels, as_sparse_scores
from mlcc.data.table import Table
from mlcc.data.weights import with_weights
from mlcc.errors import InputError


def as_scored(
    y_true: Any,
    y_score: Any,
    labels: Iterable[str] | None = None,
    *,
    logits: bool = False,
    sparse: bool = False,
    groups: Any = None,
    by: Any = None,
    slicing: Slicing | None = None,
    sample_weight: Any = None,
    copy: bool = True,
    hierarchy: Hierarchy | None = None,
    needs_negatives: bool = True,
) -> Any:
    """`ScoredLabels`, or with `sparse` top-k scores.

    `slicing` is a stored one. Its columns are those of `by`, or else the frames' own.
    `copy` is for results that are computed later, when the caller may have written over its scores.
    """
    slicing, columns = slicing_of(by, slicing)
    slices = {"by" if len(columns) == 1 else f"by[{at}]": values for at, values in enumerate(columns)}
    per_row = {"groups": groups, "sample_weight": sample_weight, **slices}
    scored: ScoreSet
    if sparse:
        names, not_labels = label_names(labels), per_row.values()
        scores = as_sparse_scores(y_score, names, logits=logits, not_labels=not_labels)
        truth = as_sparse_labels(y_true, names, not_labels)
        scored, rows = _matched_lists(scores, truth, logits, hierarchy, **per_row)
    else:
        scores, truth, rows = as_pair(y_true, y_score, labels, logits=logits, hierarchy=hierarchy, **per_row)
        scored = scored_labels(
            owned(scores, y_score) if copy else scores,
            truth,
            logits=logits,
            groups=rows.get("groups"),
            hierarchy=hierarchy,
            needs_negatives=needs_negatives,
        )
    if slicing is not None:
        scored = scored.sliced(slicing, dict(zip(slicing.columns, map(rows.get, slices), strict=True)))
    return with_weights(scored, rows.get("sample_weight"))


def as_models(
    y_true: Any,
    models: Mapping[str, Any],
    names: list[str] | None,
    *,
    logits: bool,
    sparse: bool,
    groups: Any,
) -> list[ScoreSet]:
    """Each model's scores for the same rows."""
    not_labels, tables = [groups], []
    for name, values in models.items():
        try:
            table = (as_sparse_scores if sparse else as_scores)(
                values, names, logits=logits, not_labels=not_labels
            )
        except InputError as error:
            raise InputError(f"Model {name!r}: {error}") from None
        tables.append(table if isinstance(values, Table) else replace(table, source=f"model {name!r}"))
    if sparse:
        true = as_sparse_labels(y_true, names, not_labels)
        return [
            _matched_lists(table, true, logits, None, groups=groups)[0] for table in with_shared_rows(tables)
        ]
    first, true = (
        owned(tables[0], next(iter(models.values()))),
        as_labels(y_true, names, not_labels=not_labels),
    )
    aligned, truth, rows = match_rows(first, true, aligned_pair, groups=groups)
    scored = scored_labels(aligned, truth, logits=logits, groups=rows.get("groups"))
    return [scored, *(with_scores(scored, with_baseline_ids(table, first, aligned)) for table in tables[1:])]


def _matched_lists(
    scores: Table, truth: Table, logits: bool, hierarchy: Hierarchy | None, **per_row: Any
) -> tuple[ScoreSet, RowValues]:
    scores, truth, rows = match_rows(scores, truth, partial(aligned_sparse, hierarchy=hierarchy), **per_row)
    scored = sparse_scored_labels(
        scores, truth, logits=logits, groups=rows.get("groups"), hierarchy=hierarchy
    )
    return scored, rows
