"""From labelled inputs to a finished run."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS
from mlcc.console import note, warn
from mlcc.data import Table, write_table
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_scores
from mlcc.errors import InputError, listed
from mlcc.files import file_digest
from mlcc.training import summary
from mlcc.training.advice import advise
from mlcc.training.devices import Devices
from mlcc.training.fitting import fit_and_record, logits_of, out_of_fold_scores
from mlcc.training.folder import RunFolder, locked
from mlcc.training.job import Job, Parts, holds_out_too_few, split_job
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Loader
from mlcc.training.loop import Trainer
from mlcc.training.outside import final_weights
from mlcc.training.predictor import Predictor, not_calibrated, probabilities, run_config
from mlcc.training.recipe import Recipe
from mlcc.training.retraining import earlier_split, inherited_settings, kept_hierarchy
from mlcc.training.settings import Settings, resolve
from mlcc.training.task import Task, needs_teacher
from mlcc.training.trackers import check_trackers

_TEXTS_THAT_OUTWEIGH_NAMES = 1000


class Trained(NamedTuple):
    """A run that is still in memory."""

    task: Task
    loader: Loader


def train_run(job: Job, devices: Devices) -> Trained | None:
    """Train, calibrate and write a run, or resume one. Return None if it was finished already."""
    out = RunFolder(job.out)
    resumed = out.to_resume(overwrite=job.overwrite) if job.resume else None
    resumed_config = resumed.read_config() if resumed else None
    job = _with_implied_settings(job, out, resumed_config)
    settings = resolve(job.given)
    check_trackers(settings.trackers)
    teacher = _given_teacher(job, settings, devices)
    if teacher is not None:
        job = replace(job, data=teacher.with_own_labels(job.data))
    settings.goal.labels_by_part(job.data.labels)  # report a misspelt label before the training
    if holds_out_too_few(job, settings):
        settings = settings.model_copy(update={"out_of_fold": True})
    train, held, unlabelled = split_job(job, settings)
    hierarchy = (
        kept_hierarchy(out.current, train.labels) if held is not None or settings.out_of_fold else None
    )
    student = teacher is not None or needs_teacher(settings)
    recipe = Recipe(settings, train, devices, student=student, stored=resumed_config)
    if unlabelled is not None and not recipe.teaches_itself:
        note(
            f"{counted(len(unlabelled), 'row')} with no known label left out: only the attention head on a "
            "frozen SigLIP or text encoder learns from such rows."
        )
        unlabelled = None
    calibrated = held is not None or settings.out_of_fold
    config = run_config(
        train.labels,
        recipe.settings,
        recipe.wiring,
        recipe.backbone,
        _input_fingerprints(job, recipe),
        calibrated=calibrated,
        text_column=train.text_column,
        dimensions=train.dimensions,
        ids_in_folder=train.ids_in_folder,
    )

    with locked(out.path) if devices.is_main else nullcontext():
        folder = out.start(config, resume=job.resume, overwrite=job.overwrite) if devices.is_main else out
        folder, finished = devices.gather([(folder, folder.finished)])[0]
        if finished:
            note(f"{out.path} is finished already.")
            return None
        _announce(recipe.settings, Parts(train, held, unlabelled), devices)
        if job.gives_advice:
            _note_labels_without_positives(Parts(train, held, unlabelled))
        if student and teacher is None:
            teacher = _train_teacher(job, settings, folder, devices)
        recipe.loader.prepare(*(rows for rows in (train, held, unlabelled) if rows is not None))
        if settings.out_of_fold and not devices.gather([folder.out_of_fold_scores.exists()])[0]:
            scores = out_of_fold_scores(recipe, train, teacher, unlabelled)
            if devices.is_main:
                write_table(folder.out_of_fold_scores, train.table_of(scores))
        task, targets = recipe.new_task(train, teacher, unlabelled)
        logits = fit_and_record(Trainer(task, recipe.loader), train, targets, held, folder)
        if unlabelled is not None:
            scores = probabilities(logits_of(task, recipe.loader, unlabelled, "unlabelled"))
            if devices.is_main:
                write_table(folder.unlabelled_scores, unlabelled.table_of(scores))
        if devices.is_main:
            if calibrated:
                rows = train if held is None else held
                if logits is None:
                    raw = _stored_scores(folder.out_of_fold_scores, rows)
                else:
                    raw = rows.table_of(probabilities(logits))
                summary.write(folder, rows, raw, task, recipe, teacher, hierarchy, job)
                if job.gives_advice:
                    advise(folder, rows)

            # A model that had no labels at all has seen no row's truth, so every row can still judge it.
            learned = train.take(np.arange(0)) if unlabelled is train else train
            folder.write_trained_on(learned.digests, learned.table.ids or [])
            folder.finish(final_weights(task, settings.method, len(train.labels)))
            out.move_replacement_up()
            if not calibrated:
                warn(not_calibrated(out.path))
    devices.wait()
    return Trained(task.eval().requires_grad_(False), recipe.loader)


def _with_implied_settings(job: Job, out: RunFolder, resumed_config: dict[str, Any] | None) -> Job:
    """Add the settings that follow from the job's data, and from the run that it resumes or replaces."""
    has_labels = job.data.labelled.any()
    implied: dict[str, Any] = {"method": "nll"} if not has_labels else {}
    if has_labels and job.teacher:
        implied["method"] = "dclr"
    if job.data.kind == "texts":
        is_few = len(job.data) < _TEXTS_THAT_OUTWEIGH_NAMES or not job.data.labelled.all()
        names_help = is_few or bool(job.given.get("descriptions"))
        implied["head_start"] = (
            resumed_config["settings"]["head_start"] if resumed_config and not job.overwrite else names_help
        )
    given = implied | job.given | {"inputs": job.data.kind}
    if resumed_config and not job.overwrite and resumed_config["calibrated_in_training"]:
        job = replace(job, picked=False)  # it began with held-out rows, and must end with them
    if (has_labels and not job.picked) or job.val is not None or not job.overwrite:
        given = inherited_settings(out, given, resume=job.resume, overwrite=job.overwrite)
    elif out.current.calibrator.exists():
        warn(f"the calibrator of {out.path} and its goal go with the old model. Calibrate the new one again.")
    replacing = job.overwrite or out.replacement.config.exists()
    if replacing and not job.earlier:
        job = replace(job, earlier=earlier_split(out, resolve(given), is_grouped=bool(job.data.groups)))
    return replace(job, given=given)


def _given_teacher(job: Job, settings: Settings, devices: Devices) -> Predictor | None:
    if job.teacher is None:
        return None
    if settings.method != "dclr" or settings.options:
        raise InputError("With --teacher the method is dclr, and its options are those of the teacher's run.")
    if job.teacher.resolve().is_relative_to(job.out.resolve()):
        raise InputError(f"The teacher {job.teacher} lies in --out, where this run would replace it.")
    teacher = Predictor(
        job.teacher, device=devices.device, engine="torch" if settings.engine == "torch" else None
    )
    teacher.check_teaches()
    return teacher


def _train_teacher(job: Job, settings: Settings, folder: RunFolder, devices: Devices) -> Predictor:
    note(f"{settings.model} has no per-label features, so an SSGRL teacher is trained first.")
    given = {key: value for key, value in job.given.items() if key not in GOAL_PARAMETERS}
    given |= {"model": "ssgrl", "method": "dclr", "out_of_fold": False}
    train_run(
        replace(job, out=folder.teacher, given=given, resume=True, overwrite=False, gives_advice=False),
        devices,
    )
    note(f"Those figures were the teacher's. Now {settings.model} learns from it.")
    return Predictor(folder.teacher, device=devices.device)


def _input_fingerprints(job: Job, recipe: Recipe) -> dict[str, Any]:
    """Return fingerprints of the data, the backbone and the teacher, which a resumed run must match."""
    inputs: dict[str, Any] = {
        "backbone_weights": recipe.backbone.fingerprint() if recipe.settings.pretrained else None,
        "teacher": job.teacher and file_digest(RunFolder(job.teacher).current.weights),
        "validation_rows": 0,
    }
    for name, rows in (("training", job.data), ("validation", job.val)):
        if rows is not None:
            inputs |= {f"{name}_{part}": value for part, value in rows.fingerprint().items()}
    return inputs


def _announce(settings: Settings, parts: Parts, devices: Devices) -> None:
    train, held, unlabelled = parts
    rows = [f"{len(train):,} {train.noun}s" + (" with no labels" if unlabelled is train else "")]
    if held is not None or settings.out_of_fold:
        rows.append("each held out in turn" if held is None else f"{len(held):,} held out")
    if unlabelled is not None and unlabelled is not train:
        rows.append(f"{len(unlabelled):,} unlabelled")
    where = f"{devices.device.type}, {devices.count} processes" if devices.count > 1 else devices.device.type
    note(
        f"Training {settings.model} with {settings.method} on {settings.backbone} "
        f"({settings.preset}, {settings.engine} on {where}): {', '.join(rows)}, "
        f"{counted(len(train.labels), 'label')}."
    )


def _note_labels_without_positives(parts: Parts) -> None:
    for part, name in ((parts.train, "training"), (parts.held, "held-out")):
        if part is None or part is parts.unlabelled:
            continue
        if absent := np.array(part.labels)[~(part.y == 1).any(0)].tolist():
            note(f"No positive among the {name} rows for {listed(absent, 3)}.")


def _stored_scores(file: Path, rows: LabelledSet) -> Table:
    """Read the run's own scores back.

    The layout is stated and not inferred, since labels may be numbers or be named like id columns.
    """
    options = ReadOptions(score_header=True, score_column=tuple(rows.labels))
    return rows.table_of(read_scores(file, options, announce=False).values)
