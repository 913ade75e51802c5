"""Which pairs of images enter the contrastive loss."""

from typing import NamedTuple

import torch
from torch import Tensor


class PairedBatch(NamedTuple):
    """The images that are compared with each other, and the source of the random draws among their pairs."""

    units: Tensor  # B × C × D, or B × 1 × D where one pooled vector serves every label
    y: Tensor  # B × C, 0 or 1
    known: Tensor
    generator: torch.Generator


def balanced_weights(cosines: Tensor, positives: Tensor, known: Tensor, generator: torch.Generator) -> Tensor:
    """C × B × B: how often each pair counts. `positives` says how many of its two images have the label.

    Nearly all pairs repel, and would drown the n that attract. So 2n random pairs and the n most similar
    are kept of those with one positive, and as many of those with none.
    """
    shape = positives.shape
    cosines, positives = cosines.flatten(), positives.flatten()
    usable = (known.T[:, :, None] & known.T[:, None, :]).triu(1).flatten()
    attracting = usable & (positives == 2)
    weights, n = attracting.to(cosines.dtype), int(attracting.sum())
    for count in (1, 0):
        group = (usable & (positives == count)).nonzero().flatten()
        drawn = torch.randperm(len(group), generator=generator)[: 2 * n].to(group.device)
        weights[group[drawn]] += 1
        weights[group[cosines[group].topk(min(n, len(group))).indices]] += 1
    return weights.view(shape)
