"""Ways to turn a batch's losses into one."""

import torch
from torch import Tensor, distributed


def top_k_mean(losses: Tensor, k: int) -> Tensor:
    """The mean of the `k` largest losses in the whole batch, across all processes.

    Each process returns its own part, scaled so that DDP's average of the parts is that mean.

    Examples
    --------
    >>> top_k_mean(torch.tensor([1.0, 5.0, 3.0]), k=2)
    tensor(4.)
    """
    if not distributed.is_initialized():
        return losses.topk(min(k, len(losses))).values.mean()
    parts = [torch.empty_like(losses) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, losses.detach())
    parts[distributed.get_rank()] = losses
    everyones = torch.cat(parts)
    mean = everyones.topk(min(k, len(everyones))).values.mean()
    # The value is the whole batch's. The gradient reaches only this process's losses.
    return mean + (len(parts) - 1) * (mean - mean.detach())
