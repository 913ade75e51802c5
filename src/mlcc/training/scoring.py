"""A run's scores for labelled inputs, as `mlcc evaluate RUN DATA` needs them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlcc.console import warn
from mlcc.data.groups import groups_of
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_ids
from mlcc.data.scored import ScoredLabels, scored_labels
from mlcc.data.slices import Slicing
from mlcc.errors import InputError
from mlcc.posthoc import Calibrator
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet
from mlcc.training.predictor import Predictor, not_calibrated, probabilities


class RunScores(NamedTuple):
    scored: ScoredLabels  # raw, on the scale of the calibrator
    calibrator: Calibrator | None  # the one given, or the run's
    texts: dict[str, str] | None
    caution: str  # empty, unless rows were left out because the run was trained on them


def scored_by_run(
    run: Path,
    truth: Path,
    source: InputSource,
    options: ReadOptions,
    calibrator: Calibrator | None,
    *,
    device: str | None,
    group: str | None,
    by: str | Iterable[str] | Slicing | None,
) -> RunScores:
    devices = Devices.join(device)
    predictor = Predictor(run, device=devices.device)
    calibrator = calibrator or predictor.calibrator
    slicing = Slicing.parse(by)
    stored = calibrator and calibrator.calibration_.slicing
    if slicing and stored and slicing != stored:
        raise InputError(
            f"The calibrator has slices of its own, which {run} is evaluated by. Leave out --by."
        )
    slicing = stored or slicing
    options = replace(options.keeping(group, slicing), expected=tuple(predictor.labels))
    rows = source.read_for_run(predictor, truth, options).with_labels(predictor.labels)
    if groups := groups_of(rows.table, options, group):
        rows = replace(rows, groups=list(groups.cells))
    rows, caution = _unseen_rows(RunFolder(run).current, rows)
    if calibrator is None:
        warn(not_calibrated(run))
    logits = predictor.logits(rows, devices)
    on_logits = calibrator is not None and calibrator.calibration_.logits
    scores = replace(rows.table_of(logits if on_logits else probabilities(logits)), source=str(run))
    scored = scored_labels(
        scores,
        rows.table,
        logits=on_logits,
        groups=groups and replace(groups, cells=rows.groups or []),
        hierarchy=calibrator and calibrator.hierarchy,
    )
    return RunScores(scored.sliced(slicing, rows.table), calibrator, rows.texts, caution)


def _unseen_rows(folder: RunFolder, rows: LabelledSet) -> tuple[LabelledSet, str]:
    """Leave out the rows that the run learned from, with their groups.

    Also return a sentence that says so.
    """
    seen, run = _were_trained_on(folder, rows), folder.destination
    if not seen.any():
        return rows, ""
    left_out = np.isin(rows.groups, np.array(rows.groups)[seen]) if rows.groups else seen
    if left_out.all():
        hint = f" Its figures on held-out rows are in {folder.report}." if folder.report.exists() else ""
        raise InputError(
            f"{run} was trained on all the {'groups' if rows.groups else f'{rows.noun}s'} of "
            f"{rows.table.source}, so they cannot judge it. Give rows that it has not seen.{hint}"
        )
    caution = f"{run} was trained on {seen.sum():,} of these {len(rows):,} {rows.noun}s, which are left out"
    if related := int((left_out & ~seen).sum()):
        caution += f", as are {related:,} more of the same groups"
    return rows.take(np.flatnonzero(~left_out)), f"{caution}."


def _were_trained_on(folder: RunFolder, rows: LabelledSet) -> np.ndarray:
    if folder.trained_on.exists():
        return folder.was_trained_on(rows.digests)
    # A run of format 1 stores one fingerprint of all its data, and none for single rows.
    if rows.fingerprint()[rows.kind] != folder.read_config()["inputs"].get(f"training_{rows.kind}"):
        return np.zeros(len(rows), bool)
    held_out = read_ids(folder.held_out_labels) if folder.held_out_labels.exists() else []
    return ~np.isin(rows.table.ids or [], held_out)
