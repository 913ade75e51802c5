"""Eq. 11 to 13 where an image has one pooled vector for all labels, in B × C numbers and not B × C × C."""

import torch
from torch import Tensor


def received_from_pooled(similarities: Tensor, y: Tensor, candidates: Tensor) -> Tensor:
    """B × C: the sum, over an image's true labels, of each one's correlation with this label."""
    scores = similarities.masked_fill(~candidates, -torch.inf)
    top = scores.argmax(1, keepdim=True)
    shares = scores.softmax(1).nan_to_num(0)
    # A softmax without label k equals the full one divided by 1 − k's share. The top label's share may
    # round to 1, so its softmax is computed directly.
    without_top = scores.scatter(1, top, -torch.inf).softmax(1).nan_to_num(0)
    given = (y / (1 - shares)).scatter(1, top, 0)
    return (given.sum(1, keepdim=True) - given) * shares + y.gather(1, top) * without_top
