"""The equations as they are written, for the fast forms to be tested and timed against."""

import torch


def full_product_targets(units, y, stored, filled, tau=10.0, alpha=0.05):
    """units: B × C × D. stored: C × T × D, of which `filled` (C × T) counts. y: B × C with NaN."""
    cosines = torch.einsum("bkd,jtd->bkjt", units, stored)
    similarity = (cosines * filled).sum(-1) / filled.sum(-1)
    candidates = ~y.isnan()[:, None, :] & filled.any(-1) & ~torch.eye(y.shape[1], dtype=torch.bool)
    weights = torch.where(candidates, (tau * similarity).exp(), 0)
    correlation = (weights / weights.sum(-1, keepdim=True)).nan_to_num(0)
    received = torch.einsum("bk,bkj->bj", y.nan_to_num(0), correlation)
    return torch.where(y == 1, 1 - alpha, (alpha * received).clamp(max=0.5))


class UnfoldedAttention(torch.nn.Module):
    """a_cs = wᵀ(W₃ tanh(W₁x_s ⊙ W₂e_c) + b₃) + b. It shares W₁ and W₂ with `folded`, and sets its vector."""

    def __init__(self, folded):
        super().__init__()
        self.first, self.second, width = folded.cell_map, folded.label_map, len(folded.score)
        self.third, self.last = torch.nn.Linear(width, width), torch.nn.Linear(width, 1)
        folded.score.data = (self.last.weight @ self.third.weight).detach()[0]

    def forward(self, cells, vectors):
        joint = (self.first(cells)[:, None] * self.second(vectors)[:, None]).tanh()
        attention = self.last(self.third(joint))[..., 0].softmax(-1)
        return attention @ cells, attention
