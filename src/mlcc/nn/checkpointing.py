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
    """The members of its stacks, such as residual blocks or a transformer's layers, but not whole stages."""
    is_stack, found = isinstance(module, nn.Sequential | nn.ModuleList), []
    for child in module.children():
        inner = _blocks(child)
        is_composite = any(map(_size, child.children())) and not isinstance(child, nn.ModuleList)
        is_stage = 2 * sum(map(_size, inner)) > _size(child)
        found += [child] if is_stack and is_composite and not is_stage else inner
    return found


def _size(module: nn.Module) -> int:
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
    """For the second pass, which must leave the running statistics of batch norm alone."""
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
