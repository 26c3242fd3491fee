"""Three ways to keep a graph's weights and to multiply by them. None needs audio to calibrate."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slurpfood.encoders.onnx.graph import Graph, Value

FEWEST_WEIGHTS = 20_000  # a smaller matrix stays as it is
BLOCK = 32
TINY = 1e-20


class SixteenBits(Graph):
    """Weights become floats again as the graph is loaded, so its frames are all but torch's."""

    def table(self, weight: Tensor) -> Value:
        scale = _peaks(weight)
        return self.constant((weight / scale).half()).float() * scale

    def product(self, frames: Value, weight: Tensor) -> Value:
        if weight.numel() < FEWEST_WEIGHTS:
            return frames @ weight.T
        return self._large_product(frames, weight)

    def _large_product(self, frames: Value, weight: Tensor) -> Value:
        return frames @ self.table(weight.T)


class EightBits(SixteenBits):
    """Each block of a row's weights, and of a frame's features, has its own scale.

    wav2vec2 needs that: a few of its features are so large that one scale would erase the rest.
    """

    def convolution_product(self, frames: Value, weight: Tensor) -> Value:
        """In 16 bits. These weights are few, and every layer would inherit their errors."""
        return frames @ self.table(weight.T)

    def _large_product(self, frames: Value, weight: Tensor) -> Value:
        outputs, inputs = weight.shape
        integers, scales = _rounded(F.pad(weight, (0, -inputs % BLOCK)).reshape(-1, BLOCK), 127)
        blocks = (integers.int() + 128).to(torch.uint8).reshape(outputs, -1, BLOCK)
        sizes = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK}
        in_integers = {"domain": "com.microsoft", "accuracy_level": 4}
        return frames.op("MatMulNBits", blocks, scales.flatten(), **sizes, **in_integers)


class QuickEightBits(SixteenBits):
    """One scale for a row of weights, and one for a frame. Twice as fast, and enough for Whisper.

    Weights stop at 63. An x86 processor without VNNI adds two products in 16 bits, and with
    larger ones the sum would overflow.
    """

    def table(self, weight: Tensor) -> Value:
        integers, scales = _rounded(weight, 127)
        return self.constant(integers).float() * scales

    def _large_product(self, frames: Value, weight: Tensor) -> Value:
        integers, scales = _rounded(weight, 63)
        peaks = frames.op("Abs").op("ReduceMax", [1]) + TINY
        operands = integers.T, scales.flatten(), np.int8(0)
        return (frames / peaks).op(
            "DynamicQuantizeMatMul", *operands, domain="com.microsoft"
        ) * peaks


def _rounded(weight: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Integers up to `largest`, and a scale for each row."""
    scales = _peaks(weight) / largest
    return (weight / scales).round().to(torch.int8), scales


def _peaks(weight: Tensor) -> Tensor:
    return weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True) + TINY
