"""Soft targets from label correlations (Eq. 10 to 15)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mlcc.nn.dclr.memory import Memory, Positives


def correlations(units: Tensor, labels: Tensor, allowed: Tensor, memory: Memory, tau: float) -> Tensor:
    """P × C: how each feature spreads over the other labels. A row with no candidate is all zero."""
    own = labels[:, None] == torch.arange(len(memory.sizes), device=labels.device)
    candidates = allowed & (memory.sizes > 0) & ~own
    return (tau * memory.mean_cosines(units)).masked_fill(~candidates, -torch.inf).softmax(1).nan_to_num(0)


def level_targets(
    units: Tensor, at: Positives, y: Tensor, known: Tensor, memory: Memory, tau: float, alpha: float
) -> Tensor:
    """B × C targets of one level, from the unit features of the batch's positives."""
    shares = correlations(units, at.labels, known[at.images] & at.real[:, None], memory, tau)
    received = torch.zeros_like(y).index_add_(0, at.images, shares.to(y.dtype))
    return torch.where(y == 1, 1 - alpha, (alpha * received).clamp(max=0.5))


def unit(features: Tensor) -> Tensor:
    return F.normalize(features, dim=-1, eps=1e-6)
