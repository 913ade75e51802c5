"""Semantic attention (the paper's SARL): each label looks at the cells through its own vector."""

from typing import Any

import torch
from torch import Tensor, nn

from mlcc.nn.pooling import mask_padding


class SemanticAttention(nn.Module):
    """Attention of each label over the cells, by low-rank bilinear pooling with the label's vector.

    The original's two last linear layers fold into `score`, and their biases cancel in the softmax.
    """

    def __init__(self, dim: int, vector_dim: int, width: int) -> None:
        super().__init__()
        self.cell_map = nn.Linear(dim, width, bias=False)
        self.label_map = nn.Linear(vector_dim, width, bias=False)
        self.score = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))

    def forward(self, cells: Tensor, vectors: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Per-label features (B × C × D), and the attention that made them (B × C × S)."""
        x, e = self.cell_map(cells), self.label_map(vectors)
        if torch.compiler.is_compiling():  # a loop over images would fix the batch size
            scores = (x[:, None] * e[:, None]).tanh() @ self.score
        else:
            # tanh u = 2 σ(2u) − 1, the softmax drops the constant, and a CPU's sigmoid is the faster.
            scores = _Scores.apply(x, 2 * e, 2 * self.score.to(x.dtype), torch.is_grad_enabled())
        attention = mask_padding(scores, mask).softmax(-1)
        return attention @ cells, attention


class _Scores(torch.autograd.Function):
    """vᵀ σ(x_s ⊙ e_c), an image at a time.

    Autograd would hold several B × C × S × H tensors at once. This keeps one, in pieces that fit a cache.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, e: Tensor, v: Tensor, training: bool) -> Tensor:
        scores, kept = [], []
        for cells in x:
            joint = (cells * e[:, None]).sigmoid_()
            scores.append(joint @ v)
            if training:
                kept.append(joint)
        ctx.save_for_backward(x, e, v, *kept)
        return torch.stack(scores)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, e, v, *kept = ctx.saved_tensors
        dx, de, dv = torch.empty_like(x), torch.zeros_like(e).float(), torch.zeros_like(v).float()
        for image, (grad, joint) in enumerate(zip(grads[0], kept, strict=True)):
            dv = dv + grad.flatten() @ joint.flatten(0, 1)
            inner = torch.ops.aten.sigmoid_backward(grad[..., None].expand_as(joint), joint)
            dx[image] = (inner * e[:, None]).sum(0)
            de = de + inner.mul_(x[image]).sum(1)
        return dx * v, de * v, dv, None
