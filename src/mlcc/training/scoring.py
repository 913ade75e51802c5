"""A run's scores for labelled inputs, as `mlcc evaluate RUN DATA` needs them."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mlcc.console import warn
from mlcc.data.options import ReadOptions
from mlcc.data.scored import ScoredLabels, scored_labels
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
    caution: str  # empty, unless the run was trained on some of the rows


def scored_by_run(
    run: Path,
    truth: Path,
    source: InputSource,
    options: ReadOptions,
    calibrator: Calibrator | None,
    *,
    device: str | None,
    group: str | None,
    by: str | None,
) -> RunScores:
    devices = Devices.join(device)
    predictor = Predictor(run, device=devices.device)
    options = replace(options.keeping(group, by), expected=tuple(predictor.labels))
    rows = source.read_for_run(predictor, truth, options, group=group).with_labels(predictor.labels)
    if caution := _about_known_rows(run, rows):
        warn(caution)
    if (calibrator := calibrator or predictor.calibrator) is None:
        warn(not_calibrated(run))
    logits, on_logits = (
        predictor.logits(rows, devices),
        calibrator is not None and calibrator.calibration_.logits,
    )
    scores = replace(rows.table_of(logits if on_logits else probabilities(logits)), source=str(run))
    scored = scored_labels(
        scores,
        rows.table,
        logits=on_logits,
        groups=rows.groups,
        by=rows.table.column(by) if by else None,
        hierarchy=calibrator and calibrator.hierarchy,
    )
    return RunScores(scored, calibrator, rows.texts, caution)


def _about_known_rows(run: Path, rows: LabelledSet) -> str:
    folder = RunFolder(run).current
    if folder.trained_on.exists():
        count = folder.count_trained_on(rows.digests)
        which = f"{count:,} of these {len(rows):,}" * (count > 0)
    else:  # a run of format 1 knows its data only as a whole
        whole = folder.read_config()["inputs"].get(f"training_{rows.kind}")
        which = "these" * (rows.fingerprint()[rows.kind] == whole)
    return which and f"{run} was trained on {which} {rows.noun}s, which flatters the figures."
