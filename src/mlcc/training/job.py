"""What is to be trained, and which of its rows train, calibrate or have no labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcc.console import silenced
from mlcc.errors import InputError
from mlcc.report.training import calibrator_warning
from mlcc.training.labelled import LabelledSet, check_apart
from mlcc.training.recipe import check_learnable
from mlcc.training.settings import Settings
from mlcc.training.splitting import EarlierSplit, split_rows

FOLDS = 5  # for out-of-fold scores
_MIN_UNLABELLED_ROWS = 10  # each name is scored against its mean over the images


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
    gives_advice: bool = True  # False for a teacher or a grid's run, which would repeat the same advice


class Parts(NamedTuple):
    """The rows of a job, by what they are used for."""

    train: LabelledSet
    held: LabelledSet | None  # None where out-of-fold scores stand in for them, or no row can calibrate
    unlabelled: LabelledSet | None = None  # with no labels at all, these are the training rows too


def holds_out_too_few(job: Job, settings: Settings) -> bool:
    """Whether the held-out rows would be so few that every row should be scored out of fold instead.

    A split that the user chose, or that an earlier run had, is kept.
    """
    data = job.data
    is_chosen = job.val is not None or job.given.keys() & {"out_of_fold", "holdout", "stratify"}
    if not job.may_cross_validate or is_chosen or (job.earlier and job.earlier.held_ids):
        return False
    if job.picked or not settings.frozen or settings.goal.has_guarantee:
        return False
    if _count_groups(data.take(np.flatnonzero(data.labelled))) < FOLDS:
        return False
    with silenced():
        return calibrator_warning(split_rows(data, settings, EarlierSplit())[1].y) is not None


def _count_groups(rows: LabelledSet) -> int:
    return len(set(rows.split_groups or rows.digests))


def split_job(job: Job, settings: Settings) -> Parts:
    """Divide the job's rows into training, held-out and unlabelled ones, and check that they suffice."""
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
        if settings.out_of_fold and _count_groups(train) < FOLDS:
            raise InputError(
                f"--out-of-fold needs at least {FOLDS} {train.noun}s, or groups where those are given."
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
    if len(job.data) < _MIN_UNLABELLED_ROWS:
        raise InputError(f"{lead}. Learning from the names alone takes at least {_MIN_UNLABELLED_ROWS} rows.")
