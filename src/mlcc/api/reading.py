"""`mlcc.read_labels` and `mlcc.read_scores`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcc.data import Table, reading
from mlcc.data.options import ReadOptions


def read_labels(path: str | Path, *, sparse: bool = False, **how: Any) -> Table:
    """Read true labels from a table, or from an annotation file or folder, as the commands do.

    Parameters
    ----------
    path : str or Path
        The file or folder.
    sparse : bool
        Whether to hold only the labels present, for use with top-k scores.
    **how
        What the file leaves open. Each keyword is the flag of the same name: `id`, `ignore`, `unknown`,
        `blank`, `label_column`, `list_separator`, `truth_column`, `truth_prefix`, `header`, `names`,
        `split`, `sheet` and `encoding`. A flag that may be repeated takes one name or a list.

    Returns
    -------
    Table
        `values` is N × C, of 0, 1 and NaN for unknown. `evaluate`, `compare` and `Calibrator` take the table
        as it is, and match it to the scores by id and label name.

    Examples
    --------
    >>> import pathlib, mlcc
    >>> _ = pathlib.Path("tags.csv").write_text("id,tags\\n1,cat+dog\\n2,dog\\n")
    >>> truth = mlcc.read_labels("tags.csv", list_separator="+")
    >>> truth.labels, truth.values.tolist()
    (['cat', 'dog'], [[1.0, 1.0], [0.0, 1.0]])
    """
    options = replace(ReadOptions.from_keywords(**how), sparse=sparse)
    table = reading.read_labels(path, options)
    reading.check_options(options, table)
    return table


def read_scores(path: str | Path, *, logits: bool = False, sparse: bool = False, **how: Any) -> Table:
    """Read a model's scores from a table, as the commands do.

    Parameters
    ----------
    path : str or Path
        The file, or a folder of Parquet parts.
    logits : bool
        Whether the scores are logits. Say so again to `evaluate` or `Calibrator`.
    sparse : bool
        Whether the file lists only some labels of each row. Say so again too.
    **how
        What the file leaves open. Each keyword is the flag of the same name: `id`, `ignore`, `label_column`,
        `score_column`, `score_prefix`, `score_header`, `score_sheet`, `names`, `split`, `sheet` and
        `encoding`.

    Returns
    -------
    Table
        `values` is N × C. `evaluate`, `compare` and `Calibrator` take the table as it is.

    Examples
    --------
    >>> import pathlib, mlcc
    >>> _ = pathlib.Path("out.csv").write_text("id,loss,net_cat,net_dog\\n1,0.3,0.9,0.6\\n")
    >>> scores = mlcc.read_scores("out.csv", score_prefix="net_")
    >>> scores.labels, scores.values.tolist()
    (['cat', 'dog'], [[0.9, 0.6]])
    """
    options = replace(ReadOptions.from_keywords(**how), sparse=sparse)
    table = reading.read_scores(path, options, logits=logits)
    reading.check_options(options, table)
    return table
