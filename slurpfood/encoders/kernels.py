"""Plain operations, routed to the fastest kernel that torch has for each device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available()


def use_true_float32() -> None:
    """Undo SpeechBrain's choice of TF32, whose ten bits would make a GPU disagree with a CPU."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


@contextmanager
def exact_inference(device: torch.device) -> Iterator[None]:
    """Compute in true float32 and without gradients."""
    use_true_float32()
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield


def linear(layer: nn.Linear, frames: Tensor) -> Tensor:
    """`layer(frames)`. In float32 on an AMD processor, oneDNN is twice as fast as the default."""
    if frames.is_cpu and HAS_ONEDNN and not torch.is_autocast_enabled("cpu"):
        return layer(frames.to_mkldnn()).to_dense()
    return layer(frames)


def dropout(values: Tensor, rate: float) -> Tensor:
    """`F.dropout`. A CPU is slow to draw numbers, so there each draw decides four values."""
    if rate == 0:
        return values
    if not values.is_cpu:
        return F.dropout(values, rate)
    draws = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.int16)[: values.numel()] >= round(rate * 2**16) - 2**15
    return values * kept.view(torch.uint8).view(values.shape).to(values.dtype) / (1 - rate)


def attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, rate: float
) -> Tensor:
    """Attention with an added `bias` and dropout at `rate`."""
    if rate == 0 and not query.requires_grad:
        return F.scaled_dot_product_attention(query, key, value, bias)
    # In training, a CPU runs these lines faster than the fused kernel, and a GPU compiles them.
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    if bias is not None:
        scores = scores + bias
    return dropout(scores.softmax(-1, dtype=scores.dtype), rate) @ value


def convolve(layer: nn.Conv1d, frames: Tensor) -> Tensor:
    """Apply `layer` along `[frames, channels]`, which as they lie are a channels-last image."""
    image = frames.unsqueeze(0).unsqueeze(0).permute(0, 3, 1, 2)
    weight = layer.weight.unsqueeze(2).contiguous(memory_format=torch.channels_last)
    stride, padding = (1, layer.stride[0]), (0, int(layer.padding[0]))
    return F.conv2d(image, weight, layer.bias, stride, padding, groups=layer.groups)[0, :, 0].T
