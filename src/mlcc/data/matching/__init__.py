"""Join scores to true labels by id and label name, and by position only where one side has neither.

Dense and top-k scores are matched alike. They differ in what a missing row or label means: a top-k model may
have found nothing there, while a dense one has not scored it.
"""

from dataclasses import replace

from mlcc.console import note
from mlcc.data.clips import per_file
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching.labels import align_label_names, label_positions, select_labels, with_same_labels
from mlcc.data.matching.order import ids_are_row_numbers, rows_match_by_id
from mlcc.data.matching.rows import align_rows
from mlcc.data.table import Table
from mlcc.errors import listed

__all__ = ["ids_are_row_numbers", "label_positions", "match", "rows_match_by_id", "select_labels"]


def match(
    scores: Table,
    truth: Table,
    *,
    hierarchy: Hierarchy | None = None,
    rows: str | None = None,
    overlap: bool = False,
) -> tuple[Table, Table]:
    """Return both tables with the same rows and labels, in the order of the scores.

    The returned truth carries the other columns of both. `rows` is the value of --rows, which says whose rows
    count beside top-k scores. `overlap` keeps only the rows and labels that both tables have.
    """
    scores, truth = align_label_names(scores, truth)
    if scores.is_sparse and truth.ids is not None and not truth.id_parts:
        scores = per_file(scores)
    if hierarchy is not None:
        scores, truth = hierarchy.passed_up_pair(scores, truth)
        unscored = (hierarchy.parents.keys() & truth.labels) - set(scores.labels)
        if unscored and not scores.is_sparse:
            note(f"{truth.source}: {listed(sorted(unscored))} has no scores, and counts only for ancestors.")
            truth = truth.without_labels(unscored)
    scores, truth = align_rows(*with_same_labels(scores, truth, overlap), rows, overlap)
    return scores, replace(truth, ids=scores.ids, id_column=scores.id_column)
