"""Batch norm with fixed statistics, so that no clip's output depends on its batch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

LEAST_VARIANCE = 0.01  # of the mean over channels, so that a silent one is not blown up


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


@contextmanager
def taking_statistics(module: nn.Module) -> Iterator[bool]:
    """Fixed norms that have no statistics yet take their next input's. Yields if there are any."""

    def take(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        channels = inputs[0].transpose(0, 1).flatten(1)
        variance = channels.var(1, correction=0)
        norm.running_mean = channels.mean(1)
        norm.running_var = variance.clamp(min=LEAST_VARIANCE * variance.mean())

    norms = [part for part in module.modules() if isinstance(part, FixedBatchNorm)]
    fresh = [n for n in norms if n.running_mean is not None and not n.running_mean.any()]
    with ExitStack() as hooks:
        for norm in fresh:
            hooks.enter_context(norm.register_forward_pre_hook(take))
        yield bool(fresh)
