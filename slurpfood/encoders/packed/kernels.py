"""Plain operations, routed to the fastest kernel that torch has for each device."""

import math
from functools import lru_cache
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Torch's default library leaves AMD's AVX-512 unused. On other processors it is the faster one.
PREFERS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
)
TAPS_AT_ONCE = 16
SHORTEST_MASK = 2**21

_frozen_runs: WeakKeyDictionary[nn.Conv1d, tuple[object, Tensor]] = WeakKeyDictionary()


def linear(layer: nn.Linear, frames: Tensor) -> Tensor:
    """`layer(frames)`, through the library that suits the processor."""
    if frames.is_cpu and PREFERS_ONEDNN and not torch.is_autocast_enabled("cpu"):
        return F.linear(frames.to_mkldnn(), layer.weight, layer.bias).to_dense()
    return F.linear(frames, layer.weight, layer.bias)


def dropout(values: Tensor, rate: float) -> Tensor:
    """`F.dropout`. A CPU is slow to draw numbers, so there a mask is cut from a long ready one."""
    if rate == 0:
        return values
    if not values.is_cpu:
        return F.dropout(values, rate)
    count = values.numel()
    masks = _long_mask(rate, values.dtype, max(SHORTEST_MASK, 2 << count.bit_length()))
    start = int(torch.randint(len(masks) - count, ()))
    return values * masks[start : start + count].view(values.shape)


@lru_cache(maxsize=16)
def _long_mask(rate: float, dtype: torch.dtype, length: int) -> Tensor:
    # The share kept follows the gain as `dtype` rounds it, so that the mean stays 1.
    gain = torch.tensor(1 / (1 - rate), dtype=dtype)
    draws = torch.rand(length, generator=torch.Generator().manual_seed(0))
    return torch.where(draws * float(gain) < 1, gain, 0)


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
    """Apply a wide, grouped, centred `layer` along `[frames, channels]`, as one matrix product.

    Its groups are too narrow to keep a convolution kernel busy. So each frame is joined to its
    next few, which one product takes through every run of taps, and the runs are added up shifted.
    """
    (taps,), groups, count = layer.kernel_size, layer.groups, len(frames)
    run = math.gcd(taps, TAPS_AT_ONCE)
    padded = F.pad(frames, (0, 0, taps // 2, taps // 2)).unflatten(1, (groups, -1)).transpose(0, 1)
    joined = torch.cat([padded[:, tap : tap + count + taps - run] for tap in range(run)], 2)
    runs = (joined @ _in_runs(layer, run).mT).chunk(taps // run, 2)
    shifted = [part[:, index * run : index * run + count] for index, part in enumerate(runs)]
    total = torch.stack(shifted).sum(0).transpose(0, 1).flatten(1)
    return total if layer.bias is None else total + layer.bias


def _in_runs(layer: nn.Conv1d, run: int) -> Tensor:
    """Its weight as `[group, run of taps and output, tap within the run and input]`.

    A frozen layer's is kept, as laying it out costs a short clip a tenth of its whole pass.
    """

    def laid_out() -> Tensor:
        weight = layer.weight.unflatten(0, (layer.groups, -1)).unflatten(3, (-1, run))
        return weight.permute(0, 3, 1, 4, 2).flatten(3).flatten(1, 2)

    parts = list(layer.parameters())
    changes_unseen = any(part.requires_grad or part.is_inference() for part in parts)
    if changes_unseen or torch.is_inference_mode_enabled():
        return laid_out()
    state = [(part.data_ptr(), part._version) for part in parts]
    if layer not in _frozen_runs or _frozen_runs[layer][0] != state:
        _frozen_runs[layer] = state, laid_out()
    return _frozen_runs[layer][1]
