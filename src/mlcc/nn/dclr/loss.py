"""DCLR as one loss that owns all of its state."""

import torch
from torch import Tensor, distributed, nn

from mlcc.errors import InputError
from mlcc.nn.dclr.contrastive import contrastive_loss
from mlcc.nn.dclr.memory import InstanceBank, Memory, Positives, Prototypes, find_positives
from mlcc.nn.dclr.targets import correlations, level_targets, unit
from mlcc.nn.losses.base import Entries, Loss, check_not_negative, check_smoothing
from mlcc.nn.losses.smoothing import smoothed_targets


class DCLRLoss(Loss):
    """Cross-entropy against soft targets from learned label correlations, plus a contrastive term.

    Call it as `loss(logits, y_true, features)`, with per-label features of B × C × `feature_dim`, and hand
    its parameters to the optimiser. Each call in training mode is one of `total_steps`; in eval mode its
    state stays as it is. Under `torch.distributed`, every rank must call it with batches of one size.

    alpha: what each positive label gives away.
    tau: the sharpness of the correlations; `prototype_tau` sets the prototype level's apart.
    contrastive: λ, the weight of the contrastive loss.
    projection: compare features through a learned projection. With λ = 0 there is none.
    bank_size, prototypes: T and K. Either at 0 switches its level off.
    warmup: the share of the steps that use label smoothing while the bank fills.
    classification: off, only the contrastive loss is left, as one of the paper's ablations has it.
    """

    def __init__(
        self,
        num_labels: int,
        feature_dim: int,
        total_steps: int,
        *,
        alpha: float = 0.05,
        tau: float = 10.0,
        prototype_tau: float | None = None,
        contrastive: float = 0.05,
        projection: bool = True,
        bank_size: int = 100,
        prototypes: int = 10,
        warmup: float = 0.25,
        classification: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if min(bank_size, prototypes) < 0 or not (bank_size or prototypes):
            raise InputError("DCLR needs bank_size or prototypes above 0, and neither may be negative.")
        if not 0 <= warmup < 1 or total_steps < 1:
            raise InputError("DCLR needs a warmup from 0 to below 1, and at least one step.")
        if contrastive < 0 or not (contrastive or classification):
            raise InputError("DCLR needs contrastive at 0 or above, and above 0 without classification.")
        self.shape = (num_labels, feature_dim)
        self.alpha, self.tau = check_smoothing(alpha), tau
        self.prototype_tau = tau if prototype_tau is None else prototype_tau
        check_not_negative(tau=tau, prototype_tau=self.prototype_tau)
        self.contrastive, self.classification, self.seed = contrastive, classification, seed
        self.projection = nn.Sequential()
        if projection and contrastive:
            hidden = max(feature_dim // 2, 1)
            self.projection.extend(
                [nn.Linear(feature_dim, hidden), nn.ReLU(), nn.Linear(hidden, feature_dim)]
            )
        self.bank = InstanceBank(num_labels, feature_dim, bank_size) if bank_size else None
        self.prototypes = Prototypes(num_labels, feature_dim, prototypes) if prototypes else None

        self.step = 0  # on the host, so that a GPU never waits for it
        self.warmup_steps = int(warmup * total_steps)
        quarters = {min(total_steps * quarter // 4, total_steps - 1) for quarter in range(1, 5)}
        self.refit_steps = {self.warmup_steps} | {step for step in quarters if step > self.warmup_steps}

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.step)

    def set_extra_state(self, state: Tensor) -> None:
        self.step = int(state)

    def compute(self, batch: Entries) -> Tensor:
        units = self._units(self._checked(batch.features, len(batch.y)))
        with torch.no_grad():
            if self.training:
                self._remember(units.detach(), batch.y)
            if self.step < self.warmup_steps:
                targets = smoothed_targets(batch, self.alpha)
            else:
                at = find_positives(batch.y == 1)
                targets = self._targets(units[at.images, at.labels], at, batch.y, batch.known)
        loss = batch.bce(targets) * self.classification
        if self.contrastive:
            ramp = min(1.0, self.step / self.warmup_steps) if self.warmup_steps else 1.0
            pairs = contrastive_loss(units, batch.y, batch.known, self._generator())
            loss = loss + self.contrastive * ramp * pairs
        self.step += self.training
        return loss

    @torch.no_grad()
    def soft_targets(self, y_true: Tensor, features: Tensor) -> Tensor:
        """B × C targets for a student, NaN where the label is unknown. Changes no state."""
        y = y_true.float()
        at = find_positives(y == 1)
        units = self._units(self._checked(features, len(y))[at.images, at.labels])
        return torch.where(y.isnan(), y, self._targets(units, at, y.nan_to_num(0), ~y.isnan()))

    @torch.no_grad()
    def label_correlations(self) -> Tensor:
        """C × C: row k is how label k's remembered features spread over the other labels, on average."""
        memory, tau = self._levels()[0]
        stored = memory.entries if isinstance(memory, InstanceBank) else memory.get_buffer("centres")
        allowed = memory.sizes > 0
        rows = [
            correlations(stored[k, :size], memory.sizes.new_full((size,), k), allowed, memory, tau).sum(0)
            for k, size in enumerate(memory.sizes.tolist())
        ]
        return torch.stack(rows) / memory.sizes.clamp(min=1)[:, None]

    def _checked(self, features: Tensor | None, images: int) -> Tensor:
        if features is None or features.shape != (images, *self.shape):
            found = "none" if features is None else list(features.shape)
            raise InputError(
                f"DCLR needs per-label features of shape {[images, *self.shape]}, and got {found}. "
                "A model without them learns from a teacher's soft targets instead."
            )
        return features

    def _units(self, features: Tensor) -> Tensor:
        return unit(self.projection(features.to(self._levels()[0][0].sums.dtype)))

    def _levels(self) -> list[tuple[Memory, float]]:
        levels = [(self.bank, self.tau), (self.prototypes, self.prototype_tau)]
        return [(memory, tau) for memory, tau in levels if memory is not None]

    def _targets(self, units: Tensor, at: Positives, y: Tensor, known: Tensor) -> Tensor:
        """Cross-entropy is linear in its target, so the mean of the levels' losses is one against this."""
        levels = [level_targets(units, at, y, known, *level, self.alpha) for level in self._levels()]
        return torch.stack(levels).mean(0)

    def _remember(self, units: Tensor, y: Tensor) -> None:
        units, y = _from_all_ranks(units), _from_all_ranks(y)
        at = find_positives(y == 1)
        units = units[at.images, at.labels]
        if self.bank is not None:
            self.bank.add(units, at)
        if self.prototypes is not None:
            self.prototypes.add(units, at, self._generator())
            if self.step in self.refit_steps:
                self.prototypes.refit(self.seed)

    def _generator(self) -> torch.Generator:
        """Seeded by the step, so that every rank and a resumed run draw the same."""
        return torch.Generator().manual_seed(self.seed * 1_000_003 + self.step)


def _from_all_ranks(tensor: Tensor) -> Tensor:
    if not (distributed.is_available() and distributed.is_initialized()):
        return tensor
    tensor = tensor.contiguous()
    parts = [torch.empty_like(tensor) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, tensor)
    return torch.cat(parts)
