"""`mlcc.compare`, and the result that it returns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.api import evaluation_inputs as inputs
from mlcc.api.evaluation import EvaluationResult
from mlcc.data import Table, align, as_scores, select_labels
from mlcc.errors import InputError
from mlcc.metrics import Comparison
from mlcc.report.comparison import comparison_cell, comparison_text, write_comparison

_POSITION = "\0position"  # a column name that no file has


class ComparisonResult(Comparison):
    """`models` holds each model's evaluation, and `differences` each one's distance from the first."""

    _evaluation = EvaluationResult

    def to_html(self, path: str | Path, *, title: str = "Comparison") -> None:
        """Write the report, one file that needs no network."""
        write_comparison(path, self, title=title)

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
) -> ComparisonResult:
    """Compare models that scored the same rows, saying which differences are within noise.

    `scores` maps each model's name to its scores, and the first model is the baseline. The other
    arguments are those of `evaluate`.
    """
    if not isinstance(scores, Mapping) or len({str(name) for name in scores}) < max(2, len(scores)):
        raise InputError("Give two models or more, each with its own name: {'old': scores, 'new': scores}.")
    inputs.check_bins(bins)
    names = labels if labels is None or isinstance(labels, str) else list(labels)
    tables = {str(name): _checked(str(name), values, names, logits) for name, values in scores.items()}
    baseline, *others = tables
    first, truth = inputs.checked_pair(y_true, tables[baseline], names, logits)
    aligned = {baseline: first.values} | {name: _in_order(tables[name], first, truth) for name in others}
    groups = inputs.per_row(groups, first, "groups")
    return ComparisonResult(truth.values, aligned, first.labels, logits=logits, bins=bins, groups=groups)


def _checked(name: str, values: Any, labels: Iterable[str] | None, logits: bool) -> Table:
    try:
        table = inputs.snapshot(as_scores(values, labels, logits=logits), values)
    except InputError as error:
        raise InputError(f"Model {name!r}: {error}") from None
    return table if isinstance(values, Table) else replace(table, source=f"model {name!r}")


def _in_order(scores: Table, first: Table, truth: Table) -> NDArray:
    """A later model's scores, in the order of the first one's rows and labels."""
    if len(scores) != len(first):
        raise InputError(
            f"{first.source} scores {len(first):,} rows, and {scores.source} scores {len(scores):,}. "
            "Models are compared on the same rows: keep those that all of them scored."
        )
    numbered = replace(
        truth,
        columns={_POSITION: list(map(str, range(len(truth))))},
        source=f"{truth.source}, in the rows of {first.source},",
    )
    theirs = align(scores, numbered)
    order = np.argsort(np.array(theirs.columns[_POSITION], dtype=np.intp))
    return select_labels(replace(scores, labels=theirs.labels, named=theirs.named), first.labels).values[
        order
    ]
