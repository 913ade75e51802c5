"""Detects mistakes in a training loop that would spoil DCLR while its loss looked normal."""

import torch
from torch import Tensor, nn

from mlcc.console import warn
from mlcc.errors import InputError

_MIN_CALLS_BEFORE_CHECK = 32  # with accumulated gradients, an optimiser steps only every few calls
_MAX_BACKWARDS_IN_EVAL = 32  # in a row; more than that in an unfinished run is no longer a saliency map


class LoopWatch:
    """Watches how the loss is called, and gives each warning once. None of this is saved with the loss."""

    def __init__(self, total_steps: int) -> None:
        self.total_steps = total_steps
        self._warned: set[str] = set()
        self._had_gradients = False
        self._steps = self._backwards_in_eval = 0
        self._first_bias: Tensor | None = None

    def is_a_step(self, loss: nn.Module) -> bool:
        """Whether this call is a training step.

        It is not in eval mode, nor in a validation pass that forgot `eval()` and only turned gradients off. A
        loop that never has gradients does count.
        """
        if not loss.training:
            return False
        if getattr(loss, "_is_replica", False):
            raise InputError(
                "DCLR cannot train inside nn.DataParallel, which throws its state away after each call. "
                "Use DistributedDataParallel (torchrun), or one GPU."
            )
        self._had_gradients |= torch.is_grad_enabled()
        if self._had_gradients and not torch.is_grad_enabled():
            self._warn_once(
                "DCLR was called in training mode with gradients off. It takes that for validation, and "
                "remembers nothing of it. Call its eval() before validating, and its train() after."
            )
            return False
        return True

    def note_step(self, step: int, projection: nn.Sequential) -> None:
        """Record a training step, and raise if the optimiser evidently does not hold the projection."""
        if step >= self.total_steps:
            self._warn_once(
                f"DCLR has had more than its total_steps={self.total_steps} calls. It goes on, and fits its "
                "prototypes at the same pace. With accumulated gradients, count every batch."
            )
        self._steps += 1
        self._backwards_in_eval = 0
        bias = projection[-1].get_parameter("bias") if len(projection) else None
        if bias is None or bias.is_meta:
            return
        if self._first_bias is None:
            self._first_bias = bias.detach().clone()
        elif self._steps == max(self.total_steps // 4, _MIN_CALLS_BEFORE_CHECK):
            # This is checked only once, since reading the bias makes a GPU wait.
            # An optimiser that held the bias would have moved it, or at least have cleared its gradient.
            has_gradient = bias.grad is not None and bias.grad.any()
            if has_gradient and bias.equal(self._first_bias.to(bias)):
                raise InputError(
                    f"DCLR's projection has not changed in {self._steps} steps, so it compares features "
                    "through a random one. Hand the loss's parameters() to the optimiser, or create it with "
                    "projection=False."
                )

    def expect_no_training(self, value: Tensor, step: int) -> None:
        """Raise if losses from eval mode keep getting backward passes, as in training without `train()`.

        Their gradient has other uses, such as saliency maps, so a few are allowed.
        """

        def on_backward(_: Tensor) -> None:
            self._backwards_in_eval += 1
            if step < self.total_steps and self._backwards_in_eval > _MAX_BACKWARDS_IN_EVAL:
                raise InputError(
                    f"DCLR got {self._backwards_in_eval} backward passes in a row in eval mode, where its "
                    "warm-up and its memories stand still. To train, call train() on it, or on the model "
                    'that holds it. For other gradients, use create_loss("nll").'
                )

        if value.requires_grad:
            value.register_hook(on_backward)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            warn(text)
