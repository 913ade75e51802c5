"""Averaging a square map of cells down to a smaller one."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def pool_to_grid(cells: Tensor, grid: int) -> Tensor:
    """B × side² × D in, B × grid² × D out, as adaptive average pooling gives it."""
    side = math.isqrt(cells.shape[1])
    cell_map = cells.unflatten(1, (side, side)).permute(0, 3, 1, 2)
    if side % grid == 0:
        return F.avg_pool2d(cell_map, side // grid).flatten(2).mT
    # Apple GPUs pool adaptively only where the sizes divide, so the windows are spelt out as a matrix.
    window, place = torch.arange(grid, device=cells.device)[:, None], torch.arange(side, device=cells.device)
    inside = ((place + 1) * grid > window * side) & (place * grid < (window + 1) * side)
    shares = (inside / inside.sum(1, keepdim=True)).to(cells.dtype)
    return (shares @ cell_map @ shares.T).flatten(2).mT


def mean_of_cells(cells: Tensor, mask: Tensor | None) -> Tensor:
    """Average the cells that `mask`, B × S, marks as real."""
    if mask is None:
        return cells.mean(1)
    return (cells * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def mask_padding(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Set the padding's scores, in B × … × S, to −∞, so that they win no softmax and no maximum."""
    if mask is None:
        return scores
    return scores.masked_fill(~mask[:, *[None] * (scores.ndim - 2)], float("-inf"))
