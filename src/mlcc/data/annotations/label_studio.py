"""Label Studio's JSON, and its flat exports (JSON-MIN, CSV, TSV), which have a record per annotation."""

import json
import re
from ast import literal_eval
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mlcc.console import note
from mlcc.data.annotations.content import first_keys, first_records, records
from mlcc.data.annotations.splits import SPLIT
from mlcc.data.annotations.tasks import Task, chosen_questions, from_tasks, named_questions, text_fields
from mlcc.data.names import folded, header_key, heads_files, heads_ids, heads_label_names, split_suffix
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated
from mlcc.data.table import Table
from mlcc.errors import InputError, listed

_FLAT = {"annotation_id", "annotator", "lead_time"}
_BOOKKEEPING = _FLAT | {"created_at", "updated_at", "agreement", "was_cancelled", "history"}
_SPELLINGS = {header_key(name): name for name in (*_BOOKKEEPING, "id")}
_STRUCTURED = re.compile(r"""(\[|\{|\[\{)["']|\[\]$""")
_UPLOAD = re.compile(r"(?:.*/)?upload/[0-9]+/([^/]+)")
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")

Choice = tuple[str, ...]  # a label, after its ancestors in a taxonomy


@dataclass
class _Task:
    subject: str
    fields: dict[str, str]
    annotations: list[dict[str, set[Choice]]]  # of each, what was chosen in each control


def fits(path: Path, content: Any) -> bool:
    first = next(iter(first_records(content)), {})
    lists = [first[key] for key in ("annotations", "completions", "predictions") if key in first]
    if lists and isinstance(first.get("data"), dict):
        return all(not entries or "result" in first_keys(entries) for entries in lists)
    return _as_exported(first).keys() >= _FLAT


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    rows = list(map(_as_exported, records(content)))
    if rows[0].keys() >= _FLAT:
        controls = _flat_controls(path, rows, options)
        tasks = [_flat_task(row, number, controls, options.list_separator) for number, row in enumerate(rows)]
    else:
        tasks = list(map(_task, rows))
        used = (name for task in tasks for each in task.annotations for name in each if each[name])
        controls = chosen_questions(path, dict.fromkeys(used), options)
        if any(row.get("predictions") for row in rows):
            note(f"{path}: its predictions are not true labels, and are left out.")
    _check_distinct_choices(path, tasks, controls)
    names = _names(
        {choice for task in tasks for each in task.annotations for choice in _chosen(each, controls)}
    )
    answered = [
        Task(
            task.subject, task.fields, [_answer(_chosen(each, controls), names) for each in task.annotations]
        )
        for task in tasks
    ]
    id_fields = ["id", "task_id", "text"]
    if file := next(
        (
            name
            for name in sorted(tasks[0].fields, key=heads_files, reverse=True)
            if _holds_files(tasks, name)
        ),
        None,
    ):
        id_fields[:0] = ["original_file", file]
        for task in tasks:
            task.fields["original_file"] = _original(task.fields.get(file, ""))
    return from_tasks(path, answered, id_fields)


def _as_exported(record: dict[str, Any]) -> dict[str, Any]:
    """With Label Studio's own spelling of its columns, which people tidy in a spreadsheet."""
    return {_SPELLINGS.get(header_key(name), name): cell for name, cell in record.items()}


def without_upload_prefix(file: str) -> str:
    """Label Studio stores an uploaded `a.jpg` under a name such as `0f3c9a1e-a.jpg`."""
    return _UPLOAD_PREFIX.sub("", file)


def _original(address: str) -> str:
    """The file that a task's address stands for, as its owner would name it."""
    if "/local-files/?d=" in address:
        return unquote(address.partition("?d=")[2])
    if upload := _UPLOAD.fullmatch(address):
        return without_upload_prefix(unquote(upload[1]))
    return unquote(address.partition("?")[0]) if address.startswith(("http://", "https://")) else address


def _holds_files(tasks: list[_Task], name: str) -> bool:
    cells = (task.fields.get(name, "") for task in tasks)
    return name != "file_upload" and (
        heads_files(name) or all(split_suffix(_original(cell))[1] for cell in cells)
    )


def _task(task: dict[str, Any]) -> _Task:
    annotations = [
        annotation
        for annotation in task.get("annotations") or task.get("completions") or []
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
        and annotation.get("last_action") != "rejected"  # by a reviewer
    ]
    by_control = []
    for annotation in [each for each in annotations if each.get("ground_truth")] or annotations:
        chosen: dict[str, set[Choice]] = {}
        for result in annotation["result"]:
            if "from_name" in result:  # a relation between regions has none
                chosen.setdefault(result["from_name"], set()).update(_choices(result["value"]))
        by_control.append(chosen)
    fields = text_fields(task["data"])
    fields |= text_fields({"id": fields.get("id", task.get("id")), "task_id": task.get("id")})
    fields |= text_fields({"file_upload": task.get("file_upload")})
    return _Task(json.dumps(task["data"], sort_keys=True), fields, by_control)


def _choices(value: Any) -> Iterator[Choice]:
    """From a result's value. A rating or a text has none."""
    for key, choices in value.items() if isinstance(value, dict) else ():
        if (key in ("choices", "taxonomy") or key.endswith("labels")) and isinstance(choices, list):
            for choice in choices:
                yield tuple(str(part).strip() for part in (choice if isinstance(choice, list) else [choice]))


def _flat_controls(path: Path, rows: list[dict[str, Any]], options: ReadOptions) -> list[str]:
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in _BOOKKEEPING]
    if named := named_questions(path, names, options):
        return named
    plain = [name for name in names if not heads_ids(name) and name not in ("text", "audio", "video")]
    controls = [
        name for name in names if any(any(_choices(part)) for row in rows for part in _parts(row.get(name)))
    ]
    # A control in which nobody chose two things is written as bare text, as the task's own data is.
    likely = [name for name in plain if heads_label_names(name) or name in ("choice", "sentiment")]
    marks = [name for name in plain if {str(row.get(name, "")) for row in rows} - {""} == {"0", "1"}]
    if marks and not (controls or likely):
        raise InputError(
            f"{path} is a Label Studio export with columns of 0 and 1, {listed(marks)}. If each is a label, "
            "name them with --truth-column. If a column holds the names of labels, pass --label-column."
        )
    rivals = [name for name in plain if _may_be_control(rows, name, options, beside_lists=bool(controls))]
    chosen = chosen_questions(path, dict.fromkeys([*(controls or likely or plain), *rivals]), options)
    if others := [name for name in plain if name not in chosen]:
        note(f"{path}: took the labels from {listed(chosen)}, not {listed(others)}. See --label-column.")
    return chosen


def _may_be_control(
    rows: list[dict[str, Any]], name: str, options: ReadOptions, *, beside_lists: bool
) -> bool:
    """Whether a column of bare text may hold choices, whatever it is called."""
    cells = [folded(cell) for row in rows if isinstance(cell := row.get(name), str) and cell]
    if options.expected:
        return bool(cells) and set(cells) <= set(map(folded, options.expected))
    return not beside_lists and name != SPLIT and 1 < len(set(cells)) <= len(cells) / 2


def _flat_task(row: dict[str, Any], number: int, controls: list[str], separator: str | None) -> _Task:
    chosen = {name: set(_flat_choices(row.get(name), separator)) for name in controls}
    fields = text_fields({name: cell for name, cell in row.items() if name not in controls})
    is_answer = fields.get("annotation_id") and fields.get("was_cancelled", "").lower() != "true"
    return _Task(fields.get("id", str(number)), fields, [chosen] if is_answer else [])


def _flat_choices(cell: Any, separator: str | None) -> Iterator[Choice]:
    for part in _parts(cell):
        if isinstance(part, dict):
            yield from _choices(part)
        elif _STRUCTURED.match(text := str(part)):
            raise ValueError(f"the cell {text[:60]!r} is not whole")  # a spreadsheet cuts long cells short
        elif separator is None and "|" in text:
            raise InputError(
                f"The Label Studio choice {text[:60]!r} may be a list. Pass --list-separator '|' if it is, "
                "and --list-separator none if it is one name."
            )
        else:
            yield from ((name.strip(),) for name in (text.split(separator) if separator else [text]))


def _parts(cell: Any) -> list[Any]:
    """A flat cell as a list of results' values and of bare choices."""
    if isinstance(cell, str) and (start := _STRUCTURED.match(cell)):
        with suppress(ValueError, SyntaxError):  # a task's text may start so too
            cell = literal_eval(cell) if start[0].endswith("'") else json.loads(cell)  # pandas quotes with '
    return cell if isinstance(cell, list) else [] if cell in (None, "") else [cell]


def _check_distinct_choices(path: Path, tasks: list[_Task], controls: list[str]) -> None:
    """The `Yes` of one control is not the `Yes` of another."""
    answers = [each for task in tasks for each in task.annotations]
    asked = [
        name
        for name in controls
        if any(choice[-1].lower() in ("yes", "no") for each in answers for choice in each.get(name, ()))
    ]
    if len(asked) > 1:
        raise InputError(
            f"{path}: {listed(asked)} are each answered with yes or no. Export the project as CSV, and name "
            "each with --truth-column."
        )


def _chosen(annotation: dict[str, set[Choice]], controls: list[str]) -> set[Choice]:
    return {choice for name in controls for choice in annotation.get(name, ())}


def _names(choices: set[Choice]) -> dict[Choice, str]:
    """A label goes by its own name, or by its whole path where two branches share the name."""
    times = Counter(choice[-1] for choice in choices)
    return {choice: choice[-1] if times[choice[-1]] == 1 else "/".join(choice) for choice in choices}


def _answer(choices: set[Choice], names: dict[Choice, str]) -> Annotated:
    """An ancestor that is a label too is present with each of its descendants."""
    implied = {choice[:length] for choice in choices for length in range(1, len(choice) + 1)}
    return Annotated("", {names[choice] for choice in implied if choice in names})
