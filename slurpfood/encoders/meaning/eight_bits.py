"""A frozen model's products in 8-bit integers, on onnxruntime, for a processor without bfloat16.

Each row of an input is rounded by itself, and integers add up exactly. So a row's result is the
same to the last bit, whatever shares its batch.
"""

import copy
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from onnx import TensorProto
from torch import Tensor, nn

from slurpfood.encoders.onnx.graph import Value
from slurpfood.encoders.onnx.weights import FEWEST_WEIGHTS, TINY, SixteenBits
from slurpfood.runtime.encoder import open_session

LARGEST_INPUT = 255.0
LARGEST_WEIGHT = 63  # x86 without VNNI adds two products in 16 bits, which more would overflow
ROWS_ROUNDED_AT_ONCE = 64  # larger copies in float32 would leave holes in the heap
FEWEST_ROWS_A_THREAD = 16


def in_eight_bits(model: Any) -> Any:
    """A copy of a transformers model that computes in float32, but for its large products."""
    replacements: dict[int, nn.Module] = {}
    for module in model.modules():  # a subclass may compute something else
        if type(module) is nn.Linear and module.weight.numel() >= FEWEST_WEIGHTS:
            replacements[id(module)] = EightBitLinear(module.weight, module.bias)
    words = model.get_input_embeddings()
    if type(words) is nn.Embedding and words.weight.numel() >= FEWEST_WEIGHTS:
        replacements[id(words)] = EightBitWords(words.weight)
    return copy.deepcopy(model, replacements).float().eval()


def word_scores(words: Any, states: Tensor) -> Tensor:
    """The product of `states` with every word's embedding."""
    if isinstance(words, EightBitWords):
        return words.scores(states)
    return F.linear(states, words.weight)


class EightBitWords(nn.Module):
    """Gives float32 rows of a table of embeddings, without a copy of it."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = weight.detach()

    def forward(self, ids: Tensor) -> Tensor:
        return self.weight[ids].float()

    @functools.cached_property
    def scores(self) -> "EightBitLinear":
        return EightBitLinear(self.weight)


class EightBitLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        graph = SixteenBits()
        outputs = _product(graph.samples.reshape(-1, weight.shape[1]), weight.detach())
        if bias is not None:
            outputs += bias.float()
        with TemporaryDirectory() as scratch:  # a session would keep bytes that it was given
            file = Path(scratch, "product.onnx")
            file.write_bytes(graph.serialised(outputs=outputs))
            self._session = open_session(file)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.numpy(force=True).reshape(-1, inputs.shape[-1])
        threads = min(torch.get_num_threads(), len(rows) // FEWEST_ROWS_A_THREAD)
        if threads > 1:
            outputs = np.concatenate([*_workers().map(self._run, np.array_split(rows, threads))])
        else:
            outputs = self._run(rows)
        return torch.from_numpy(outputs.reshape(*inputs.shape[:-1], -1))

    def _run(self, rows: np.ndarray) -> np.ndarray:
        return self._session.run(["outputs"], {"samples": rows.ravel()})[0]


def _product(rows: Value, weight: Tensor) -> Value:
    """`rows @ weight.T`. A row's integers span its own range, which after GELU is lopsided."""
    parts = zip(*map(_rounded, weight.split(ROWS_ROUNDED_AT_ONCE)), strict=True)
    integers, scales, sums = map(torch.cat, parts)
    lowest = rows.op("ReduceMin", [1]).op("Min", 0.0)
    step = (rows.op("ReduceMax", [1]).op("Max", 0.0) - lowest) / LARGEST_INPUT + TINY
    zero = (lowest / step).op("Neg").op("Round")
    by_row = step.reshape(-1), zero.op("Cast", to=TensorProto.UINT8).reshape(-1)
    levels = rows.op("QuantizeLinear", *by_row, axis=0)
    products = levels.op("MatMulIntegerToFloat", integers.T, 1.0, scales, domain="com.microsoft")
    return (products - zero * sums) * step


def _rounded(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Integers, with each row's scale and its sum."""
    scales = weight.abs().amax(1).float() / LARGEST_WEIGHT + TINY
    integers = weight.float().div(scales[:, None]).round_()
    return integers.to(torch.int8), scales, integers.sum(1) * scales


@functools.cache
def _workers() -> ThreadPoolExecutor:
    """Shared, as a model has hundreds of sessions, and each would start threads of its own."""
    return ThreadPoolExecutor()
