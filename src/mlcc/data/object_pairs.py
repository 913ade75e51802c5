"""Turn Python objects of scores and true labels into a checked `ScoreSet`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from mlcc.data.frame_tables import with_baseline_ids
from mlcc.data.frames import column_name_of, is_frame
from mlcc.data.groups import UNNAMED_GROUPS, Groups, given_groups, groups_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import match
from mlcc.data.matching.rows import with_shared_rows
from mlcc.data.objects import as_labels, as_pair, as_scores, label_names, owned
from mlcc.data.options import ReadOptions
from mlcc.data.per_row import RowValues, match_rows
from mlcc.data.score_set import ScoreSet
from mlcc.data.scored import scored_labels, with_scores
from mlcc.data.slices import Slicing, slicing_of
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
    overlap: bool = False,
) -> Any:
    """`ScoredLabels`, or with `sparse` top-k scores.

    `slicing` is a stored one. Its columns are those of `by`, or else the frames' own.
    `copy` is for results that are computed later, when the caller may have written over its scores.
    """
    has_columns = any(isinstance(each, Table) or is_frame(each) for each in (y_true, y_score))
    slicing, columns = slicing_of(by, slicing, has_columns=has_columns)
    slices = {"by" if len(columns) == 1 else f"by[{at}]": values for at, values in enumerate(columns)}
    per_row = {"groups": groups, "sample_weight": sample_weight, **slices}
    if sparse:
        names, not_labels = label_names(labels), per_row.values()
        scores = as_sparse_scores(y_score, names, logits=logits, not_labels=not_labels)
        truth = as_sparse_labels(y_true, names, not_labels)
        matched = match_rows(scores, truth, partial(match, hierarchy=hierarchy, overlap=overlap), **per_row)
    else:
        matched = as_pair(
            y_true, y_score, labels, logits=logits, hierarchy=hierarchy, overlap=overlap, **per_row
        )
    scores, truth, rows = matched
    scored = scored_labels(
        owned(scores, y_score) if copy and not sparse else scores,
        truth,
        logits=logits,
        groups=_groups(*matched, logits, per_row),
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
    overlap: bool = False,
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
        true, to_match = as_sparse_labels(y_true, names, not_labels), with_shared_rows(tables)
    else:
        true = as_labels(y_true, names, not_labels=not_labels)
        to_match = [owned(tables[0], next(iter(models.values())))]
    pairs = [match_rows(each, true, partial(match, overlap=overlap), groups=groups) for each in to_match]
    found = _groups(*pairs[0], logits, {"groups": groups})
    scored = [scored_labels(scores, truth, logits=logits, groups=found) for scores, truth, _ in pairs]
    others = (with_baseline_ids(table, to_match[0], pairs[0][0]) for table in tables[len(pairs) :])
    return scored + [with_scores(scored[0], table, overlap=overlap) for table in others]


def _groups(
    scores: Table, truth: Table, rows: RowValues, logits: bool, given: dict[str, Any]
) -> Groups | None:
    """Return the groups that the argument `groups` gives, or else those that the frames' columns show."""
    if "groups" in rows:
        return given_groups(column_name_of(given["groups"]) or UNNAMED_GROUPS, rows["groups"])
    options = ReadOptions(keep=tuple(map(column_name_of, given.values())))
    return groups_of(truth, options, given["groups"], scores=scores, logits=logits, flag="--groups")
