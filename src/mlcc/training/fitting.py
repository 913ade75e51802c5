"""Fitting a run's model, with its history and checkpoints, and the five models of out-of-fold scores."""

import time
from typing import Any

import numpy as np

from mlcc.console import detail, note
from mlcc.data.scored import ScoredLabels
from mlcc.data.splits import folds
from mlcc.metrics.evaluation import Evaluation
from mlcc.training.folder import RunFolder
from mlcc.training.job import FOLDS
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Loader
from mlcc.training.loop import Trainer, diverged
from mlcc.training.predictor import Predictor, probabilities
from mlcc.training.recipe import Recipe
from mlcc.training.task import Task
from mlcc.training.trackers import start_trackers

_SECONDS_BETWEEN_EPOCH_LINES = 30


def fit_and_record(
    trainer: Trainer, train: LabelledSet, targets: np.ndarray, held: LabelledSet | None, folder: RunFolder
) -> np.ndarray | None:
    """Train from the last checkpoint, if there is one, and save a checkpoint and the history each epoch.

    Return the last epoch's logits for the held-out rows.
    """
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
            logits = logits_of(trainer.task, trainer.loader, held)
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
        return logits_of(trainer.task, trainer.loader, held)
    return logits


def out_of_fold_scores(
    recipe: Recipe, train: LabelledSet, teacher: Predictor | None, unlabelled: LabelledSet | None
) -> np.ndarray:
    """Return each row's probabilities from a model that never saw it."""
    fold_of = folds(len(train), FOLDS, groups=train.split_groups, seed=recipe.settings.split_seed)
    scores = np.empty(train.y.shape)
    for fold in range(FOLDS):
        name = f"Fold {fold + 1} of {FOLDS}"
        rest, rows = train.take(np.flatnonzero(fold_of != fold)), np.flatnonzero(fold_of == fold)
        task, targets = recipe.new_task(rest, teacher, unlabelled)
        losses = list(Trainer(task, recipe.loader).epochs(rest, targets, f"{name}, epoch"))
        scores[rows] = probabilities(logits_of(task, recipe.loader, train.take(rows)))
        detail(f"{name}: loss {losses[-1]:.4f}")
    return scores


def logits_of(task: Task, loader: Loader, rows: LabelledSet, name: str = "held-out") -> np.ndarray:
    return loader.apply(lambda batch: task.logits(batch.inputs), rows, f"Scoring {name} rows")
