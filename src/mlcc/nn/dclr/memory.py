"""What DCLR remembers of each label: recent features, and their K-means prototypes.

A mean of cosines is one dot product with the mean of the unit vectors, so each memory keeps their sum.
"""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Positives(NamedTuple):
    """The (image, label) pairs of a batch that are true. A pair that is not `real` is padding."""

    images: Tensor
    labels: Tensor
    real: Tensor
    rank: Tensor  # how many earlier images of the batch have the label
    per_label: Tensor  # C, each label's number of positives in the batch

    def pick(self, features: Tensor) -> Tensor:
        """The pairs' features, from B × C × D, or from B × 1 × D where one vector serves every label."""
        return features.expand(-1, len(self.per_label), -1)[self.images, self.labels]


def find_positives(positive: Tensor, padded: bool | None = None) -> Positives:
    """List a batch's true (image, label) pairs.

    Listing only the true ones spares a CPU most of the work, but would make a GPU wait for the host. So with
    `padded`, the default on a GPU, every pair is listed and `real` marks the true ones.
    """
    if padded is None:
        padded = positive.device.type != "cpu"
    if padded:
        pairs = torch.arange(positive.numel(), device=positive.device)
        images, labels = pairs // positive.shape[1], pairs % positive.shape[1]
    else:
        images, labels = positive.nonzero(as_tuple=True)
    rank = positive.cumsum(0)[images, labels] - 1
    return Positives(images, labels, positive[images, labels], rank, positive.sum(0))


class Level(NamedTuple):
    """All that the equations need of a memory: each label's instances, or its prototypes."""

    sums: Tensor  # C × D, the sum of each label's unit vectors
    sizes: Tensor  # C, how many of them there are
    tau: float  # the sharpness of the correlations


class Memory(nn.Module):
    """Unit vectors for each label, with their running sum and their number."""

    sums: Tensor
    sizes: Tensor

    def __init__(self, num_labels: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("sums", torch.zeros(num_labels, dim))
        self.register_buffer("sizes", torch.zeros(num_labels, dtype=torch.long))

    @property
    def stored(self) -> Tensor:
        """C × n × D: the unit vectors that `sums` adds up, with zeros in the empty places."""
        raise NotImplementedError

    def clear(self) -> None:
        for buffer in self.buffers():
            buffer.zero_()

    @torch.inference_mode(False)  # or a validation pass would leave buffers that training cannot write
    def widen(self) -> None:
        """Undo a cast of the whole model to 16 bits, in which the running sums would drift away."""
        if self.sums.element_size() < 4:
            for name, buffer in list(self.named_buffers()):
                if buffer.is_floating_point():
                    setattr(self, name, buffer.to(torch.half if name == "reservoir" else torch.float32))
            self.sums.copy_(self.stored.sum(1))


class InstanceBank(Memory):
    """Per label, a first-in first-out queue of unit features. One spare slot takes what is dropped."""

    entries: Tensor
    seen: Tensor

    def __init__(self, num_labels: int, dim: int, capacity: int) -> None:
        super().__init__(num_labels, dim)
        self.capacity = capacity
        self.register_buffer("entries", torch.zeros(num_labels, capacity + 1, dim))
        self.register_buffer("seen", torch.zeros(num_labels, dtype=torch.long))

    @property
    def stored(self) -> Tensor:
        return self.entries[:, :-1]

    def add(self, units: Tensor, positives: Positives) -> None:
        kept = positives.real & (positives.rank >= positives.per_label[positives.labels] - self.capacity)
        slots = torch.where(
            kept, (self.seen[positives.labels] + positives.rank) % self.capacity, self.capacity
        )
        units = units * kept[:, None]
        self.sums.index_add_(0, positives.labels, units - self.entries[positives.labels, slots])
        self.entries[positives.labels, slots] = units
        self.seen += positives.per_label
        self.sizes.copy_(self.seen.clamp(max=self.capacity))


class Prototypes(Memory):
    """Per label, the K-means centres of a uniform sample of the features seen since the last fit."""

    RESERVOIR = 200
    centres: Tensor
    reservoir: Tensor
    seen: Tensor

    def __init__(self, num_labels: int, dim: int, count: int) -> None:
        super().__init__(num_labels, dim)
        self.count = count
        self.register_buffer("centres", torch.zeros(num_labels, count, dim))
        self.register_buffer("reservoir", torch.zeros(num_labels, self.RESERVOIR + 1, dim, dtype=torch.half))
        self.register_buffer("seen", torch.zeros(num_labels, dtype=torch.long))

    @property
    def stored(self) -> Tensor:
        return self.centres

    def add(self, units: Tensor, positives: Positives, generator: torch.Generator) -> None:
        """Reservoir sampling: the n-th feature draws one of n slots, and stays if that slot exists."""
        spare = self.RESERVOIR
        earlier = self.seen[positives.labels] + positives.rank
        # On an Apple GPU, a copy that does not block may read this temporary after it is freed.
        draws = torch.rand(len(units), generator=generator, dtype=torch.float32)
        draws = draws.to(units.device, non_blocking=units.is_cuda)
        slots = torch.where(earlier < spare, earlier, (draws * (earlier + 1)).long().clamp(max=spare))
        slots = torch.where(positives.real, slots, spare)
        # Of two features that draw one slot the later stays: racing writes would not be repeatable.
        places = positives.labels * (spare + 1) + slots
        rank = positives.rank.float()  # before macOS 15, Apple GPUs cannot scatter int64
        latest = rank.new_zeros(len(self.seen) * (spare + 1)).scatter_reduce(0, places, rank, "amax")
        slots = torch.where(latest[places] == rank, slots, spare)
        self.reservoir[positives.labels, slots] = (units * (slots < spare)[:, None]).to(self.reservoir.dtype)
        self.seen += positives.per_label

    def refit(self, seed: int) -> None:
        """Run K-means on each label's reservoir. A label with no new feature keeps its prototypes."""
        for label, seen in enumerate(self.seen.clamp(max=self.RESERVOIR).tolist()):
            sample = self.reservoir[label, :seen].float().cpu()
            if seen and sample.isfinite().all():
                centres = F.normalize(_cluster(sample, self.count, seed), dim=1)
                self.centres[label] = F.pad(centres, (0, 0, 0, self.count - len(centres)))
                self.sizes[label] = len(centres)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            torch.distributed.broadcast(self.centres, 0)  # K-means may round differently on another machine
        self.sums.copy_(self.centres.sum(1))
        self.seen.zero_()


def _cluster(sample: Tensor, count: int, seed: int) -> Tensor:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if len(sample) <= count:
        return sample
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeated features
        return torch.from_numpy(
            KMeans(count, n_init=1, random_state=seed).fit(sample.numpy()).cluster_centers_
        )
