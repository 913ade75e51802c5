"""Extracts features in the background, and from them the inputs (`Terms`) of each label's regression."""

import atexit
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mlcc.console import progress, silenced
from mlcc.errors import InputError
from mlcc.nn.encoders import AnyFeatures
from mlcc.nn.taught import Terms, terms_of
from mlcc.serving.batches import by_length
from mlcc.training.devices import Devices
from mlcc.training.tagging.folder import Label, TagFolder
from mlcc.training.tagging.items import Items
from mlcc.training.tagging.records import Progress
from mlcc.training.tagging.starts import Starts

# The first rows give the mean features, so the first question waits for them. Texts are extracted in larger
# steps, since those of one length share a batch.
_FIRST_ROWS = {"images": 128, "texts": 1000}
_ROWS_PER_STEP = {"images": 64, "texts": 4000}
_ROWS_PER_BATCH = 64
_SECONDS_TO_STOP = 30


@dataclass
class _LabelTerms:
    """One label's `Terms.start` and `Terms.focus` for every item. The first `done` rows are filled."""

    start: torch.Tensor
    focus: torch.Tensor  # in float16, as it is most of the tagger's memory
    done: int = 0


class Extraction:
    """Items are extracted in their order, so those that are ready are always the first."""

    starts: Starts

    def __init__(self, folder: TagFolder, items: Items, given: dict[str, Any], devices: Devices) -> None:
        self._folder, self._items, self._given, self._devices = folder, items, given, devices
        self.ready = self._cached = 0
        self._terms_by_label: dict[Label, _LabelTerms] = {}
        self._error: Exception | None = None
        self._advanced, self._computing = threading.Condition(), threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mlcc tag", daemon=True)
        atexit.register(self.close)  # Python aborts if it exits while a thread is inside torch
        self._thread.start()

    @property
    def progress(self) -> Progress:
        ready, total = self.ready, len(self._items)
        stage = "Extracting features" if ready else "Loading the model"
        if ready == total:
            stage = "Ready"
        error = None if self._error is None else str(self._error) or repr(self._error)
        return Progress(stage, ready, total, can_teach=ready > 0, can_check=ready == total, error=error)

    def wait_for(self, count: int) -> None:
        """Block until `count` items are ready. The progress bar counts all the items."""
        seen, total = self.ready, len(self._items)
        with progress("Extracting features", total, seen, quiet=seen >= count) as advance, self._advanced:
            while self.ready < count and self._error is None:
                self._advanced.wait(1)  # without a timeout, Windows would ignore Ctrl-C
                advance(self.ready - seen)
                seen = self.ready
        if self.ready < count and self._error is not None:
            raise self._error

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_SECONDS_TO_STOP)
        atexit.unregister(self.close)

    def terms(self, name: str) -> tuple[Label, Terms]:
        """Return a label and its terms for the items that are ready. Call it only once some are."""
        ready, label = self.ready, self._folder.state.label(name)
        if (column := self._terms_by_label.get(label)) is None or column.done < ready:
            self._update_terms()
            label = self._folder.state.label(name)  # the update may have given it its spread and shift
            column = self._terms_by_label[label]
        return label, Terms(column.start[:ready], self._whole[:ready], column.focus[:ready])

    def _run(self) -> None:
        items, kind = self._items, self._items.rows.kind
        try:
            self.starts = Starts(self._folder, self._given, self._devices)
            self.starts.loader.encoder.check(items.sources)
            self._whole = torch.zeros(len(items), self.starts.backbone.dim)
            self._sample_size = min(_FIRST_ROWS[kind], items.teaching)
            for end in [*range(self._sample_size, len(items), _ROWS_PER_STEP[kind]), len(items)]:
                if self._stopping.is_set():
                    raise InputError("The tagger was closed before it had read everything. Open it again.")
                step = slice(self._cached, end)
                with silenced():  # `wait_for` shows the progress
                    self.starts.fill(dict(zip(items.digests[step], items.sources[step], strict=True)))
                self._cached = end
                self._update_terms()
                with self._advanced:
                    self.ready = end
                    self._advanced.notify_all()
        except Exception as error:  # `wait_for` raises it in the calling thread
            with self._advanced:
                self._error = error
                self._advanced.notify_all()

    @torch.no_grad()
    def _update_terms(self) -> None:
        """Bring every label's terms up to the items that are in the cache."""
        with self._computing:
            end = self._cached
            state = self.starts.settle(
                lambda: (features for _, features in self._features(0, self._sample_size))
            )
            self._terms_by_label = {label: self._label_terms(label) for label in state.labels.values()}
            behind: dict[int, list[Label]] = defaultdict(list)
            for label, column in self._terms_by_label.items():
                if column.done < end:
                    behind[column.done].append(label)
            for done, labels in behind.items():
                self._compute(labels, done, end)

    def _label_terms(self, label: Label) -> _LabelTerms:
        count, dim = self._whole.shape
        known = self._terms_by_label.get(label)
        return known or _LabelTerms(torch.empty(count, 1), torch.empty(count, 1, dim, dtype=torch.float16))

    def _compute(self, labels: Sequence[Label], first: int, end: int) -> None:
        start, columns = self.starts.of(labels), [self._terms_by_label[label] for label in labels]
        for rows, features in self._features(first, end):
            terms = terms_of(start, features)
            self._whole[rows], focus = terms.whole, terms.focus.half()
            for at, column in enumerate(columns):
                column.start[rows, 0], column.focus[rows, 0] = terms.start[:, at], focus[:, at]
        for column in columns:
            column.done = end

    def _features(self, first: int, end: int) -> Iterator[tuple[torch.Tensor, AnyFeatures]]:
        lengths = self.starts.loader.encoder.lengths(self._items.sources[first:end])
        for part in by_length(lengths, _ROWS_PER_BATCH):
            rows = first + np.asarray(part)
            yield torch.from_numpy(rows), self.starts.read([self._items.digests[row] for row in rows])
