"""Rows as a model's inputs: cached features, or what the encoder reads."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from mlcc.console import progress
from mlcc.nn.encoders import AnyFeatures, Encoder
from mlcc.serving.batches import by_length, prefetched
from mlcc.training.cache import FeatureCache
from mlcc.training.devices import Devices, full_float32
from mlcc.training.settings import Settings

Inputs = Tensor | AnyFeatures


class Rows(Protocol):
    """Labelled inputs of any kind, such as a `LabelledSet`."""

    @property
    def sources(self) -> Sequence[Any]:
        """What the encoder reads."""

    @property
    def digests(self) -> Sequence[str]:
        """A hash of each source's content."""

    @property
    def y(self) -> np.ndarray: ...

    def __len__(self) -> int: ...


class Batch(NamedTuple):
    inputs: Inputs
    y: Tensor


class Loader:
    """Turns rows into batches on the device.

    Shuffling and augmentation follow from (seed, epoch, row), so a resumed run sees the same batches.
    """

    def __init__(self, encoder: Encoder, settings: Settings, devices: Devices) -> None:
        self.encoder, self.settings, self.devices = encoder, settings, devices
        self.workers = devices.workers(settings.workers)
        self.cache = FeatureCache(encoder) if settings.frozen and encoder.worth_caching else None

    def alone(self) -> Self:
        """Return a loader for work that one rank does without the others."""
        loader = copy.copy(self)
        loader.devices = Devices(self.devices.device)
        return loader

    def prepare(self, *sets: Rows) -> None:
        """Check the inputs, and fill the feature cache. Each rank computes its own share."""
        self.encoder.check([source for each in sets for source in each.sources])
        if self.cache:
            distinct = dict(pair for each in sets for pair in zip(each.digests, each.sources, strict=True))
            own_share = list(distinct.items())[self.devices.rank :: self.devices.count]
            self.cache.fill(dict(own_share), self.devices, self.workers)
            self.devices.wait()

    def steps_per_epoch(self, rows: int) -> int:
        return math.ceil(rows / self.settings.batch_size)

    def epoch(self, data: Rows, targets: np.ndarray, epoch: int, first_step: int = 0) -> Iterator[Batch]:
        """Yield this rank's share of each batch.

        The last batch wraps around to the first rows, so that all have one size.
        """
        ranks, seed = self.devices.count, self.settings.seed
        batch_size = ranks * math.ceil(min(self.settings.batch_size, len(data)) / ranks)
        order = np.random.default_rng([seed, epoch]).permutation(len(data))
        batches = np.resize(order, (self.steps_per_epoch(len(data)), batch_size))[
            :, self.devices.rank :: ranks
        ]

        def load(rows: np.ndarray) -> Batch:
            if not self.settings.augment:
                return self._pinned(self._inputs(data, rows.tolist()), targets[rows])
            views = [
                self.encoder.read_augmented(data.sources[row], np.random.default_rng([seed, epoch, row]))
                for row in rows
            ]
            return self._pinned(self.encoder.batch(views), targets[rows])

        return map(self._on_device, prefetched(load, batches[first_step:], self.workers))

    def apply(self, function: Callable[[Batch], Tensor], data: Rows, description: str) -> np.ndarray:
        """`function`'s results for all the rows, unaugmented and in order."""
        y = data.y

        def load(rows: np.ndarray) -> Batch:
            return self._pinned(self._inputs(data, rows.tolist()), y[rows])

        @torch.no_grad()
        @full_float32(self.devices.device)
        def compute(batch: Batch) -> np.ndarray:
            return function(self._on_device(batch)).cpu().numpy().copy()  # a view would keep the batch alive

        parts = []
        batches = by_length(self.encoder.lengths(data.sources), self.settings.batch_size)
        with progress(description, len(data)) as advance:
            for part in self.devices.map_across_ranks(batches, load, compute, self.workers):
                parts.append(part)
                advance(len(part))
        return np.concatenate(parts)[np.argsort(np.concatenate(batches))]

    def _inputs(self, data: Rows, rows: Sequence[int]) -> Inputs:
        if self.cache:
            return self.cache.read([data.digests[row] for row in rows])
        return self.encoder.batch([self.encoder.read(data.sources[row]) for row in rows])

    def _pinned(self, inputs: Inputs, y: np.ndarray) -> Batch:
        batch = Batch(inputs, torch.from_numpy(y))
        return _each_tensor(batch, Tensor.pin_memory) if self.devices.device.type == "cuda" else batch

    def _on_device(self, batch: Batch) -> Batch:
        device = self.devices.device
        return _each_tensor(batch, lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"))


def _each_tensor(batch: Batch, change: Callable[[Tensor], Tensor]) -> Batch:
    if isinstance(batch.inputs, Tensor):
        return Batch(change(batch.inputs), change(batch.y))
    return Batch(type(batch.inputs)(*map(change, batch.inputs)), change(batch.y))
