"""Files and Python objects in, checked arrays out."""

from mlcc.data.matching import align, select_labels
from mlcc.data.object_pairs import as_scored
from mlcc.data.objects import as_labels, as_scores
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored
from mlcc.data.reading import check_options, iter_scores, read_labels, read_scores
from mlcc.data.scored import ScoredLabels
from mlcc.data.table import Table
from mlcc.data.writing import check_table_path, write_table, write_tables

__all__ = [
    "ReadOptions",
    "ScoredLabels",
    "Table",
    "align",
    "as_labels",
    "as_scored",
    "as_scores",
    "check_options",
    "check_table_path",
    "iter_scores",
    "read_labels",
    "read_scored",
    "read_scores",
    "select_labels",
    "write_table",
    "write_tables",
]
