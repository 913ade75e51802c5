"""What a tagger keeps beside its answers: the labels, the goal, and what makes its scores repeatable."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from mlcc.console import note
from mlcc.data import Table, write_table
from mlcc.data.answers.store import create_store, open_store
from mlcc.data.names import folded
from mlcc.errors import InputError, check_choice, check_format_version
from mlcc.files import check_output_folder, file_digest, write_text
from mlcc.nn.head_start import Prompt
from mlcc.training.settings import describe

FORMAT_VERSION = 1
STATE, TAGS = "tagging.json", "tags.csv"


class Label(BaseModel):
    """All that a label's scores follow from, besides its answers."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    description: str
    context: int  # it competes with the labels that existed after this many entries of `State.history`
    spread: float | None = None  # its name's score is divided by this, and then `shift` is subtracted
    shift: float | None = None

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.name, self.description)


class State(BaseModel):
    """The content of tagging.json."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    text_column: str | None = None
    group_column: str | None = None
    settings: dict[str, Any] = {}
    goal: dict[str, Any] = {}
    given: dict[str, str] = {}  # the names and descriptions that it was last opened with
    given_goal: dict[str, Any] = {}  # and the goal
    history: list[tuple[str, str | None]] = []  # each name with a new description, or None once removed
    labels: dict[str, Label] = {}
    attempts: dict[str, list[str]] = {}  # for each label, a hash of what each test of its guarantee saw
    encoder: str = ""  # the fingerprint of the encoder to which `usual` and the labels' numbers belong
    usual: list[list[float]] = []  # the mean embeddings of the parts and of whole inputs, as in `NameStart`
    tags: str = ""  # the digest of the table of tags as it was written

    def label(self, name: str) -> Label:
        check_choice("label", name, self.labels)
        return self.labels[name]

    def context_of(self, label: Label) -> list[Prompt]:
        """The labels that there were when this one was added or described, itself among them."""
        latest = dict(self.history[: label.context])
        return [Prompt(name, description) for name, description in latest.items() if description is not None]

    def put(self, descriptions: Mapping[str, str]) -> None:
        """Add these labels, or give them these descriptions."""
        changed = {
            name: description
            for name, description in descriptions.items()
            if name not in self.labels or self.labels[name].description != description
        }
        self.history += changed.items()
        for name, description in changed.items():
            self._check_name(name)
            self.labels[name] = Label(name=name, description=description, context=len(self.history))

    def put_given(self, names: list[str], descriptions: Mapping[str, str]) -> None:
        """Apply the names and descriptions that the folder is opened with.

        Only what differs from the last opening counts, since repeating a command would otherwise undo later
        changes.
        """
        for name in descriptions:
            check_choice("label under [descriptions]", name, {*names, *self.labels, *self.given})
        new = {name: "" for name in names if name not in self.given and name not in self.labels}
        new |= {name: text for name, text in descriptions.items() if text != self.given.get(name)}
        self.put(new)
        self.given = dict.fromkeys(names, "") | self.given | dict(descriptions)

    def remove(self, name: str) -> None:
        del self.labels[self.label(name).name]
        self.history.append((name, None))
        self.goal.get("goals", {}).pop(name, None)

    def _check_name(self, name: str) -> None:
        if not name or not name.isprintable():
            raise InputError(f"{name!r} cannot name a label. Give a word or a few, on one line.")
        if twins := [other for other in self.labels if other != name and folded(other) == folded(name)]:
            raise InputError(
                f"There is a label {twins[0]!r} already, which tables cannot tell from {name!r}."
            )


class TagFolder:
    """Several processes may have it open. The lock of the answers' store keeps their changes apart."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.file = self.path.absolute() / STATE
        self.tags = self.path / TAGS
        self.probabilities = self.path / "probabilities.csv"
        self.state, self._content, self._lock = State(), b"", threading.RLock()
        check_output_folder(self.path, "folder of mlcc tag", self.file.exists)
        if self.file.exists():
            self.refresh()

    def create(self, state: State) -> None:
        if not self.file.exists():
            self._write(state)
        create_store(self.file)

    def refresh(self) -> State:
        """The state as it is on the disk. It is replaced and never changed, so any thread may read it."""
        with self._lock:
            if (content := self.file.read_bytes()) != self._content or not content:
                self.state, self._content = self._parsed(content), content
            return self.state

    @contextmanager
    def changing(self) -> Iterator[State]:
        """Lock the folder and yield a copy of the state, which is saved unless the block raises."""
        with self._lock, open_store(self.file, write=True):
            state = self.refresh().model_copy(deep=True)
            yield state
            if state != self.state:
                self._write(state)
                self.refresh()

    def write_tags(self, table: Table) -> None:
        """Write tags.csv. If someone has edited the earlier one, it is kept under another name."""
        with self.changing() as state:
            if self.tags.exists() and file_digest(self.tags) != state.tags:
                names = (self.tags.with_stem(f"tags-edited-{number}") for number in count(1))
                kept = self.tags.rename(next(name for name in names if not name.exists()))
                note(f"{self.tags} was edited, and is kept as {kept.name}. Its edits are not answers.")
            write_table(self.tags, table)
            state.tags = file_digest(self.tags)

    def _write(self, state: State) -> None:
        write_text(self.file, state.model_dump_json(indent=1) + "\n")

    def _parsed(self, content: bytes) -> State:
        try:
            fields = json.loads(content)
            version = fields.get("format_version") if isinstance(fields, dict) else None
            check_format_version(self.file, version, FORMAT_VERSION)
            return State(**fields)
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise InputError(
                f'{self.file} is damaged: {cause}. Restore it, or write {{"format_version": 1}} into it and '
                "give the names again. The answers are in a file of their own, and stay."
            ) from error
