"""`mlcc.compare`, and the result that it returns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcc.api import options
from mlcc.api.evaluation import EvaluationResult
from mlcc.api.sparse import evaluate_sparse, training_table
from mlcc.data import ScoredLabels, Table, as_labels, as_scores
from mlcc.data.frame_tables import with_baseline_ids
from mlcc.data.objects import label_names, owned
from mlcc.data.outputs import check_output
from mlcc.data.per_row import column_names_in, match_rows
from mlcc.data.scored import aligned_pair, scored_labels, with_scores
from mlcc.data.sparse.matching import aligned_sparse, sparse_scored_labels, with_shared_rows
from mlcc.data.sparse.objects import as_sparse_labels, as_sparse_scores
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.errors import InputError
from mlcc.metrics import Comparison
from mlcc.report.commands import PythonCommands
from mlcc.report.comparison import comparison_cell, comparison_text, write_comparison
from mlcc.report.thumbnails import Thumbnails


class ComparisonResult(Comparison):
    """What `compare` returns. Printing it gives the text of `mlcc compare`.

    Attributes
    ----------
    models : dict of str to EvaluationResult
        Each model's own evaluation.
    baseline : str
        The name of the first model.
    differences : dict of str to dict of str to Difference
        By model and then by metric, each later model minus the baseline. A `Difference` has `value`, `low`,
        `high` and `verdict`.
    per_label : dict of str to dict of str to Difference
        By model and then by label, the same for the label's log loss.
    worse_labels, better_labels : dict of str to list of str
        By model, the labels that differ beyond noise, allowing for their number.
    labels : list of str
        The names of the labels, in the baseline's order.
    rows : int
        The number of rows.

    Examples
    --------
    >>> import mlcc
    >>> comparison = mlcc.compare([1, 0], {"old": [0.5, 0.5], "new": [0.75, 0.25]})
    >>> comparison.models["new"].brier, comparison.differences["new"]["brier"].value
    (0.0625, -0.1875)
    """

    _commands: Mapping[str, PythonCommands] | None = None  # by model

    def to_html(
        self,
        path: str | Path,
        *,
        title: str = "Comparison",
        images: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the report, one file that needs no network.

        Parameters
        ----------
        path : str or Path
            The file to write. It may replace an earlier report that nobody has edited.
        title : str, default="Comparison"
            The page's title.
        images : str or Path, optional
            The folder of the images that the rows' ids name. Mistakes are then shown as thumbnails.
        overwrite : bool, default=False
            Whether to replace a file that is anything else.
        """
        check_output(path, "report", overwrite=overwrite)
        thumbnails = Thumbnails.find(images, self.models[self.baseline].scored)
        write_comparison(path, self, title=title, commands=self._commands, thumbnails=thumbnails)

    def __repr__(self) -> str:
        return comparison_text(self)

    def _repr_html_(self) -> str:
        return comparison_cell(self)


def compare(
    y_true: Any,
    scores: Mapping[str, Any],
    *,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    bins: int = 15,
    groups: Any = None,
    sparse: bool = False,
    train_labels: Any = None,
    known_only: bool = False,
) -> ComparisonResult:
    """Compare models that scored the same rows, and say which differences are within noise.

    It takes the same kinds of input as `evaluate`, and matches them in the same way.

    Parameters
    ----------
    y_true : array-like of shape (n_rows, n_labels)
        The true labels: 0, 1, or NaN for unknown.
    scores : mapping from str to array-like of shape (n_rows, n_labels)
        The scores of two models or more, by name. The first is the baseline.
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    bins : int, default=15
        The number of bins of ECE, ACE and MCE.
    groups : array-like of shape (n_rows,) or str, optional
        Rows with one value belong together (a patient, a site), and count once in intervals and verdicts.
        It may be the name of a frame's column. A pandas series goes by its index.
    sparse : bool, default=False
        Whether the scores list only some labels of each row, as in `evaluate`.
    train_labels : optional
        With `sparse`, the true labels of the training rows.
    known_only : bool, default=False
        Go on where true labels are known mostly for the higher scores, the lower, or the listed pairs. The
        figures are then those of the known entries, and not of all rows.

    Returns
    -------
    ComparisonResult
        Each model's evaluation, and its differences from the baseline with paired 95% intervals.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> comparison = mlcc.compare(y, {"old": scores, "new": scores**3})
    >>> comparison.differences["new"]["log_loss"].verdict
    'better'
    """
    if not isinstance(scores, Mapping) or len({str(name) for name in scores}) < max(2, len(scores)):
        raise InputError("Give two models or more, each with its own name: {'old': scores, 'new': scores}.")
    options.check_bins(bins)
    names = label_names(labels)
    training = training_table(train_labels, names, sparse)
    not_labels = column_names_in(groups=groups)
    tables = {
        str(name): _model_table(str(name), values, names, not_labels, logits, sparse)
        for name, values in scores.items()
    }
    if sparse:
        true = as_sparse_labels(y_true, names, not_labels)
        shared = with_shared_rows(list(tables.values()))
        matched = (match_rows(table, true, aligned_sparse, groups=groups) for table in shared)
        models = (
            sparse_scored_labels(table, truth, logits=logits, groups=rows.get("groups"))
            for table, truth, rows in matched
        )
        by_name = dict(zip(tables, models, strict=True))
        return compare_sparse(by_name, bins=bins, training=training, known_only=known_only)
    baseline, given = next(iter(scores.items()))
    first, true = owned(tables.pop(str(baseline)), given), as_labels(y_true, names, not_labels=not_labels)
    aligned, truth, rows = match_rows(first, true, aligned_pair, groups=groups)
    scored = scored_labels(aligned, truth, logits=logits, groups=rows.get("groups"))
    others = {name: with_baseline_ids(table, first, aligned) for name, table in tables.items()}
    return compare_scored(str(baseline), scored, others, bins=bins, known_only=known_only)


def compare_scored(
    baseline: str,
    scored: ScoredLabels,
    others: Mapping[str, Table],
    *,
    bins: int = 15,
    known_only: bool = False,
) -> ComparisonResult:
    models = {baseline: scored} | {name: with_scores(scored, table) for name, table in others.items()}
    for model in models.values():
        options.check_fair_sample(model, known_only)
    return ComparisonResult({name: EvaluationResult(model, bins=bins) for name, model in models.items()})


def compare_sparse(
    models: Mapping[str, SparseScoredLabels],
    *,
    bins: int = 15,
    training: Table | None = None,
    known_only: bool = False,
) -> ComparisonResult:
    for model in models.values():
        options.check_fair_sample(model, known_only)
    first = next(iter(models.values()))
    if any(model.ids != first.ids and model.ids and first.ids for model in models.values()):
        raise InputError("The models' rows could not be put in one order. Write their ids alike.")
    return ComparisonResult(
        {name: evaluate_sparse(model, bins=bins, training=training) for name, model in models.items()}
    )


def _model_table(
    name: str, values: Any, labels: list[str] | None, not_labels: list[str], logits: bool, sparse: bool
) -> Table:
    try:
        table = (as_sparse_scores if sparse else as_scores)(
            values, labels, logits=logits, not_labels=not_labels
        )
    except InputError as error:
        raise InputError(f"Model {name!r}: {error}") from None
    return table if isinstance(values, Table) else replace(table, source=f"model {name!r}")
