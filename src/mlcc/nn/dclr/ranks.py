"""DCLR over several processes, which must all remember and compare the whole batch."""

import torch
from torch import Tensor, distributed


def from_all_ranks(tensor: Tensor) -> Tensor:
    """Every rank's share of the batch, joined. In a single process, the tensor itself."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return tensor
    sent, ranks = tensor.detach().contiguous(), distributed.get_world_size()
    parts = [torch.empty_like(sent) for _ in range(ranks)]
    distributed.all_gather(parts, sent)
    if tensor.requires_grad:
        # A rank has the gradient of its own share only. These must add up, and the wrapper averages them.
        parts[distributed.get_rank()] = sent + ranks * (tensor - sent)
    return torch.cat(parts)
