"""Activation checkpointing: a block's activations are computed again for the backward pass, and not kept."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def checkpoint_activations(model: nn.Module) -> None:
    """Change the model in place. Its outputs, gradients, batch statistics and weights' names stay the same.

    The switches of timm and transformers would update each batch norm's statistics twice a step.
    """
    for block in _blocks(model):
        block.forward = partial(_checkpointed_forward, block)


def _blocks(module: nn.Module) -> list[nn.Module]:
    """Find the blocks to checkpoint, such as residual blocks or a transformer's layers.

    They are members of a `Sequential` or `ModuleList` that have layers of their own, and are not a whole
    stage of such blocks.
    """
    is_stack = isinstance(module, nn.Sequential | nn.ModuleList)
    found = []
    for child in module.children():
        inner = _blocks(child)
        is_composite = any(map(_count_parameters, child.children())) and not isinstance(child, nn.ModuleList)
        is_stage = 2 * sum(map(_count_parameters, inner)) > _count_parameters(child)
        found += [child] if is_stack and is_composite and not is_stage else inner
    return found


def _count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _checkpointed_forward(block: nn.Module, *args: Any, **kwargs: Any) -> Any:
    forward = partial(type(block).forward, block, **kwargs)
    if not (block.training and torch.is_grad_enabled()):
        return forward(*args)
    if torch.compiler.is_compiling():  # the compiler updates the buffers once by itself
        return checkpoint(forward, *args, use_reentrant=False)
    return checkpoint(
        forward, *args, use_reentrant=False, context_fn=lambda: (nullcontext(), _on_copies_of_buffers(block))
    )


@contextmanager
def _on_copies_of_buffers(block: nn.Module) -> Iterator[None]:
    """Swap in copies of the buffers, so that the recomputation leaves batch norm's statistics alone."""
    buffers = [
        (module, *named) for module in block.modules() for named in module.named_buffers(recurse=False)
    ]
    for module, name, buffer in buffers:
        setattr(module, name, buffer.clone())
    try:
        yield
    finally:
        for module, name, buffer in buffers:
            setattr(module, name, buffer)
