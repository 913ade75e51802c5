"""A file of scores beside a file of true labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import note, silenced
from mlcc.data.groups import groups_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import rows_match_by_id
from mlcc.data.names import counted, header_key, heads_values, marked
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS, check_options, iter_scores, read_labels, read_scores
from mlcc.data.score_set import ScoreSet
from mlcc.data.scored import aligned_pair, scored_labels, with_scores
from mlcc.data.slices import Slicing
from mlcc.data.sparse.matching import ROWS, aligned_sparse, sparse_scored_labels, with_shared_rows
from mlcc.data.table import Table
from mlcc.errors import InputError, check_choice, listed
from mlcc.support import Kind, check_options_supported

_GO_TERM = re.compile(r"GO:[0-9]{7}")


def read_scored(
    scores_path: str | Path, truth_path: str | Path, options: ReadOptions = DEFAULTS, **how: Any
) -> Any:
    """`ScoredLabels`, or with `sparse` top-k scores. The keywords are those of `read_models`."""
    return read_models([scores_path], truth_path, options, **how)[0]


def read_models(
    scores_paths: Sequence[str | Path],
    truth_path: str | Path,
    options: ReadOptions = DEFAULTS,
    *,
    logits: bool = False,
    sparse: bool = False,
    rows: str | None = None,
    group: str | None = None,
    by: str | Sequence[str] | Slicing | None = None,
    needs_negatives: bool = True,
    hierarchy: Hierarchy | None = None,
) -> list[ScoreSet]:
    """Each file's scores for the same rows. `group` and `by` name columns of either side."""
    check_options_supported(Kind.of_scores(sparse=sparse), rows=rows)
    if rows is not None:
        check_choice("choice of rows", rows, ROWS)
    slicing = Slicing.parse(by)
    options = replace(options.keeping(group, slicing), sparse=sparse)
    first, truth = read_pair(scores_paths[0], truth_path, options, logits, hierarchy)
    others = [read_scores(path, options, logits=logits) for path in scores_paths[1:]]

    if sparse:
        pairs = [
            _aligned_lists(each, truth, rows, hierarchy) for each in with_shared_rows([first, *others], rows)
        ]
    else:
        pairs = [_aligned_columns(first, truth, options, hierarchy)]
    groups = groups_of(pairs[0][1], options, group, scores=pairs[0][0], logits=logits)
    how: dict[str, Any] = {"logits": logits, "groups": groups, "hierarchy": hierarchy}
    if sparse:
        return [sparse_scored_labels(scores, true, **how).sliced(slicing, true) for scores, true in pairs]
    scored = scored_labels(*pairs[0], needs_negatives=needs_negatives, **how).sliced(slicing, pairs[0][1])
    return [scored, *(with_scores(scored, other) for other in others)]


def _aligned_columns(
    scores: Table, truth: Table, options: ReadOptions, hierarchy: Hierarchy | None
) -> tuple[Table, Table]:
    chosen = options.score_column or options.score_prefix
    # A lone column called `y` or `target` is about whichever label the chosen scores are about.
    if (
        chosen
        and len(scores.labels) == len(truth.labels) == 1
        and (options.truth_column or heads_values(truth.labels[0]))
    ):
        scores = replace(scores, labels=truth.labels, named=truth.named)
    by_id, by_name = rows_match_by_id(scores, truth), scores.named and truth.named
    scores, truth = aligned_pair(scores, truth, hierarchy)
    note(_what_was_read(scores, truth))
    if not by_id:
        note("Rows are matched by position, since the two files do not both have ids.")
    if not by_name:
        note("Labels are matched by position, since the two files do not both name them.")
    return scores, truth


def _aligned_lists(
    scores: Table, truth: Table, rows: str | None, hierarchy: Hierarchy | None
) -> tuple[Table, Table]:
    if scores.ids is None or truth.ids is None:
        note("Rows are matched by position, since the two files do not both have ids.")
    scores, truth = aligned_sparse(scores, truth, rows, hierarchy)
    note(
        f"Read {counted(len(scores), 'row')} with {counted(scores.values.nnz, 'listed score')} for "
        f"{counted(len(scores.labels), 'label')}. Scores: {scores.read_as}. True labels: {truth.read_as}."
    )
    return scores, truth


def read_pair(
    scores_path: str | Path,
    truth_path: str | Path,
    options: ReadOptions,
    logits: bool,
    hierarchy: Hierarchy | None = None,
) -> tuple[Table, Table]:
    """The scores help to tell how the true labels are laid out."""
    try:
        scores = read_scores(scores_path, options, logits=logits)
        unmarked = () if options.sparse else filter(None, (marked(label).label for label in scores.labels))
        beside = replace(
            options,
            expected=(*scores.labels, *unmarked),
            by_time=bool(scores.id_parts),
            other_id=(*scores.id_parts, scores.id_column)[0],
        )
        truth = read_labels(truth_path, beside, announce=False)
    except InputError:
        if not _are_one_file(scores_path, truth_path) and _are_swapped(scores_path, truth_path, options):
            raise InputError(
                f"The two files look swapped: {scores_path} holds true labels, and {truth_path} holds "
                "scores. Give the scores first."
            ) from None
        raise
    check_options(options, scores, truth)
    if hierarchy is None and options.blank is None:  # a hierarchy knows the namespaces, and checks them
        _check_not_gene_ontology(truth)
    if _are_one_file(scores_path, truth_path) and (both := set(scores.read_from) & set(truth.read_from)):
        raise InputError(
            f"{scores.source}: {listed(sorted(both), 3)} would be read both as scores and as true labels, "
            "which always looks perfect. Name the scores with --score-prefix or --score-column."
        )
    return scores, truth


def _check_not_gene_ontology(truth: Table) -> None:
    """Its terms do not show which of the three namespaces they belong to."""
    lists_only_present = truth.only_present or (truth.in_no_order and truth.open_rows is None)
    names_namespace = any(header_key(name) in ("aspect", "namespace") for name in truth.columns)
    if lists_only_present and not names_namespace and all(map(_GO_TERM.fullmatch, truth.labels)):
        raise InputError(
            f"{truth.source} lists terms of the Gene Ontology. A protein is often studied in only some of "
            "its namespaces, and mlcc would count the terms of the others as false. Make a pair of files for "
            "each namespace. If these hold only one, or every row was studied in all, pass --blank absent."
        )


def _what_was_read(scores: Table, truth: Table) -> str:
    unknown = int(np.isnan(truth.values).sum())
    return (
        f"Read {counted(len(scores), 'row')} × {counted(len(scores.labels), 'label')}, with {unknown:,} of "
        f"the true labels unknown. Scores: {scores.read_as}. True labels: {truth.read_as}."
    )


def _are_one_file(first: str | Path, second: str | Path) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def _are_swapped(scores_path: str | Path, truth_path: str | Path, options: ReadOptions) -> bool:
    try:
        with silenced():
            values = next(iter_scores(truth_path, options, logits=True)).stored
            if 2 * np.count_nonzero(values != values.round()) < values.size:
                return False
            read_labels(scores_path, options)
    except InputError:
        return False
    return True
