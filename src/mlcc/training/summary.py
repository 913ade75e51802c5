"""What a run leaves beside its weights: the held-out rows, the calibrator and the report."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlcc.calibration.file import save_calibration
from mlcc.console import note
from mlcc.data import Table, write_table
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.scored import ScoredLabels
from mlcc.data.writing import write_tables
from mlcc.flags import mlcc_command
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.mistakes import Entry
from mlcc.posthoc import Calibrator
from mlcc.report.answer import unfit_for_calibration
from mlcc.report.before_and_after import verdict_sentences
from mlcc.report.evaluation import write_evaluation
from mlcc.report.names import for_a_page
from mlcc.report.page import Opening, Section
from mlcc.report.thumbnails import Thumbnails
from mlcc.report.training import (
    History,
    calibrator_warning,
    correlations_section,
    history_panels,
    training_answer,
)
from mlcc.training.folder import RunFolder
from mlcc.training.job import Job
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Loader
from mlcc.training.predictor import Predictor
from mlcc.training.recipe import Recipe
from mlcc.training.task import Task

_GROUP_COLUMN = "group_id"


def write(
    folder: RunFolder,
    held: LabelledSet,
    scores: Table,
    task: Task,
    recipe: Recipe,
    teacher: Predictor | None,
    hierarchy: Hierarchy | None,
    job: Job,
) -> None:
    """Fit the calibrator, and write it with the held-out rows and the report.

    `scores` holds raw probabilities for `held`, from a model that was not trained on those rows.
    """
    settings, groups = recipe.settings, held.split_groups
    how = "cross-fitted" if len(held) > 1 else "not applied, as one row cannot assess it"
    if groups and len(set(groups)) == 1 and len(held) > 1:
        groups, how = None, "cross-fitted within one group, so it may do worse on others"
    write_table(folder.held_out_scores, scores)
    # The groups are stored too, so that a calibrator that is fitted to these files later allows for them.
    columns = {_GROUP_COLUMN: [f"{held.group_column} {cell}" for cell in held.groups]} if held.groups else {}
    write_tables(folder.held_out_labels, [replace(held.table_of(held.y), columns=columns)], keep_columns=True)
    calibrator = Calibrator(
        settings.curve, hierarchy=hierarchy, known_only=True, **settings.goal.parameters()
    )
    assessment = calibrator.assess(scores.values, held.y, labels=held.labels, groups=groups)
    fitted = assessment.calibrator.calibration_
    save_calibration(
        replace(fitted, grouped_by=held.group_column) if groups and held.group_column else fitted,
        folder.calibrator,
    )
    before, calibrated = assessment.before, assessment.probabilities
    truth = held.y if hierarchy is None else hierarchy.passed_up(held.table, truth=True).values
    # The report's intervals go by the user's groups, and its mistakes name the rows.
    after = Evaluation(
        ScoredLabels.from_arrays(truth, calibrated, held.labels, groups=held.groups, ids=scores.ids)
    )

    def findings() -> list[str]:
        return [*unfit_for_calibration(before), *(verdict_sentences(assessment) if assessment.worse else ())]

    history = _history(folder)
    with for_a_page():
        show_verdict = assessment.cross_fitted and not assessment.worse  # a bad verdict is among the warnings
        verdict = " ".join(verdict_sentences(assessment)) if show_verdict else ""
        warnings = list(filter(None, [" ".join(findings()), calibrator_warning(held.y)]))
        answer = training_answer(history, before, warnings, held.noun)
    sections = [_calibrator_section(before, after, verdict)]
    if (dclr := (teacher.task if teacher else task).dclr) is not None:
        sections.append(correlations_section(dclr.label_correlations().cpu().numpy(), held.labels))
    training = Opening(
        answer,
        scope=f"{settings.model} on {settings.backbone}, with {settings.method}",
        command=mlcc_command("predict", folder.destination, *job.example)
        if job.example and answer.mood != "fault"
        else "",
        panels=history_panels(history),
    )
    lead = f"The figures are for {len(held):,} held-out {held.noun}s, after the calibrator ({how})."
    write_evaluation(
        folder.report,
        after,
        title=f"Run {folder.name}",
        lead=lead,
        sections=sections,
        calibrated=True,
        commands=None,
        thumbnails=_thumbnails(held, task, recipe) if held.kind == "images" else None,
        texts=held.texts,
        training=training,
    )
    note(
        f"On {len(held):,} held-out {held.noun}s: mAP {before.map:.3f}, where guessing gives "
        f"{before.map_chance:.3f}; ECE {before.ece:.4f} raw and {after.ece:.4f} calibrated ({how}), where "
        f"chance alone gives {after.ece_floor:.4f}."
    )
    if found := findings() if job.gives_advice else unfit_for_calibration(before):
        note(" ".join(found))


def _calibrator_section(before: Evaluation, after: Evaluation, verdict: str) -> Section:
    names = ("map", "ece", "ece_floor", "log_loss", "brier")
    rows = [
        [title, *(f"{getattr(result, name):.4f}" for name in names)]
        for title, result in (("Raw", before), ("Calibrated", after))
    ]
    text = (
        f"{verdict}\n\nThe calibrator keeps each label's ranking. Cross-fitted mAP can differ a little "
        "all the same, since its rows come from several fits."
    ).strip()
    return Section(
        "What the calibrator does",
        text,
        table=[["Scores", *(METRICS[name].title for name in names)], *rows],
        link="Calibrator",
    )


def _history(folder: RunFolder) -> History:
    with folder.history.open(encoding="utf-8") as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def _thumbnails(held: LabelledSet, task: Task, recipe: Recipe) -> Thumbnails:
    # Out-of-fold scores come from other models, so this model's attention would not explain them.
    show_attention = task.model.head.has_attention and not recipe.settings.out_of_fold
    return Thumbnails(
        dict(zip(held.table.ids or [], held.sources, strict=True)),
        partial(_attention, task, recipe.loader.alone(), held) if show_attention else None,
    )


def _attention(task: Task, loader: Loader, held: LabelledSet, entries: Sequence[Entry]) -> list[np.ndarray]:
    shown = held.take(np.array([entry.row for entry in entries]))
    maps = loader.apply(lambda batch: task.model(batch.inputs).attention, shown, "Drawing attention")
    return [of_row[entry.label] for entry, of_row in zip(entries, maps, strict=True)]
