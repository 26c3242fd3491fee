"""Replayed training steps that must prove themselves first, and can never stop a run."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from slurpfood.encoders.packed.cuda_graphs import computing_in, random_state_kept
from slurpfood.encoders.packed.packing import Packing

# A replayed tensor may be off by this share of its norm,
TOLERANCES = {torch.float32: 2e-3, torch.float16: 2e-2, torch.bfloat16: 5e-2}
# and by this many times what rounding does to the plain path, as it does much to some gradients.
ROUNDING_MARGIN = 4

Step = Callable[[Tensor, Packing], Tensor]
MakeReplayer = Callable[[nn.Module, torch.dtype], Step]


class Disagreement(Exception):
    """The replayed step is not the plain one."""


class CheckedReplay:
    """Runs `stack` through a replayer until that fails, and plainly from that very step on.

    It tells other processes nothing, so none can be left waiting for it. Both ways give DDP the
    same gradients, and the Brain passes `failure` on after the step.
    """

    def __init__(self, stack: nn.Module, dtype: torch.dtype, make_replayer: MakeReplayer) -> None:
        self.stack, self.dtype, self.make_replayer = stack, dtype, make_replayer
        self.replayer: Step | None = None
        self.failure: str | None = None

    def __call__(self, frames: Tensor, packing: Packing) -> Tensor:
        if not self.failure:
            try:
                return self._replay(frames, packing)
            except Exception as error:  # the compiler's errors and CUDA's share no other base
                cause = str(error).strip().partition("\n")[0]
                self.replayer, self.failure = None, f"{type(error).__name__}: {cause}"
        return self.stack(frames, packing)

    def _replay(self, frames: Tensor, packing: Packing) -> Tensor:
        if self.replayer is None:
            with random_state_kept(frames.device):
                self._check(frames, packing)
                self.replayer = self.make_replayer(self.stack, self.dtype)
        return self.replayer(frames, packing)

    def _check(self, frames: Tensor, packing: Packing) -> None:
        """Take this step both ways, on a copy whose gradients no optimiser or DDP will see."""
        # Compiled dropout draws other numbers than plain, so the copy has none, and drops no layer.
        stack = copy.deepcopy(self.stack).eval()

        def outcome(step: Step, dtype: torch.dtype) -> dict[str, Tensor]:
            stack.zero_grad()
            with computing_in(dtype, frames.device):
                output = step(frames, packing).float() * packing.real[:, None]
            with torch.autocast(frames.device.type, enabled=False):
                output.backward(_probe(output))
            gradients = {
                f"the gradient of {name}": torch.zeros(()) if w.grad is None else w.grad
                for name, w in stack.named_parameters()
            }
            return {"the output": output.detach(), **gradients}

        exact, plain = outcome(stack, torch.float32), outcome(stack, self.dtype)
        replayed = outcome(self.make_replayer(stack, self.dtype), self.dtype)
        for name, right in exact.items():
            error, rounding = (replayed[name] - right).norm(), (plain[name] - right).norm()
            if not error <= TOLERANCES[self.dtype] * right.norm() + ROUNDING_MARGIN * rounding:
                raise Disagreement(f"in a trial step, {name} was off by {error / right.norm():.1%}")


def _probe(output: Tensor) -> Tensor:
    """A gradient for `output`, the same every time, and small enough for float16 to add up."""
    noise = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return noise.to(output.device) / len(output) ** 0.5
