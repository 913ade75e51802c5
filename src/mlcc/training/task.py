"""One module that turns a batch into a loss. The loop and the distributed wrapper see nothing else."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from mlcc.nn.dclr.loss import DCLRLoss
from mlcc.nn.encoders import Encoder
from mlcc.nn.head_start import HeadStart
from mlcc.nn.heads import HEADS
from mlcc.nn.heads.base import HeadShape
from mlcc.nn.labels import LabelFacts
from mlcc.nn.losses.base import Loss
from mlcc.nn.methods import create_loss, create_loss_for_run
from mlcc.nn.model import Model
from mlcc.nn.name_start import FixedRivalsStart, NameStart, RegionStart, TokenStart
from mlcc.nn.taught import TaughtLabels
from mlcc.training.loader import Batch, Inputs
from mlcc.training.settings import Settings


class Task(nn.Module):
    """A model with its loss, and the teacher that gives its soft targets if it has one."""

    def __init__(self, model: Model, loss: Loss) -> None:
        super().__init__()
        self.model, self.loss = model, loss
        self.teacher: Task | None = None

    def forward(self, inputs: Inputs, y: Tensor) -> Tensor:
        """Return the loss of a batch. `y` holds true labels, or soft targets that a teacher gave earlier."""
        known = self.model.head.reveal(y.round())  # a negative's soft target is at most 0.5
        output = self.model(inputs, known)
        targets = y if self.teacher is None else self.teacher.soft_targets(Batch(inputs, y))
        return self.loss(
            output.logits, targets, output.features, mask=None if known is None else known.isnan()
        )

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.teacher is not None:
            self.teacher.eval()
        return self

    def logits(self, inputs: Inputs, known: Tensor | None = None) -> Tensor:
        """The logits of the model's probabilities, before any calibrator."""
        return self.loss.link(self.model(inputs, known).logits)

    @property
    def dclr(self) -> DCLRLoss | None:
        """The loss, where it has learned the labels' correlations and so can teach."""
        return self.loss if isinstance(self.loss, DCLRLoss) else None

    @torch.no_grad()
    def soft_targets(self, batch: Batch) -> Tensor:
        assert self.dclr is not None
        return self.dclr.soft_targets(batch.y, self.model(batch.inputs).features)

    def own_state(self, *, backbone: bool = True) -> dict[str, Tensor]:
        """Return the state_dict without the teacher, and optionally without the backbone."""
        left_out = ("teacher.",) if backbone else ("teacher.", "model.backbone.")
        return {key: value for key, value in self.state_dict().items() if not key.startswith(left_out)}


@dataclass(frozen=True)
class Wiring:
    """What shapes a task beyond its settings and its backbone."""

    label_vector_dim: int | None
    head_start_dim: int | None
    student: bool
    by_regions: bool = False  # a centred attention head, and any head start is a `RegionStart`
    taught: bool = False  # made by `mlcc tag`: the head start is `TaughtLabels`, and the head adds nothing
    rivals: int = 0  # how many names those labels compete with


def needs_teacher(settings: Settings) -> bool:
    return settings.method == "dclr" and not HEADS[settings.model].has_label_features


def build_task(
    settings: Settings, wiring: Wiring, backbone: Encoder, y: Tensor, vectors: Tensor | None, steps: int
) -> Task:
    """Build an untrained head and its loss on `backbone`. `y` holds the training rows' labels."""
    labels = LabelFacts.from_rows(y, vectors)
    head = HEADS[settings.model](
        HeadShape(
            backbone.dim, settings.width or None, settings.dropout, settings.hidden or 0, wiring.by_regions
        ),
        labels,
    )
    model = Model(backbone, head, settings.grid, _head_start(settings, wiring, labels.count, backbone.dim))
    if wiring.student:
        return Task(model, create_loss("nll"))
    loss = create_loss_for_run(
        *settings.loss,
        counts=(y == 1).sum(0),
        num_labels=labels.count,
        feature_dim=head.feature_dim,
        total_steps=steps,
        seed=settings.seed,
    )
    return Task(model, loss)


def _head_start(settings: Settings, wiring: Wiring, labels: int, dim: int) -> nn.Module | None:
    """Return the module that adds logits from the labels' names, if this kind of run has one."""
    if not wiring.head_start_dim:
        return None
    start: NameStart
    if settings.inputs == "texts":
        start = TokenStart(labels, dim)
    elif wiring.taught:
        start = FixedRivalsStart(labels, dim, wiring.rivals)
    elif wiring.by_regions:
        start = RegionStart(labels, dim)
    else:
        return HeadStart(labels, wiring.head_start_dim, dim)
    return TaughtLabels(start) if wiring.taught else start
