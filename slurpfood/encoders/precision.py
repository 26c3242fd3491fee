"""Which floats a device computes in."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def use_true_float32() -> None:
    """For a recipe's whole process: undo SpeechBrain's TF32, or a GPU would disagree with a CPU."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


@contextmanager
def exact_inference(device: torch.device) -> Iterator[None]:
    """Compute in true float32 and without gradients, and leave torch's flags as they were."""
    backends: Any = torch.backends
    with ExitStack() as restore, torch.no_grad(), torch.autocast(device.type, enabled=False):
        for kernels in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn):
            if device.type == "cuda" and kernels.fp32_precision == "tf32":
                kernels.fp32_precision = "ieee"
                restore.callback(setattr, kernels, "fp32_precision", "tf32")
        yield
