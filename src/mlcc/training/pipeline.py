"""From labelled inputs to a finished run."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS
from mlcc.console import detail, note, silenced, warn
from mlcc.data import Table, write_table
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_scores
from mlcc.data.scored import ScoredLabels
from mlcc.data.splits import folds
from mlcc.errors import InputError, listed
from mlcc.files import file_digest
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.training import calibrator_warning
from mlcc.training import summary
from mlcc.training.advice import advise
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder, locked
from mlcc.training.labelled import LabelledSet, check_apart
from mlcc.training.loader import Loader
from mlcc.training.loop import Trainer, diverged
from mlcc.training.outside import final_weights
from mlcc.training.predictor import Predictor, not_calibrated, probabilities, run_config
from mlcc.training.recipe import Recipe, check_learnable
from mlcc.training.retraining import earlier_split, inherited_settings, kept_hierarchy
from mlcc.training.settings import Settings, resolve
from mlcc.training.splitting import EarlierSplit, split_rows
from mlcc.training.task import Task, needs_teacher
from mlcc.training.trackers import check_trackers, start_trackers

_FOLDS = 5
_SECONDS_BETWEEN_EPOCH_LINES = 30
_TEXTS_THAT_OUTWEIGH_NAMES = 1000
_LEAST_UNLABELLED = 10  # each name is scored against its mean over the images


@dataclass(frozen=True)
class Job:
    data: LabelledSet
    out: Path
    given: dict[str, Any]  # the user's settings
    val: LabelledSet | None = None
    teacher: Path | None = None
    resume: bool = False
    overwrite: bool = False
    earlier: EarlierSplit | None = None  # by default, that of the run in `out`
    picked: bool = False  # the labels answer questions that were picked by score, and so cannot calibrate
    may_cross_validate: bool = False  # where too few rows would be held out
    example: tuple[str, ...] = ()  # arguments with which `mlcc predict` scores some of the user's own inputs
    is_teacher: bool = False


class Trained(NamedTuple):
    """A run that is still in memory."""

    task: Task
    loader: Loader


class Parts(NamedTuple):
    train: LabelledSet
    held: LabelledSet | None  # None where out-of-fold scores stand in for them, or no row can calibrate
    unlabelled: LabelledSet | None = None  # with no labels at all, these are the training rows too


def train_run(job: Job, devices: Devices) -> Trained | None:
    """None where the run was finished already."""
    out = RunFolder(job.out)
    resumed = out.to_resume(overwrite=job.overwrite) if job.resume else None
    begun = resumed.read_config() if resumed else None
    job = _completed(job, out, begun)
    settings = resolve(job.given)
    check_trackers(settings.trackers)
    teacher = _given_teacher(job, settings, devices)
    if teacher is not None:
        job = replace(job, data=teacher.with_own_labels(job.data))
    settings.goal.labels_by_part(job.data.labels)  # a misspelt label should not wait for the training
    if _holds_out_too_few(job, settings):
        settings = settings.model_copy(update={"out_of_fold": True})
    train, held, unlabelled = _split(job, settings)
    hierarchy = (
        kept_hierarchy(out.current, train.labels) if held is not None or settings.out_of_fold else None
    )
    student = teacher is not None or needs_teacher(settings)
    recipe = Recipe(settings, train, devices, student=student, stored=begun)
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
        _inputs(job, recipe),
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
        if student and teacher is None:
            teacher = _own_teacher(job, settings, folder, devices)
        recipe.loader.prepare(*(rows for rows in (train, held, unlabelled) if rows is not None))
        if settings.out_of_fold and not devices.gather([folder.out_of_fold_scores.exists()])[0]:
            scores = _out_of_fold(recipe, train, teacher, unlabelled)
            if devices.is_main:
                write_table(folder.out_of_fold_scores, train.table_of(scores))
        task, targets = recipe.new_task(train, teacher, unlabelled)
        logits = _fit(Trainer(task, recipe.loader), train, targets, held, folder)
        if unlabelled is not None:
            scores = probabilities(_logits(task, recipe.loader, unlabelled, "unlabelled"))
            if devices.is_main:
                write_table(folder.unlabelled_scores, unlabelled.table_of(scores))
        if devices.is_main:
            if calibrated:
                rows = train if held is None else held
                raw = (
                    _stored_scores(folder.out_of_fold_scores, rows)
                    if logits is None
                    else rows.table_of(probabilities(logits))
                )
                summary.write(folder, rows, raw, task, recipe, teacher, hierarchy, job.example)
                if not job.is_teacher:
                    advise(folder, rows)
            learned = train.take(np.arange(0)) if unlabelled is train else train
            folder.write_trained_on(learned.digests, learned.table.ids or [])
            folder.finish(final_weights(task, settings.method, len(train.labels)))
            out.move_replacement_up()
            if not calibrated:
                warn(not_calibrated(out.path))
    devices.wait()
    return Trained(task.eval().requires_grad_(False), recipe.loader)


def _completed(job: Job, out: RunFolder, begun: dict[str, Any] | None) -> Job:
    """With what follows from its data, and from the run that it resumes or replaces."""
    has_labels = job.data.labelled.any()
    implied: dict[str, Any] = {"method": "nll"} if not has_labels else {}
    if has_labels and job.teacher:
        implied["method"] = "dclr"
    if job.data.kind == "texts":
        is_few = len(job.data) < _TEXTS_THAT_OUTWEIGH_NAMES or not job.data.labelled.all()
        wanted = is_few or bool(job.given.get("descriptions"))
        implied["head_start"] = begun["settings"]["head_start"] if begun and not job.overwrite else wanted
    given = implied | job.given | {"inputs": job.data.kind}
    if begun and not job.overwrite and begun["calibrated_in_training"]:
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


def _own_teacher(job: Job, settings: Settings, folder: RunFolder, devices: Devices) -> Predictor:
    note(f"{settings.model} has no per-label features, so an SSGRL teacher is trained first.")
    given = {key: value for key, value in job.given.items() if key not in GOAL_PARAMETERS}
    given |= {"model": "ssgrl", "method": "dclr", "out_of_fold": False}
    train_run(
        replace(job, out=folder.teacher, given=given, resume=True, overwrite=False, is_teacher=True), devices
    )
    note(f"Those figures were the teacher's. Now {settings.model} learns from it.")
    return Predictor(folder.teacher, device=devices.device)


def _holds_out_too_few(job: Job, settings: Settings) -> bool:
    """Whether to score every row out of fold instead. A split that the user chose or has had is kept."""
    data = job.data
    is_chosen = job.val is not None or job.given.keys() & {"out_of_fold", "holdout", "stratify"}
    if not job.may_cross_validate or is_chosen or (job.earlier and job.earlier.held_ids):
        return False
    if job.picked or not settings.frozen or settings.goal.has_guarantee:
        return False
    if _count_groups(data.take(np.flatnonzero(data.labelled))) < _FOLDS:
        return False
    with silenced():
        return calibrator_warning(split_rows(data, settings, EarlierSplit())[1].y) is not None


def _count_groups(rows: LabelledSet) -> int:
    return len(set(rows.split_groups or rows.digests))


def _split(job: Job, settings: Settings) -> Parts:
    train, held, unlabelled = job.data, None, None
    if settings.out_of_fold and job.val is None and settings.goal.has_guarantee:
        raise InputError(
            "The goal cannot be guaranteed with --out-of-fold, whose scores come from five other models. "
            "Leave --out-of-fold out, give rows that this model will not see as --val, or choose a goal that "
            "promises nothing, such as --f1."
        )
    if job.val is not None:
        check_apart(train, job.val)
        held = job.val.with_labels(train.labels)
    if train.labelled.any():
        if held is None and not (settings.out_of_fold or job.picked):
            train, held = split_rows(train, settings, job.earlier or EarlierSplit())
        if settings.drop_unlabelled and not (labelled := train.labelled).all():
            train, unlabelled = (train.take(np.flatnonzero(rows)) for rows in (labelled, ~labelled))
        if settings.out_of_fold and _count_groups(train) < _FOLDS:
            raise InputError(
                f"--out-of-fold needs at least {_FOLDS} {train.noun}s, or groups where those are given."
            )
        check_learnable(train)
    else:
        _check_without_labels(job, settings)
        unlabelled = train
    if held is not None and not held.labelled.any():
        raise InputError(f"The held-out rows of {held.table.source} have no known label to calibrate on.")
    return Parts(train, held, unlabelled)


def _check_without_labels(job: Job, settings: Settings) -> None:
    lead = f"{job.data.table.source} has no known label"
    if settings.inputs == "embeddings":
        raise InputError(f"{lead}. Only images and texts can be learned from the labels' names alone.")
    if settings.method != "nll" or settings.out_of_fold:
        raise InputError(f"{lead}, and --method, --teacher and --out-of-fold need some. Leave those out.")
    if not settings.goal.is_default and job.val is None:
        raise InputError(f"{lead}, and a goal needs some. Give labelled rows with --val, or leave it out.")
    if len(job.data) < _LEAST_UNLABELLED:
        raise InputError(f"{lead}. Learning from the names alone takes at least {_LEAST_UNLABELLED} rows.")


def _inputs(job: Job, recipe: Recipe) -> dict[str, Any]:
    """What a resumed run must still have."""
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
    rows = [f"{len(train):,} {train.noun}s{' with no labels' * (unlabelled is train)}"]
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
    for part, name in ((train, "training"), (held, "held-out")):
        if part is None or part is unlabelled:
            continue
        if absent := np.array(part.labels)[~(part.y == 1).any(0)].tolist():
            note(f"No positive among the {name} rows for {listed(absent, 3)}.")


def _fit(
    trainer: Trainer, train: LabelledSet, targets: np.ndarray, held: LabelledSet | None, folder: RunFolder
) -> np.ndarray | None:
    """Returns the last epoch's logits for the held-out rows."""
    settings, is_main = trainer.settings, trainer.loader.devices.is_main
    history: list[dict[str, Any]] = []
    if checkpoint := folder.load_checkpoint():
        trainer.load_state_dict(checkpoint)
        history = checkpoint["history"]
        if steps := trainer.steps_into_epoch:
            note(f"Resuming after step {steps:,} of epoch {len(history) + 1}.")
        else:
            note(f"Resuming after epoch {len(history)}.")

    def save() -> None:
        folder.save_checkpoint(trainer.state_dict() | {"history": history})

    trackers = start_trackers(settings.trackers, folder) if is_main else []
    logits = None
    start = last_line = time.monotonic()
    for loss in trainer.epochs(train, targets, "Epoch", first=len(history), save=save):
        figures = {"loss": loss}
        line = f"Epoch {len(history) + 1} of {settings.epochs}: loss {loss:.4f}"
        if held is not None:
            logits = _logits(trainer.task, trainer.loader, held)
            if not np.isfinite(logits).all():
                raise diverged(len(history))
            result = Evaluation(ScoredLabels.from_arrays(held.y, logits, held.labels, logits=True))
            figures |= {name: float(getattr(result, name)) for name in ("map", "ece", "log_loss")}
            line += f", held-out mAP {result.map:.3f}, ECE {result.ece:.4f}"
        history.append({"epoch": len(history) + 1, **figures, "seconds": round(time.monotonic() - start, 1)})
        if is_main:
            save()
            folder.write_history(history)
        for tracker in trackers:
            tracker.log(figures, step=len(history))
        start = time.monotonic()
        if start - last_line < _SECONDS_BETWEEN_EPOCH_LINES:
            detail(line)
        else:
            note(line)
            last_line = start
    if is_main:
        folder.write_history(history)  # a kill may have come between the last checkpoint and its row
        for tracker in trackers:
            tracker.finish()
    if held is not None and logits is None:  # resumed after the last epoch
        return _logits(trainer.task, trainer.loader, held)
    return logits


def _out_of_fold(
    recipe: Recipe, train: LabelledSet, teacher: Predictor | None, unlabelled: LabelledSet | None
) -> np.ndarray:
    """Each row's probabilities from a model that never saw it."""
    fold_of = folds(len(train), _FOLDS, groups=train.split_groups, seed=recipe.settings.split_seed)
    scores = np.empty(train.y.shape)
    for fold in range(_FOLDS):
        name = f"Fold {fold + 1} of {_FOLDS}"
        rest, rows = train.take(np.flatnonzero(fold_of != fold)), np.flatnonzero(fold_of == fold)
        task, targets = recipe.new_task(rest, teacher, unlabelled)
        losses = list(Trainer(task, recipe.loader).epochs(rest, targets, f"{name}, epoch"))
        scores[rows] = probabilities(_logits(task, recipe.loader, train.take(rows)))
        detail(f"{name}: loss {losses[-1]:.4f}")
    return scores


def _stored_scores(file: Path, rows: LabelledSet) -> Table:
    """Nothing about the file is left to guessing, since labels may be numbers or be called like ids."""
    options = ReadOptions(score_header=True, score_column=tuple(rows.labels))
    return rows.table_of(read_scores(file, options, announce=False).values)


def _logits(task: Task, loader: Loader, rows: LabelledSet, name: str = "held-out") -> np.ndarray:
    return loader.apply(lambda batch: task.logits(batch.inputs), rows, f"Scoring {name} rows")
