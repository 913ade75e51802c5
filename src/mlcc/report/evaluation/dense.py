"""The report of dense scores."""

import math
from dataclasses import replace

from mlcc.console import is_verbose
from mlcc.metrics.verdicts import MIN_POSITIVES, MIN_RELEVANT_GAP
from mlcc.report import answer as dense_answer
from mlcc.report import charts, label_table, sections, tables, tiles
from mlcc.report.answer import Answer, caveats, scope
from mlcc.report.evaluation.base import (
    ON_CLAIMS,
    ON_SLICES,
    RARITY,
    RowsReport,
    first_slices,
    worst_labels,
)
from mlcc.report.label_views import Views
from mlcc.report.names import slice_title, whole
from mlcc.report.page import Section
from mlcc.report.report import Report
from mlcc.report.thumbnails import Thumbnails

_LABELS_BESIDE_SLICES = 3
# The regressions are slow, so a page has them for its first labels only.
_MAX_CLINICAL_LABELS, _MAX_CLINICAL_ENTRIES = 30, 400_000
_MIN_LABELS_FOR_RARITY = 6
_MAX_SLICE_ROWS = 400  # over all the slices' tables together; each label's view has the rest


class DenseReport(RowsReport):
    @property
    def _about_scores(self) -> Answer:
        return dense_answer.answer(self.evaluation, calibrated=self.origin.calibrated)

    def brief(self) -> Report:
        evaluation = self.evaluation
        if evaluation.slices:
            parts = [
                replace(worst_labels(evaluation, _LABELS_BESIDE_SLICES), detail=not evaluation.flagged),
                first_slices(tables.slices_in_brief(evaluation), evaluation.slices_worst_first, evaluation),
            ]
        else:
            parts = [worst_labels(evaluation)]
        if is_verbose():  # these take longer than all the rest
            parts += [
                Section(table=tables.headline_metrics(evaluation)),
                Section(table=tables.clinical(evaluation, evaluation.labels)),
            ]
        note = f"{scope(evaluation)}. Sensitivity (recall) and specificity are at {self._cut}."
        return self._brief(parts, [note, *caveats(evaluation)])

    def full(self, thumbnails: Thumbnails | None) -> Report:
        evaluation = self.evaluation
        opening = self._opening(tiles.of_dense_scores(evaluation), caveats(evaluation))
        opening = replace(opening, beside=charts.claims(evaluation))
        labels = sections.labels(
            "Every label, worst first",
            f"{ON_CLAIMS} Precision, sensitivity (recall) and specificity are at {self._cut}.",
            label_table.of_dense_scores(evaluation.label_results),
        )
        parts = [*self._missed_goals(), self._reliability("entries"), labels, self._clinical()]
        if not math.isnan(evaluation.claimed) and len(evaluation.labels) >= _MIN_LABELS_FOR_RARITY:
            parts.append(self._rarity())
        if evaluation.slices:
            parts.append(self._slices())
        parts.append(sections.mistakes(thumbnails))
        if len(evaluation.labels) > 1:
            parts.append(self._at_k())
        views = Views({"": evaluation}, list(evaluation.label_results), thumbnails, self.origin.texts)
        return Report(opening, [*parts, self._glossary(self._method(), every_k=False)], views)

    def _clinical(self) -> Section:
        evaluation = self.evaluation
        max_labels = min(_MAX_CLINICAL_LABELS, math.ceil(_MAX_CLINICAL_ENTRIES / evaluation.rows))
        labels = list(evaluation.label_results)[:max_labels]
        which = "Every label" if len(labels) == len(evaluation.labels) else "The worst labels"
        return Section(
            "Calibration slope and intercept",
            "Calibrated scores have a slope of 1, an intercept of 0, and as many positives observed as "
            "expected (O/E of 1). A slope under 1 means scores that are too extreme, and an intercept under "
            "0 scores that are too high. In brackets are 95% intervals.",
            parts=[Section(which, table=tables.clinical(evaluation, labels), folded=True)],
            note="mlcc evaluate --table writes these figures for every label and slice.",
            anchor="slopes",
            link="Slopes",
        )

    def _rarity(self) -> Section:
        return Section(
            RARITY,
            "Pooled figures are ruled by the common labels. Rare ones scatter more by chance, so a wide gap "
            "there is not always a fault.",
            table=tables.by_rarity(self.evaluation),
            panels=[charts.rarity(self.evaluation)],
            anchor="rarity",
            link="Rare labels",
        )

    def _slices(self) -> Section:
        evaluation = self.evaluation
        max_labels = _MAX_SLICE_ROWS // len(evaluation.slices)
        which = "Every label" if max_labels >= len(evaluation.labels) else "The worst labels"
        parts = [
            Section("Ranking and decisions, averaged over labels", table=tables.slice_rankings(evaluation))
        ]
        parts += [
            Section(
                f"{which} in {whole(slice_title(name))}",
                table=tables.worst_labels(part, max_labels),
                folded=True,
            )
            for name, part in evaluation.slices.items()
        ]
        table = tables.slices(evaluation)
        return Section("Slices", ON_SLICES, table=table, table_style="flags", parts=parts, anchor="slices")

    def _method(self) -> str:
        units = "rows" if self.evaluation.n_groups is None else "groups"
        return (
            f"An entry is one label of one row. Intervals come from resampling whole {units}. A label is "
            "flagged only where its fault is too large for chance, allowing for the number of labels, and "
            f"large enough to matter: a gap of {100 * MIN_RELEVANT_GAP:.0f} points over its scores of 0.5 "
            "and above, or a gross gap in any narrower range of scores. “No fault found” is not proof that "
            "there is none. “Possible fault” is a label that looks far off where chance could explain it, "
            f"and “too few positives to tell” one that has under {MIN_POSITIVES}."
        )
