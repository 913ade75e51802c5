"""Read a file of scores and a file of true labels, and match them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import detail, note, silenced
from mlcc.data.groups import Groups, groups_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import match
from mlcc.data.matching.rows import ROWS, joins_by_id, with_shared_rows
from mlcc.data.names import counted, header_key, heads_values, parse_header
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS, check_options, iter_scores, read_labels, read_scores
from mlcc.data.score_set import ScoreSet
from mlcc.data.scored import scored_labels, with_scores
from mlcc.data.slices import Slicing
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
    models = [
        first,
        *(read_scores(path, options, logits=logits, announce=False) for path in scores_paths[1:]),
    ]
    tables = with_shared_rows(models, rows) if sparse else [_about_the_same_label(first, truth, options)]
    overlap = bool(options.overlap)
    pairs = [match(each, truth, hierarchy=hierarchy, rows=rows, overlap=overlap) for each in tables]
    groups = groups_of(pairs[0][1], options, group, scores=pairs[0][0], logits=logits, announce=False)
    _announce(models, truth, pairs[0], groups, overlap)
    scored = [
        scored_labels(
            *pair, logits=logits, groups=groups, needs_negatives=needs_negatives, hierarchy=hierarchy
        ).sliced(slicing, pair[1])
        for pair in pairs
    ]
    return scored + [with_scores(scored[0], other, overlap=overlap) for other in models[len(pairs) :]]


def _about_the_same_label(scores: Table, truth: Table, options: ReadOptions) -> Table:
    """A lone column called `y` or `target` is about whichever label the chosen scores are about."""
    is_lone = len(scores.labels) == len(truth.labels) == 1
    is_chosen = options.score_column or options.score_prefix
    if is_lone and is_chosen and (options.truth_column or heads_values(truth.labels[0])):
        return replace(scores, labels=truth.labels, named=truth.named)
    return scores


def _announce(
    models: list[Table], truth: Table, matched: tuple[Table, Table], groups: Groups | None, overlap: bool
) -> None:
    """Print one line on what was read, and with --verbose another on how each file was understood."""
    scores, parts = matched[0], []
    if overlap:
        parts.append(f"both files have {listed(scores.labels, 3)}")
    if not joins_by_id(models[0], truth, overlap):
        parts.append("rows matched by position")
    if not (models[0].named and truth.named):
        parts.append("labels matched by position")
    used = {*models[0].read_from, *truth.read_from, groups and groups.column}
    if left_out := {name: None for table in (*models, truth) for name in table.left_out if name not in used}:
        parts.append(f"left out {listed(left_out, 4)}")
    size = f"Read {counted(len(scores), 'row')} × {counted(len(scores.labels), 'label')}"
    note("; ".join([f"{size} {groups.describe()}" if groups else size, *parts]) + ".")
    detail(f"Scores: {scores.read_as}. True labels: {truth.read_as}.")


def read_pair(
    scores_path: str | Path,
    truth_path: str | Path,
    options: ReadOptions,
    logits: bool,
    hierarchy: Hierarchy | None = None,
) -> tuple[Table, Table]:
    """Read both files. The scores come first, since their labels and ids help to infer the other's layout."""
    try:
        scores = read_scores(scores_path, options, logits=logits, announce=False)
        unmarked = (
            () if options.sparse else filter(None, (parse_header(label).label for label in scores.labels))
        )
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
    """Stop for Gene Ontology terms, whose ids do not show which of the three namespaces they belong to."""
    lists_only_present = truth.omits_unused_labels or (
        truth.has_unordered_labels and truth.partly_labelled_rows is None
    )
    names_namespace = any(header_key(name) in ("aspect", "namespace") for name in truth.columns)
    if lists_only_present and not names_namespace and all(map(_GO_TERM.fullmatch, truth.labels)):
        raise InputError(
            f"{truth.source} lists terms of the Gene Ontology. A protein is often studied in only some of "
            "its namespaces, and mlcc would count the terms of the others as false. Make a pair of files for "
            "each namespace. If these hold only one, or every row was studied in all, pass --blank absent."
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
