"""Batch norm that leaves the batch out of it."""

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


class FixedBatchNorm(nn.Module):
    """A batch norm that keeps the statistics that it came with. Its gain and bias still learn.

    Torch's own would tie a clip to its batch mates in training, and SpeechBrain would swap it under
    DDP for one that needs a GPU.
    """

    running_mean: Tensor | None
    running_var: Tensor | None

    def __init__(self, norm: _BatchNorm) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps
        self.register_buffer("running_mean", norm.running_mean)
        self.register_buffer("running_var", norm.running_var)

    def forward(self, values: Tensor) -> Tensor:
        mean, variance = self.running_mean, self.running_var
        return F.batch_norm(
            values, mean, variance, self.weight, self.bias, mean is None, 0, self.eps
        )


def fix_batch_norms(module: nn.Module) -> None:
    """Replace every batch norm inside `module`."""
    for name, part in list(module.named_modules(remove_duplicate=False)):
        if isinstance(part, _BatchNorm):
            module.set_submodule(name, FixedBatchNorm(part))
