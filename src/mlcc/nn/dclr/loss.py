"""The state and the schedule around the equations of `method.py`, as one loss."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.errors import InputError
from mlcc.nn.dclr import method
from mlcc.nn.dclr.memory import InstanceBank, Level, Memory, Positives, Prototypes, find_positives
from mlcc.nn.dclr.pairs import PairedBatch
from mlcc.nn.dclr.ranks import from_all_ranks
from mlcc.nn.dclr.watch import LoopWatch
from mlcc.nn.losses.base import Entries, Loss, check_not_negative, check_smoothing
from mlcc.nn.losses.smoothing import smoothed_targets


class LevelExplained(NamedTuple):
    correlations: Tensor  # B × C × C
    targets: Tensor  # B × C


class DCLRLoss(Loss):
    """Cross-entropy against soft targets from learned label correlations, plus a contrastive term.

    Call it as `loss(logits, y_true, features)`, and hand its parameters to the optimiser. `features` has a
    vector for each label, (n_images, num_labels, feature_dim), or is the pooled vector that the model's last
    layer reads, (n_images, feature_dim). For a pooled vector, set `contrastive=0`.

    Each call in training mode is one of `total_steps`; in eval mode its state stays as it is. `state_dict`
    holds all that a resumed run needs. Under `torch.distributed`, every rank must call it with batches of
    one size.

    Parameters
    ----------
    num_labels : int
        The number of labels.
    feature_dim : int
        The length of a feature vector.
    total_steps : int
        The training batches of the whole run, each counted even where gradients are accumulated. The
        warm-up and the fits of the prototypes are timed by it.
    alpha : float, default=0.05
        What each positive label gives away to the others, from 0 to below 0.5.
    tau : float, default=10.0
        The sharpness of the correlations. At 0 all other labels get the same share.
    prototype_tau : float, optional
        The sharpness at the prototype level. By default `tau`.
    contrastive : float, default=0.05
        The weight of the contrastive loss, λ in the paper.
    projection : bool, default=True
        Compare features through a learned projection. With `contrastive=0` there is none.
    bank_size : int, default=100
        The recent features kept for each label, T in the paper. 0 switches the instance level off.
    prototypes : int, default=10
        The prototypes of each label, K in the paper. 0 switches the prototype level off.
    warmup : float, default=0.25
        The share of the steps that use label smoothing while the memories fill.
    classification : bool, default=True
        False leaves only the contrastive loss, as one of the paper's ablations has it.
    passive : bool, default=False
        Train the model on the labels as they are, with plain cross-entropy, and send it no other gradient.
        The correlations are learned all the same, so `soft_targets` can teach another model.
    seed : int, default=0
        For the draws of pairs and the fits of the prototypes.

    Attributes
    ----------
    step : int
        The calls in training mode so far.

    Examples
    --------
    >>> import torch
    >>> from mlcc.nn import DCLRLoss
    >>> dclr = DCLRLoss(num_labels=3, feature_dim=16, total_steps=100)
    >>> logits = torch.randn(2, 3, requires_grad=True)
    >>> y_true, features = torch.tensor([[1.0, 0, 0], [0, 1, 1]]), torch.randn(2, 3, 16)
    >>> dclr(logits, y_true, features).backward()
    >>> dclr.step
    1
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
        passive: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if feature_dim is None:
            raise InputError("DCLR needs features, and this head has none: its feature_dim is None.")
        if min(bank_size, prototypes) < 0 or not (bank_size or prototypes):
            raise InputError("DCLR needs bank_size or prototypes above 0, and neither may be negative.")
        if not 0 <= warmup < 1 or total_steps < 1:
            raise InputError("DCLR needs a warmup from 0 to below 1, and at least one step.")
        if contrastive < 0 or not (contrastive or classification):
            raise InputError("DCLR needs contrastive at 0 or above, and above 0 without classification.")
        if passive and not classification:
            raise InputError("A passive DCLR without classification would teach the model nothing.")
        self.shape, self.passive = (num_labels, feature_dim), passive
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
        self.total_steps, self._watch = total_steps, LoopWatch(total_steps)

    def fill_state(self) -> None:
        if self.step == 0:  # otherwise a checkpoint has filled it
            generator = torch.Generator().manual_seed(self.seed)  # so that every rank starts alike
            for layer in self.projection[::2]:
                for parameter in layer.parameters():  # as nn.Linear draws them
                    draws = torch.rand(parameter.shape, generator=generator, dtype=torch.float32)
                    parameter.copy_((2 * draws - 1) / layer.get_parameter("weight").shape[1] ** 0.5)

    def _ready(self) -> None:
        super()._ready()
        for memory in self._memories().values():
            if self.step == 0:  # `from_pretrained` may have left arbitrary values in it
                memory.clear()
            memory.widen()

    def get_extra_state(self) -> Tensor:
        """The step count, which torch puts into `state_dict`."""
        return torch.tensor(self.step)

    def set_extra_state(self, state: Tensor) -> None:
        """Take the step count back, when torch loads a `state_dict`."""
        self.step = int(state)

    def compute(self, batch: Entries) -> Tensor:
        features = self._checked_features(batch.features, batch.y)
        is_step = self._watch.is_a_step(self)
        loss = (self._passive_loss if self.passive else self._joint_loss)(batch, features, is_step)
        if is_step:
            self._watch.note_step(self.step, self.projection)
        elif not self.training:
            self._watch.expect_no_training(loss, self.step)
        self.step += is_step
        return loss

    def _joint_loss(self, batch: Entries, features: Tensor, is_step: bool) -> Tensor:
        """Follow Algorithm 1, in which the model learns from its own soft targets."""
        units = self._unit_features(features)
        pairs = self._remember_and_pair(units, batch, is_step)
        if self.step < self.warmup_steps:
            targets = smoothed_targets(batch, self.alpha)
        else:
            positive_units, positives = _features_of_positives(units.detach(), batch.y)
            targets = method.soft_targets(
                positive_units, positives, batch.y, batch.known, self._levels(), self.alpha
            )
        if not self.classification:
            batch = batch._replace(counted=torch.zeros_like(batch.counted))
        return method.cscl_loss(batch, targets, pairs, self._contrastive_weight())

    def _passive_loss(self, batch: Entries, features: Tensor, is_step: bool) -> Tensor:
        """Return plain cross-entropy.

        The contrastive term adds 0 to its value, and a gradient that reaches only the projection.
        """
        pairs = self._remember_and_pair(self._unit_features(features.detach()), batch, is_step)
        if pairs is None:
            return batch.bce()
        contrastive = method.contrastive_loss(pairs)
        return batch.bce() + self._contrastive_weight() * (contrastive - contrastive.detach())

    @torch.no_grad()
    def soft_targets(self, y_true: Tensor, features: Tensor) -> Tensor:
        """The targets that a student learns from with binary cross-entropy. Changes no state.

        Parameters
        ----------
        y_true : Tensor of shape (n_images, num_labels)
            True labels: 0, 1, or soft ones between. NaN and -100 are unknown.
        features : Tensor of shape (n_images, num_labels, feature_dim) or (n_images, feature_dim)
            Per-label or pooled features, from the model that this loss trained.

        Returns
        -------
        Tensor of shape (n_images, num_labels)
            `1 - alpha` for a true label, NaN for an unknown one, and for a false one its share of what the
            true ones gave away, at most 0.5.

        Raises
        ------
        InputError
            If the training has not got past its warm-up, so that there are no prototypes yet.

        Examples
        --------
        >>> dclr = DCLRLoss(num_labels=2, feature_dim=16, total_steps=1)
        >>> _ = dclr(torch.randn(8, 2), torch.ones(8, 2), torch.randn(8, 2, 16))
        >>> dclr.soft_targets(torch.tensor([[1.0, torch.nan]]), torch.randn(1, 2, 16))
        tensor([[0.9500,    nan]])
        """
        y, nan_if_invalid = self._check_labels(y_true.float())
        positive_features, positives = _features_of_positives(self._checked_features(features, y), y)
        levels = self._learned_levels()
        targets = method.soft_targets(
            self._unit_features(positive_features), positives, y.nan_to_num(0), ~y.isnan(), levels, self.alpha
        )
        return torch.where(y.isnan(), y, targets) + nan_if_invalid

    @torch.no_grad()
    def explain_targets(self, y_true: Tensor, features: Tensor) -> dict[str, LevelExplained]:
        """Each level's correlations and the targets that follow, as in Figure 2 of the paper.

        Parameters
        ----------
        y_true : Tensor of shape (n_images, num_labels)
            As for `soft_targets`.
        features : Tensor of shape (n_images, num_labels, feature_dim) or (n_images, feature_dim)
            As for `soft_targets`.

        Returns
        -------
        dict
            For "instance" and "prototype", unless that level is switched off: `correlations` of shape
            (n_images, num_labels, num_labels), whose row k says how label k would spread its smoothing in
            this image, and `targets` of shape (n_images, num_labels). `soft_targets` is their targets' mean.

        Examples
        --------
        >>> dclr = DCLRLoss(num_labels=2, feature_dim=16, total_steps=1)
        >>> _ = dclr(torch.randn(8, 2), torch.ones(8, 2), torch.randn(8, 2, 16))
        >>> dclr.explain_targets(torch.tensor([[1.0, 0]]), torch.randn(1, 2, 16))["prototype"].targets
        tensor([[0.9500, 0.0500]])
        """
        y, nan_if_invalid = self._check_labels(y_true.float())
        levels, known = self._learned_levels(), ~y.isnan()
        positives = find_positives(torch.ones_like(known))  # every label's row, as if it were true
        units = positives.pick(self._unit_features(self._checked_features(features, y)))
        explained = {}
        for name, level in zip(self._memories(), levels, strict=True):
            correlations = method.correlations(units, positives.labels, known[positives.images], level)
            targets = method.level_targets(units, positives, y.nan_to_num(0), known, level, self.alpha)
            explained[name] = LevelExplained(
                correlations.unflatten(0, y.shape), torch.where(known, targets, y) + nan_if_invalid
            )
        return explained

    @torch.no_grad()
    def label_correlations(self) -> Tensor:
        """Which labels look alike to the model, by the features that the loss remembers.

        Returns
        -------
        Tensor of shape (num_labels, num_labels)
            Row k is how label k's smoothing spreads over the other labels, on average. The diagonal is 0.
            A row sums to 1, or is all 0 while its label, or every other one, has had no positive.

        Examples
        --------
        >>> dclr = DCLRLoss(num_labels=2, feature_dim=16, total_steps=100)
        >>> _ = dclr(torch.randn(8, 2), torch.ones(8, 2), torch.randn(8, 2, 16))
        >>> dclr.label_correlations()
        tensor([[0., 1.],
                [1., 0.]])
        """
        self._ready()
        stored, level = next(iter(self._memories().values())).stored, self._levels()[0]
        rows = [
            method.correlations(stored[k, :size], level.sizes.new_full((size,), k), level.sizes > 0, level)
            for k, size in enumerate(level.sizes.tolist())
        ]
        return torch.stack([row.sum(0) for row in rows]) / level.sizes.clamp(min=1)[:, None]

    def _checked_features(self, features: Tensor | None, y: Tensor) -> Tensor:
        """Check the features' shape, and return them as B × C × D, or as B × 1 × D for a pooled vector."""
        if y.shape[1:] != self.shape[:1]:
            raise InputError(f"DCLR was made for labels of shape B × {self.shape[0]}, and got {[*y.shape]}.")
        images = len(y)
        if features is not None and features.shape == (images, self.shape[1]):
            return features[:, None]
        if features is None or features.shape != (images, *self.shape):
            found = "none" if features is None else list(features.shape)
            raise InputError(
                f"DCLR needs per-label features of shape {[images, *self.shape]} or pooled ones of shape "
                f"{[images, self.shape[1]]}, and got {found}."
            )
        return features

    def _unit_features(self, features: Tensor) -> Tensor:
        """Project the features and scale them to length 1, in the memories' dtype."""
        if len(self.projection):  # a cast of the model changes its dtype, but not that of the memories
            features = self.projection(features.to(next(self.projection.parameters()).dtype))
        return F.normalize(features.to(self._levels()[0].sums.dtype), dim=-1, eps=1e-6)

    def _memories(self) -> dict[str, Memory]:
        both = {"instance": self.bank, "prototype": self.prototypes}
        return {name: memory for name, memory in both.items() if memory is not None}

    def _levels(self) -> list[Level]:
        taus = {"instance": self.tau, "prototype": self.prototype_tau}
        return [Level(memory.sums, memory.sizes, taus[name]) for name, memory in self._memories().items()]

    def _learned_levels(self) -> list[Level]:
        self._ready()
        if self.step <= self.warmup_steps:
            raise InputError(
                f"DCLR has no soft targets before the end of its warm-up. It has had {self.step} calls in "
                f"training mode, and with total_steps={self.total_steps} it needs {self.warmup_steps + 1}. "
                "Train on, load its state_dict, or train with the true number of batches as total_steps."
            )
        return self._levels()

    def _remember_and_pair(self, units: Tensor, batch: Entries, is_step: bool) -> PairedBatch | None:
        """Remember the batch if it is a training step, and return what the contrastive loss compares."""
        y, known = (batch.y >= 0.5).to(batch.y.dtype), batch.known  # a soft label counts as its nearer end
        if is_step:
            units, y, known = map(from_all_ranks, (units, y, known))
            self._remember(units.detach(), y)
        return PairedBatch(units, y, known, self._generator()) if self.contrastive else None

    def _contrastive_weight(self) -> float:
        """Return λ, which rises from 0 over the warm-up."""
        return self.contrastive * (min(1.0, self.step / self.warmup_steps) if self.warmup_steps else 1.0)

    def _refits_now(self) -> bool:
        """Whether to refit the prototypes: when the warm-up ends, and after each quarter of the steps.

        A run that goes on past `total_steps` keeps that pace.
        """
        total = self.total_steps
        quarters = {min(total * quarter // 4, total - 1) for quarter in range(1, 5)}
        return self.step == self.warmup_steps or (
            self.step > self.warmup_steps and self.step % total in quarters
        )

    def _remember(self, units: Tensor, y: Tensor) -> None:
        # One overflow in float16, whose step a gradient scaler skips, would stay in the sums for good.
        positives = find_positives((y == 1) & units.sum(-1).isfinite())
        units = positives.pick(units).nan_to_num(0)
        if self.bank is not None:
            self.bank.add(units, positives)
        if self.prototypes is not None:
            self.prototypes.add(units, positives, self._generator())
            if self._refits_now():
                self.prototypes.refit(self.seed)

    def _generator(self) -> torch.Generator:
        """Return a generator seeded by the step, so that every rank and a resumed run draw the same."""
        return torch.Generator().manual_seed(self.seed * 1_000_003 + self.step)


def _features_of_positives(features: Tensor, y: Tensor) -> tuple[Tensor, Positives | None]:
    """Pick the features of the true labels, since only those give any of their target away.

    A pooled vector serves all the labels, and comes with None for the pairs.
    """
    if features.shape[1] == 1:
        return features[:, 0], None
    positives = find_positives(y > 0)
    return positives.pick(features), positives
