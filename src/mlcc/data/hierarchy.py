"""Labels that imply others: whatever has a label has all its ancestors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Self

import numpy as np

from mlcc.console import note
from mlcc.data.entries import Edges
from mlcc.data.names import counted, folded
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix, Places
from mlcc.data.table import Table
from mlcc.errors import InputError, listed


@dataclass(frozen=True, eq=False)
class Hierarchy:
    parents: dict[str, list[str]]  # has a key for every label, with each parent before its children
    # These two come from an ontology. They only serve to check the input, so a calibrator's file lacks them.
    namespaces: dict[str, str] = field(default_factory=dict)
    former_ids: dict[str, str] = field(default_factory=dict)  # maps an old id to its replacement

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]], source: object) -> Self:
        """Each pair is a child and one of its parents."""
        parents: dict[str, list[str]] = {}
        for child, parent in dict.fromkeys(pairs):
            if child != parent:  # some tools make the root its own parent
                parents.setdefault(child, []).append(parent)
        if not parents:
            raise InputError(f"{source} gives no label a parent.")
        spellings: dict[str, str] = {}
        for name in chain(parents, *parents.values()):
            if (other := spellings.setdefault(folded(name), name)) != name:
                raise InputError(
                    f"{source} has both {other!a} and {name!a}, which would be two labels. Write them alike."
                )
        try:
            return cls({name: parents.get(name, []) for name in TopologicalSorter(parents).static_order()})
        except CycleError as error:
            cycle = " → ".join(map(repr, error.args[1][::-1][:8]))
            raise InputError(f"{source} has a label that is its own ancestor: {cycle}.") from None

    @cached_property
    def _topological_rank(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.parents)}

    def with_ancestors(self, labels: Sequence[str]) -> list[str]:
        """These labels, and after them those of their ancestors that they lack."""
        found, seen = list(labels), set(labels)
        for name in found:  # which grows as it goes
            new = [parent for parent in self.parents.get(name, ()) if parent not in seen]
            found += new
            seen.update(new)
        return found

    def edges(self, labels: Sequence[str]) -> Edges:
        """Children and their parents, as columns, the deepest first. `labels` must hold every ancestor."""
        column = {name: at for at, name in enumerate(labels)}
        known = sorted(
            column.keys() & self.parents.keys(), key=self._topological_rank.__getitem__, reverse=True
        )
        pairs = [(column[name], column[parent]) for name in known for parent in self.parents[name]]
        return Edges(*np.array(pairs, np.intp).reshape(-1, 2).T)

    def passed_up(self, table: Table, *, truth: bool = False) -> Table:
        """A label gets the highest score of its descendants, or is true if one of them is."""
        labels = self.with_ancestors(table.labels)
        edges = self.edges(labels)
        if table.is_sparse:
            values = _sparse_passed_up(table.values, _lineages(*edges, len(labels)), truth)
        else:
            values = _dense_passed_up(table.values, *edges, len(labels), truth)
        return replace(
            table, labels=labels, values=values, added=table.added + len(labels) - len(table.labels)
        )

    def passed_up_pair(self, scores: Table, truth: Table) -> tuple[Table, Table]:
        """Pass both tables' values up to the ancestors, with a note of what that changed."""
        not_in_hierarchy = [name for name in scores.labels if name not in self.parents]
        if len(not_in_hierarchy) == len(scores.labels):
            raise InputError(
                f"No label of {scores.source} ({listed(scores.labels, 2)}) is in the hierarchy "
                f"({listed(self.parents, 2)}). Write them alike. In Python, name the columns with labels=."
            )
        for table in (scores, truth):
            self._check_spellings(table)
        self._check_one_namespace(scores, truth)
        if not_in_hierarchy:
            note(f"The hierarchy does not have {listed(not_in_hierarchy)}: each stands alone.")
        above, true = self.passed_up(scores), self.passed_up(truth, truth=True)
        added = np.count_nonzero(true.stored == 1) - np.count_nonzero(truth.stored == 1)
        note(
            "Passed up to the ancestors, which adds "
            f"{counted(len(above.labels) - len(scores.labels), 'label')} to {scores.source} and "
            f"{counted(added, 'true label')} to {truth.source}."
        )
        return above, true

    def _check_spellings(self, table: Table) -> None:
        """Refuse a label that the hierarchy spells otherwise, since it would not count for ancestors."""
        spellings = {folded(name): name for name in self.parents} | {
            folded(former): name for former, name in self.former_ids.items()
        }
        for name in table.labels:
            if name not in self.parents and (known := spellings.get(folded(name))):
                raise InputError(
                    f"{table.source} has the label {name!r}, which the hierarchy calls {known!r}. Write "
                    f"{known!r} there."
                )

    def _check_one_namespace(self, scores: Table, truth: Table) -> None:
        """Refuse terms of several namespaces unless every row has a term in each.

        A protein with no true term in a namespace was not studied there, so its terms there are not absent.
        """
        scored = sorted({self.namespaces[name] for name in scores.labels if name in self.namespaces})
        if len(scored) < 2:
            return
        of_label = np.array([self.namespaces.get(name, "") for name in truth.labels])
        not_absent = truth.as_sparse(truth=True).values  # which lists the true and the unknown
        for namespace in scored:
            rows = matrix.rows_of(not_absent)[of_label[not_absent.indices] == namespace]
            if lacking := len(truth) - len(np.unique(rows)):
                raise InputError(
                    f"{scores.source} has terms of the namespaces {listed(scored)}, and {truth.source} has "
                    f"no term of {namespace!r} for {lacking:,} of its {len(truth):,} rows. Terms that nobody "
                    "looked for would count as absent there. Take one namespace at a time: keep only its "
                    "terms in both files, and only the rows with a true one, as --rows truth does with "
                    "--sparse. If those terms are absent, give the hierarchy as a table of child and parent."
                )


def _dense_passed_up(
    given: np.ndarray, children: Places, parents: Places, n_labels: int, truth: bool
) -> np.ndarray:
    values = np.full((len(given), n_labels), 0 if truth else -np.inf, given.dtype, order="F")
    values[:, : given.shape[1]] = given
    for child, parent in zip(children.tolist(), parents.tolist(), strict=True):
        below, above = values[:, child], values[:, parent]
        if not truth:
            np.maximum(above, below, out=above)
            continue
        if parent >= given.shape[1]:  # nobody said that it is absent
            above[np.isnan(below) & (above == 0)] = np.nan
        above[below == 1] = 1
    return values


def _lineages(children: Places, parents: Places, n_labels: int) -> Matrix:
    """A row for each label, with itself and then its ancestors."""
    lineages = [{label: None} for label in range(n_labels)]
    for child, parent in zip(children[::-1].tolist(), parents[::-1].tolist(), strict=True):
        lineages[child] |= lineages[parent]
    return matrix.from_lists(lineages, n_labels)


def _sparse_passed_up(given: Matrix, lineages: Matrix, truth: bool) -> Matrix:
    """Copy each entry to its label's ancestors, in blocks so that the duplicates do not fill memory."""
    parts = []
    for rows in matrix.row_blocks(given):
        block = given[rows]
        places, sizes = matrix.spans(lineages.indptr, block.indices)
        starts = np.append(0, sizes.cumsum())[block.indptr]
        raised = matrix.from_indptr(
            starts, lineages.indices[places], block.data.repeat(sizes), lineages.shape[1]
        )
        if truth:
            raised = matrix.only(raised, (raised.data == 1) | (raised.indices == block.indices.repeat(sizes)))
        parts.append(matrix.max_of_duplicates(raised)[0])
    return matrix.stacked(parts)
