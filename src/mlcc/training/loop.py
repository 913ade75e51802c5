"""The training loop. It knows neither files nor methods."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mlcc.console import progress
from mlcc.errors import InputError
from mlcc.training.devices import random_state, set_random_state
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Batch, Loader
from mlcc.training.settings import Settings
from mlcc.training.task import Task

CHECKPOINT_SECONDS = 60.0  # within an epoch; each epoch ends with a checkpoint too
_MAX_SHARE_SPENT_SAVING = 0.02  # a large model on a slow disk is saved less often
_STEPS_BETWEEN_CHECKS = 50  # reading the loss forces the host to synchronise with a GPU
_DEFAULT_ADAM_EPSILON = 1e-8


def learning_rate_factor(schedule: str, fraction_done: float) -> float:
    """Return the multiple of the full learning rate to use at this point of the run."""
    if schedule == "constant":
        return 1.0
    if schedule == "step":
        return 1.0 if fraction_done < 0.5 else 0.1
    warmup = 0.25
    if fraction_done < warmup:
        return 0.04 + 0.96 * (1 - math.cos(math.pi * fraction_done / warmup)) / 2
    return (1 + math.cos(math.pi * (fraction_done - warmup) / (1 - warmup))) / 2


def create_optimizer(task: Task, settings: Settings) -> torch.optim.Optimizer:
    in_backbone = set(task.model.backbone.parameters())
    trained = [parameter for parameter in task.parameters() if parameter.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trained if p not in in_backbone], "full_rate": settings.learning_rate},
        {"params": [p for p in trained if p in in_backbone], "full_rate": settings.backbone_learning_rate},
    ]
    if task.model.head.centred:
        groups = _groups_for_centred_head(task, settings, *groups)
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=settings.weight_decay)
    adam = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return adam(
        groups, weight_decay=settings.weight_decay, eps=settings.epsilon or _DEFAULT_ADAM_EPSILON, fused=True
    )


def _groups_for_centred_head(
    task: Task, settings: Settings, head: dict[str, Any], backbone: dict[str, Any]
) -> list[dict[str, Any]]:
    """Split the head's parameter group into its matrices and its one-dimensional parameters.

    A centred head trains with a large Adam epsilon, which holds its matrices near what the labels' names say.
    That epsilon would only slow down the other parameters, and the matrices too where no name is useful.
    """
    biases_and_scales = [p for p in task.model.parameters() if p.requires_grad and p.ndim == 1]
    matrices = head | {
        "params": [p for p in head["params"] if all(p is not each for each in biases_and_scales)]
    }
    head_start = task.model.head_start
    if head_start is None or not head_start.get_buffer("useful").any():
        share = 1 if settings.hidden else 0.4  # the rate that comes with a hidden layer is small already
        matrices |= {"full_rate": share * head["full_rate"], "eps": _DEFAULT_ADAM_EPSILON}
    return [
        matrices,
        backbone,
        {"params": biases_and_scales, "full_rate": 4 * head["full_rate"], "eps": _DEFAULT_ADAM_EPSILON},
    ]


def synchronise_batch_norm(backbone: nn.Module) -> None:
    """With timm's converter, since torch's would drop the activations that timm fuses into its norms."""
    from timm.layers import convert_sync_batchnorm

    convert_sync_batchnorm(backbone)


class Trainer:
    def __init__(self, task: Task, loader: Loader) -> None:
        self.task, self.loader, self.settings = task, loader, loader.settings
        device, is_distributed = loader.devices.device, loader.devices.count > 1
        task.model.backbone.set_trainable(bool(self.settings.backbone_learning_rate))
        # torch has no synchronised batch norm for CPUs.
        if is_distributed and device.type == "cuda" and not self.settings.frozen:
            synchronise_batch_norm(task.model.backbone)
        if self.settings.compile:
            task.model.compile()
        # Not accelerate's wrapper, which scales the loss by settings that it inherits from the shell.
        self.wrapped: nn.Module = task
        if is_distributed:
            # DCLR keeps its buffers equal by itself, and a head need not use all of its backbone.
            self.wrapped = nn.parallel.DistributedDataParallel(
                task, broadcast_buffers=False, find_unused_parameters=True
            )
        self.optimizer = create_optimizer(task, self.settings)
        bf16_helps = (
            device.type == "cuda" and torch.cuda.is_bf16_supported(False) and not self.settings.frozen
        )
        self.autocast = torch.autocast(device.type, torch.bfloat16, enabled=self.settings.bf16 and bf16_helps)
        self._within_epoch: dict[str, Any] | None = None  # set only around saving or loading a checkpoint
        self._next_checkpoint = math.inf

    def step(self, batch: Batch, fraction_done: float) -> Tensor:
        for group in self.optimizer.param_groups:
            group["lr"] = group["full_rate"] * learning_rate_factor(self.settings.schedule, fraction_done)
        with self.autocast:
            loss = self.wrapped(*batch)
        loss.backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.task.parameters(), self.settings.clip_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def epochs(
        self,
        rows: LabelledSet,
        targets: np.ndarray,
        name: str,
        first: int = 0,
        count: int | None = None,
        save: Callable[[], None] | None = None,
    ) -> Iterator[float]:
        """Train, and yield each epoch's mean loss with the task in eval mode.

        `count` is the number of epochs, by default that of the settings. Within a long epoch, the main
        process calls `save` now and then, and that should store `state_dict()`.
        """
        epochs, steps = count or self.settings.epochs or 0, self.loader.steps_per_epoch(len(rows))
        for epoch in range(first, epochs):
            first_step, loss_sum = self._begin_epoch(epoch)
            batches = self.loader.epoch(rows, targets, epoch, first_step)
            steps_before = epoch * steps
            with progress(
                f"{name} {epoch + 1} of {epochs}", steps * epochs, steps_before + first_step
            ) as advance:
                for step, batch in enumerate(batches, first_step):
                    loss_sum += self.step(batch, (steps_before + step) / (epochs * steps))
                    if step % _STEPS_BETWEEN_CHECKS == 0:
                        self._checked_mean(loss_sum, epoch)
                    if save and step + 1 < steps and self._checkpoint_is_due(step):
                        self._checkpoint(save, epoch, step + 1, loss_sum)
                    advance(1)
            self.task.eval()
            if self.loader.devices.count > 1 and not self.settings.frozen:
                for buffer in self.task.model.buffers():  # batch statistics drift apart between ranks
                    torch.distributed.broadcast(buffer, 0)
            yield self._checked_mean(loss_sum + self._nan_if_weights_diverged(), epoch) / steps

    def _begin_epoch(self, epoch: int) -> tuple[int, Tensor]:
        """Seed the epoch, and return the steps that are done already and the sum of their losses.

        Both are 0, unless a checkpoint from within this epoch was just loaded.
        """
        devices = self.loader.devices
        seeds = np.random.SeedSequence([self.settings.seed, epoch, devices.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self.task.train()
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        position, self._within_epoch = self._within_epoch, None
        if position is None:
            return 0, torch.zeros((), device=devices.device)
        if len(position["random_states"]) == devices.count:  # it may resume with another number of ranks
            set_random_state(devices.device, position["random_states"][devices.rank])
        return position["steps"], torch.tensor(position["loss_sum"], device=devices.device)

    def _checkpoint_is_due(self, step: int) -> bool:
        """Decide by the clock of rank 0.

        Sharing its answer synchronises the ranks, so several processes check only now and then.
        """
        devices = self.loader.devices
        if devices.count > 1 and step % _STEPS_BETWEEN_CHECKS:
            return False
        return devices.gather([time.monotonic() >= self._next_checkpoint])[0]

    def _checkpoint(self, save: Callable[[], None], epoch: int, steps: int, loss_sum: Tensor) -> None:
        devices = self.loader.devices
        self._within_epoch = {
            "steps": steps,
            "loss_sum": self._checked_mean(loss_sum + self._nan_if_weights_diverged(), epoch),
            "random_states": devices.gather([random_state(devices.device)]),  # for dropout and C-Tran's masks
        }
        start = time.monotonic()
        if devices.is_main:
            save()
        self._within_epoch = None
        end = time.monotonic()
        self._next_checkpoint = end + max(CHECKPOINT_SECONDS, (end - start) / _MAX_SHARE_SPENT_SAVING)

    def _nan_if_weights_diverged(self) -> Tensor | int:
        """Return NaN if any weight is not finite, and otherwise 0.

        The last step can ruin the weights after its own loss was seen.
        """
        return sum((parameter * 0).sum() for parameter in self.task.parameters() if parameter.requires_grad)

    def _checked_mean(self, loss_sum: Tensor, epoch: int) -> float:
        """Average the loss over the ranks, and stop the run if it is not finite."""
        mean = float(np.mean(self.loader.devices.gather([loss_sum.item()])))
        if not math.isfinite(mean):
            raise diverged(epoch)
        return mean

    def state_dict(self) -> dict[str, Any]:
        task = self.task.own_state(backbone=not self.settings.frozen)
        return {"task": task, "optimizer": self.optimizer.state_dict(), "within_epoch": self._within_epoch}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.task.load_state_dict(self.task.state_dict() | state["task"])
        self.optimizer.load_state_dict(state["optimizer"])
        self._within_epoch = state.get("within_epoch")

    @property
    def steps_into_epoch(self) -> int:
        """Where the checkpoint that was just loaded stands within its epoch."""
        return self._within_epoch["steps"] if self._within_epoch else 0


def diverged(epoch: int) -> InputError:
    kept = "The last good checkpoint is kept." if epoch else "No epoch had finished."
    return InputError(
        f"The loss became NaN or infinite in epoch {epoch + 1}, so training stopped. {kept} "
        "Start again with a lower learning_rate, or with clip_norm set."
    )
