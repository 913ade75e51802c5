"""The report of top-k scores."""

from dataclasses import replace

from mlcc.console import is_verbose
from mlcc.data.names import counted
from mlcc.report import label_table, sections, tables, tiles, top_k_answer, top_k_tables
from mlcc.report.answer import Answer, scope
from mlcc.report.evaluation.base import ON_SLICES, RARITY, RowsReport, first_slices
from mlcc.report.label_views import Views
from mlcc.report.page import Section
from mlcc.report.report import Report
from mlcc.report.thumbnails import Thumbnails

_LABELS_IN_DETAIL = 20
_ON_LISTED = (
    "An entry is a label that a row lists. AUROC, the calibration errors, log loss and Brier score are of "
    "the entries alone, so they change with the length of the lists. row_brier compares any two lists."
)


class TopKReport(RowsReport):
    @property
    def _about_scores(self) -> Answer:
        return top_k_answer.answer(self.evaluation, calibrated=self.origin.calibrated)

    def brief(self) -> Report:
        evaluation = self.evaluation
        parts, notes = [Section(table=top_k_tables.bands(evaluation))], top_k_answer.notes(evaluation)
        if evaluation.slices:
            parts.append(first_slices(top_k_tables.slices(evaluation), list(evaluation.slices), evaluation))
        parts.append(Section(table=tables.at_k(evaluation), detail=bool(evaluation.slices)))
        if is_verbose():
            headline = "listed_share", "micro_f1", "ece", "log_loss", "brier"
            parts.append(Section(table=tables.headline_metrics(evaluation, headline)))
            parts.append(
                Section(
                    table=top_k_tables.labels(evaluation, max(len(evaluation.flagged), _LABELS_IN_DETAIL))
                )
            )
            notes = [*top_k_answer.definitions(evaluation), *notes]
        return self._brief(parts, [f"{scope(evaluation)}.", *notes])

    def full(self, thumbnails: Thumbnails | None) -> Report:
        evaluation = self.evaluation
        notes = [*top_k_answer.definitions(evaluation), *top_k_answer.notes(evaluation)]
        opening = self._opening(tiles.of_top_k_scores(evaluation), notes)
        opening = replace(opening, scope=f"{opening.scope}, {counted(evaluation.listed, 'listed score')}")
        per_label = evaluation.first_labels(label_table.MAX_TOP_K_LABELS)
        bands = Section(
            RARITY,
            "Most labels have too few positives for a verdict of their own, so they are judged in bands. "
            "“Claims” is the mean score and “delivers” the share that is true, over the scores in brackets "
            "or else over all. “Listed” is the share of the positives that the model lists.",
            table=top_k_tables.bands(evaluation),
            anchor="bands",
            link="Rare labels",
        )
        labels = sections.labels(
            "Single labels",
            "Those at fault first, then the commonest.",
            label_table.of_top_k_scores(per_label, len(evaluation.labels)),
        )
        parts = [*self._missed_goals(), bands, self._at_k(), self._reliability("listed entries"), labels]
        if evaluation.slices:
            parts.append(Section("Slices", ON_SLICES, table=top_k_tables.slices(evaluation), anchor="slices"))
        parts += [sections.mistakes(thumbnails), self._glossary(_ON_LISTED, every_k=True)]
        return Report(opening, parts, Views({"": evaluation}, list(per_label), thumbnails))
