"""Losses: from a batch's log-probabilities `[rows, labels]` and its targets to one number."""

import torch
import torch.nn.functional as F
from torch import Tensor, distributed


def nll_loss(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    """The mean negative log-likelihood."""
    return F.nll_loss(log_probabilities, targets)


def top_k_loss(log_probabilities: Tensor, targets: Tensor, k: int = 2) -> Tensor:
    """TOPK: the mean of the `k` largest losses in the whole batch, across all processes.

    Each process returns its own part, scaled so that DDP's average of the parts is that mean.

    Examples
    --------
    >>> top_k_loss(-torch.tensor([[1.0], [5.0], [3.0]]), torch.tensor([0, 0, 0]), k=2)
    tensor(4.)
    """
    losses = F.nll_loss(log_probabilities, targets, reduction="none")
    largest = losses.topk(min(k, len(losses))).values
    if not distributed.is_initialized():
        return largest.mean()
    own = F.pad(largest, (0, k - len(largest)), value=-torch.inf)  # batches may differ in size
    parts = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, own.detach())
    parts[distributed.get_rank()] = own
    largest = torch.cat(parts).topk(k).values
    is_row = ~largest.isneginf()
    mean = largest.where(is_row, 0).sum() / is_row.sum()
    # The value is the whole batch's. The gradient reaches only this process's losses.
    return mean + (len(parts) - 1) * (mean - mean.detach())


def weighted(log_probabilities: Tensor, weights: Tensor) -> Tensor:
    """The same values, with each row's gradient scaled by its weight, under whatever loss."""
    fixed = log_probabilities.detach()
    return fixed + weights[:, None] * (log_probabilities - fixed)
