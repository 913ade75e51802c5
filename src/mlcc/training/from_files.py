"""What `mlcc train` and `mlcc.train` share: from files and keywords to a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcc.data.options import ReadOptions
from mlcc.data.questions import are_questions
from mlcc.data.reading import check_options
from mlcc.data.texts import looks_like_file
from mlcc.errors import InputError
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet
from mlcc.training.pipeline import Job, train_run
from mlcc.training.reading import ALL_PARTS, check_names_used, check_no_test_part, read_rows
from mlcc.training.settings import GOAL_SETTINGS, read_toml, resolve

_LONGEST_EXAMPLE = 60
_PICKED = (
    "The answers were picked by another model's scores and are unlike your rows, so they can train a model "
    "but cannot calibrate it or back a guarantee"
)
_OWN_SAMPLE = "Calibrate the new model on a sample of its own: mlcc predict --raw, then sample and calibrate."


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
    group: str | None,
    teacher: str | Path | None,
    config: str | Path | None,
    resume: bool,
    overwrite: bool,
    device: str | None,
    **settings: Any,
) -> Finished:
    """A setting of None counts as not given."""
    given = read_toml(config) if config else {}
    if any(settings.get(key) is not None for key in GOAL_SETTINGS if key != "confidence"):
        given = {
            key: value for key, value in given.items() if key not in GOAL_SETTINGS
        }  # one goal replaces another
    given |= {key: _plain(value) for key, value in settings.items() if value is not None}
    source = InputSource(images, None if text is None else str(text), embeddings)
    if val_embeddings is not None and (embeddings is None or (val is None and val_split is None)):
        raise InputError("--val-embeddings holds the vectors of --val, and goes with --embeddings.")
    asked = resolve(given | {"inputs": source.kind})
    skip_bad, has_val = asked.skip_bad_images, val is not None or val_split is not None
    if has_val and are_questions(data if val is None else val):
        raise InputError(f"{_PICKED}. Leave --val and --val-split out. {_OWN_SAMPLE}")
    is_picked = not has_val and are_questions(data)
    if is_picked and (asked.goal.name != "even" or asked.out_of_fold):
        raise InputError(f"{_PICKED}. Leave the goal and --out-of-fold out. {_OWN_SAMPLE}")
    RunFolder(out).check_writable(resume=resume, overwrite=overwrite)
    devices = Devices.join(device)

    split = reading.split
    reading = source.reading(replace(reading.keeping(group), split=None if split == ALL_PARTS else split))
    parts, read = [(data, reading)], [read_rows(data, reading)]
    if has_val:
        for_val = replace(reading, split=val_split, expected=tuple(read[0][0].labels))
        parts.append((data if val is None else val, for_val))
        read.append(read_rows(*parts[1]))
    tables = [table for table, _ in read]
    if val_split is not None and not tables[1].split:
        raise InputError(
            f"--val-split has nothing to choose from: {tables[1].source} is not divided into parts."
        )
    check_options(ReadOptions(split=reading.split), tables[0])
    check_options(reading, *tables)
    check_names_used(tables[0], parts)
    if split is None:
        check_no_test_part(tables[0])
    rows, held = source.joined(*read[0], reading, group=group, skip_bad=skip_bad), None
    if len(read) > 1:
        held = source.for_other_rows(rows, val_embeddings).joined(
            *read[1], reading, group=group, skip_bad=skip_bad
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
        example=_example(rows, source),
    )
    train_run(job, devices)
    return Finished(devices, job.example, bool(rows.labelled.any()) or has_val)


def _example(rows: LabelledSet, source: InputSource) -> tuple[str, ...]:
    """Empty where the inputs exist only in the caller's program."""
    if rows.kind == "images":
        return (str(rows.sources[0]),)
    if rows.kind == "texts":
        plain = (text for text in rows.sources if text[:1].isalpha() and text.isprintable())
        text = next(
            (text for text in plain if len(text) <= _LONGEST_EXAMPLE and not looks_like_file(text)), None
        )
        return (text or "Any text of your own",)
    return (str(source.embeddings),) if isinstance(source.embeddings, str | Path) else ()


def _plain(value: Any) -> Any:
    """A setting as a config file would hold it."""
    return str(value) if isinstance(value, Path) else value.item() if isinstance(value, np.generic) else value
