"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Dropout that draws one random byte for each element.

    On a CPU, torch's own takes longer than the rest of a small head's step.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.device.type == "cpu") or torch.compiler.is_compiling():
            return super().forward(x)
        dropped = min(round(256 * self.p), 255)
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: x.numel()].view(x.shape).ge_(dropped)
        return kept.to(x.dtype).mul_(256 / (256 - dropped)).mul_(x)
