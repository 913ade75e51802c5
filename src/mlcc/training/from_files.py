"""What `mlcc train` and `mlcc.train` share: from files and keywords to a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from mlcc.calibration.thresholds.goal_table import read_goals
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS
from mlcc.calibration.thresholds.rules import GOAL_FLAGS
from mlcc.data import Table
from mlcc.data.groups import Groups, groups_of
from mlcc.data.options import ReadOptions
from mlcc.data.questions import are_questions
from mlcc.data.reading import check_options
from mlcc.data.texts import looks_like_file
from mlcc.errors import InputError
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.inputs import InputSource
from mlcc.training.job import Job
from mlcc.training.labelled import NO_GROUPS, LabelledSet
from mlcc.training.pipeline import train_run
from mlcc.training.reading import ALL_PARTS, check_names_used, check_no_test_part, read_rows
from mlcc.training.settings import read_toml, resolve

_MAX_EXAMPLE_LENGTH = 60
_ANSWERS_CANNOT_CALIBRATE = (
    "The answers were picked by another model's scores and are unlike your rows, so they can train a model "
    "but cannot calibrate it or back a guarantee"
)
_CALIBRATE_ON_OWN_SAMPLE = (
    "Calibrate the new model on a sample of its own: mlcc predict --raw, then sample and calibrate."
)


class Finished(NamedTuple):
    devices: Devices
    example: tuple[str, ...]  # arguments with which `mlcc predict` scores some of the user's own inputs
    has_labels: bool


def train_from_files(
    data: Any,
    out: str | Path,
    reading: ReadOptions,
    *,
    images: str | Path | None,
    text: str | None,
    embeddings: Any,
    val: Any,
    val_embeddings: Any,
    val_split: str | None,
    group: str | Literal[False] | None,
    teacher: str | Path | None,
    config: str | Path | None,
    resume: bool,
    overwrite: bool,
    device: str | None,
    **settings: Any,
) -> Finished:
    """Read and check the training and validation data, and train a run.

    A setting of None counts as not given.
    """
    given = _given_settings(config, settings, reading)
    source = InputSource(images, None if text is None else str(text), embeddings)
    if val_embeddings is not None and (embeddings is None or (val is None and val_split is None)):
        raise InputError("--val-embeddings holds the vectors of --val, and goes with --embeddings.")
    asked = resolve(given | {"inputs": source.kind})
    skip_bad, has_val = asked.skip_bad_images, val is not None or val_split is not None
    if has_val and are_questions(data if val is None else val):
        raise InputError(
            f"{_ANSWERS_CANNOT_CALIBRATE}. Leave --val and --val-split out. {_CALIBRATE_ON_OWN_SAMPLE}"
        )
    is_picked = not has_val and are_questions(data)
    if is_picked and (not asked.goal.is_default or asked.out_of_fold):
        raise InputError(
            f"{_ANSWERS_CANNOT_CALIBRATE}. Leave the goal and --out-of-fold out. {_CALIBRATE_ON_OWN_SAMPLE}"
        )
    RunFolder(out).check_writable(resume=resume, overwrite=overwrite)
    devices = Devices.join(device)

    split = reading.split
    reading = source.reading(
        replace(reading.keeping(group or None), split=None if split == ALL_PARTS else split)
    )
    datasets = [(data, reading)]
    tables_and_paths = [read_rows(data, reading)]
    if has_val:
        val_reading = replace(reading, split=val_split, expected=tuple(tables_and_paths[0][0].labels))
        datasets.append((data if val is None else val, val_reading))
        tables_and_paths.append(read_rows(*datasets[1]))
    tables = [table for table, _ in tables_and_paths]
    if val_split is not None and not tables[1].split:
        raise InputError(
            f"--val-split has nothing to choose from: {tables[1].source} is not divided into parts."
        )
    check_options(ReadOptions(split=reading.split), tables[0])
    check_options(reading, *tables)
    check_names_used(tables[0], datasets)
    if split is None:
        check_no_test_part(tables[0])
    if group is None and resume and not overwrite and _began_without_groups(RunFolder(out)):
        group = False
    groups = groups_of(tables[0], reading, group)
    rows = _with_inputs(source, *tables_and_paths[0], reading, groups, skip_bad)
    held = None
    if has_val:
        # Groups that mlcc found by itself need not be among the columns of a second file.
        has_groups = groups and (not groups.found or groups.column in tables[1].columns)
        val_groups = replace(groups, cells=groups.of(tables[1])) if groups and has_groups else None
        held = _with_inputs(
            source.for_evaluation_rows(rows, val_embeddings),
            *tables_and_paths[1],
            reading,
            val_groups,
            skip_bad,
        )

    job = Job(
        rows,
        Path(out),
        given,
        val=held,
        teacher=Path(teacher) if teacher else None,
        resume=resume,
        overwrite=overwrite,
        picked=is_picked,
        may_cross_validate=True,
        example=_example_arguments(rows, source),
    )
    train_run(job, devices)
    return Finished(devices, job.example, bool(rows.labelled.any()) or has_val)


def _given_settings(
    config: str | Path | None, settings: dict[str, Any], reading: ReadOptions
) -> dict[str, Any]:
    """The keywords on top of the config file. A goal among them replaces the file's."""
    given = read_toml(config) if config else {}
    keywords = {key: _as_config_value(value) for key, value in settings.items() if value is not None}
    if keywords.keys() & set(GOAL_FLAGS):
        given = {key: value for key, value in given.items() if key not in GOAL_PARAMETERS}
    given |= keywords
    if isinstance(given.get("goals"), str):
        given["goals"] = read_goals(given["goals"], reading.encoding)
    return given


def _began_without_groups(out: RunFolder) -> bool:
    """A resumed run must keep its split, even where groups would be found today."""
    begun = out.to_resume(overwrite=False)
    return begun is not None and begun.read_config()["inputs"].get("training_groups") == NO_GROUPS


def _with_inputs(
    source: InputSource, table: Table, path: Path, reading: ReadOptions, groups: Groups | None, skip_bad: bool
) -> LabelledSet:
    if groups:
        table = replace(table, columns=table.columns | {groups.column: list(groups.cells)})
    return source.joined(table, path, reading, group=groups.column if groups else None, skip_bad=skip_bad)


def _example_arguments(rows: LabelledSet, source: InputSource) -> tuple[str, ...]:
    """Return arguments with which `mlcc predict` scores one of the user's own inputs.

    There are none where the inputs exist only in the caller's program.
    """
    if rows.kind == "images":
        return (str(rows.sources[0]),)
    if rows.kind == "texts":
        plain = (text for text in rows.sources if text[:1].isalpha() and text.isprintable())
        text = next(
            (text for text in plain if len(text) <= _MAX_EXAMPLE_LENGTH and not looks_like_file(text)), None
        )
        return (text or "Any text of your own",)
    return (str(source.embeddings),) if isinstance(source.embeddings, str | Path) else ()


def _as_config_value(value: Any) -> Any:
    """Convert a path or a numpy scalar to the type that a config file would hold."""
    if isinstance(value, Path):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value
