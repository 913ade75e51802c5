"""Scores beside true labels, as Python objects."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mlcc.data.frame_tables import with_baseline_ids
from mlcc.data.frames import column_name_of
from mlcc.data.groups import UNNAMED_GROUPS, Groups, given_groups, groups_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.objects import as_labels, as_pair, as_scores, label_names, owned
from mlcc.data.options import ReadOptions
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
    if sparse:
        names, not_labels = label_names(labels), per_row.values()
        scores = as_sparse_scores(y_score, names, logits=logits, not_labels=not_labels)
        truth = as_sparse_labels(y_true, names, not_labels)
        scores, truth, rows = match_rows(
            scores, truth, partial(aligned_sparse, hierarchy=hierarchy), **per_row
        )
    else:
        scores, truth, rows = as_pair(y_true, y_score, labels, logits=logits, hierarchy=hierarchy, **per_row)
    found = _groups(scores, truth, rows, logits, per_row)
    how: dict[str, Any] = {"logits": logits, "groups": found, "hierarchy": hierarchy}
    scored = (
        sparse_scored_labels(scores, truth, **how)
        if sparse
        else scored_labels(
            owned(scores, y_score) if copy else scores, truth, needs_negatives=needs_negatives, **how
        )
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
        pairs = [match_rows(each, true, aligned_sparse, groups=groups) for each in with_shared_rows(tables)]
        found = _groups(*pairs[0], logits, {"groups": groups})
        return [sparse_scored_labels(*pair[:2], logits=logits, groups=found) for pair in pairs]
    first = owned(tables[0], next(iter(models.values())))
    true = as_labels(y_true, names, not_labels=not_labels)
    aligned, truth, rows = match_rows(first, true, aligned_pair, groups=groups)
    found = _groups(aligned, truth, rows, logits, {"groups": groups})
    scored = scored_labels(aligned, truth, logits=logits, groups=found)
    return [scored, *(with_scores(scored, with_baseline_ids(table, first, aligned)) for table in tables[1:])]


def _groups(
    scores: Table, truth: Table, rows: RowValues, logits: bool, given: dict[str, Any]
) -> Groups | None:
    """Those of the argument `groups`, or else those that the frames show."""
    if "groups" in rows:
        return given_groups(column_name_of(given["groups"]) or UNNAMED_GROUPS, rows["groups"])
    options = ReadOptions(keep=tuple(map(column_name_of, given.values())))
    return groups_of(truth, options, given["groups"], scores=scores, logits=logits, flag="--groups")
