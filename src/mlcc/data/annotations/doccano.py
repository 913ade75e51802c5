"""doccano's spans and boxes, and its early `annotations`. Its plain lists of labels are tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcc.console import note
from mlcc.data.annotations.content import first_records, records
from mlcc.data.annotations.tasks import Task, chosen_questions, from_tasks, text_fields
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated
from mlcc.data.table import Table

_QUESTIONS = ("label", "labels", "entities", "annotations", "bbox", "segmentation", "cats")
_SUBJECTS = ("filename", "id", "doc_id", "text", "data")


def fits(path: Path, content: Any) -> bool:
    first = first_records(content)
    is_table = any(isinstance(item, str) for record in first for item in _items(record, ["label", "labels"]))
    return not is_table and any(_is_mark(item) for record in first for item in _items(record, _QUESTIONS))


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    rows, tasks, numbered = list(records(content)), [], False
    asked = [key for key in _QUESTIONS if any(_items(record, [key]) for record in rows)]
    questions = chosen_questions(path, [key for key in asked if key not in options.ignore], options)
    for record in rows:
        by_user: dict[Any, set[str]] = defaultdict(set)
        for item in _items(record, questions):
            label = _label(item)
            numbered |= isinstance(label, int)
            by_user[item.get("user") if isinstance(item, dict) else None].add(str(label).strip())
        meta = record.get("meta")
        fields = text_fields((meta if isinstance(meta, dict) else {}) | record)
        answers = [Annotated("", present) for present in list(by_user.values()) or [set()]]
        is_answered = any(record.get(key) is not None for key in questions)  # null is not []
        tasks.append(Task(tuple(map(fields.get, _SUBJECTS)), fields, answers if is_answered else []))
    if numbered:
        note(
            f"{path}: the labels are numbers from doccano's database, and not positions in a list of names. "
            "For their names, export as JSONL (text label)."
        )
    ignored = tuple(key for key in asked if key in options.ignore)
    return replace(from_tasks(path, tasks, _SUBJECTS), ignored=ignored)


def _items(record: dict[str, Any], keys: Sequence[str]) -> list[Any]:
    return [item for key in keys if isinstance(record.get(key), list) for item in record[key]]


def _label(item: Any) -> Any:
    if isinstance(item, str):
        return item
    if not _is_mark(item):
        raise ValueError(f"{str(item)[:60]!r} is not a span with a label")
    return item[2] if isinstance(item, list) else item["label"]


def _is_mark(item: Any) -> bool:
    if isinstance(item, list):
        return [type(part) for part in item[:3]] == [int, int, str]
    return (
        isinstance(item, dict)
        and "label" in item
        and bool({"start_offset", "user", "x", "points"} & item.keys())
    )
