"""DCLR over several processes, which must all remember and compare the whole batch."""

import torch
from torch import Tensor, distributed


def from_all_ranks(tensor: Tensor) -> Tensor:
    """Concatenate every rank's share of the batch. In a single process, return the tensor itself."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return tensor
    sent, ranks = tensor.detach().contiguous(), distributed.get_world_size()
    parts = [torch.empty_like(sent) for _ in range(ranks)]
    distributed.all_gather(parts, sent)
    if tensor.requires_grad:
        # Each rank gets the gradient of its own share only. DistributedDataParallel averages those where a
        # sum is needed, so this scales the gradient by the number of ranks and leaves the value as it is.
        parts[distributed.get_rank()] = sent + ranks * (tensor - sent)
    return torch.cat(parts)
