"""Transformer layers that work on packed frames. WavLM, wav2vec2, HuBERT and Whisper share them.

With a checkpoint's weights they give the same outputs and gradients as transformers' modules.
They are built without weights, and without transformers, so that a saved model opens quickly.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from slurpfood.encoders.packed.kernels import attention, dropout, linear
from slurpfood.encoders.pretrained import PLAIN_PATH
from slurpfood_prep.errors import InputError

GATE_OUTPUTS = 8
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu": nn.GELU,
    "gelu_new": partial(nn.GELU, "tanh"),
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "swish": nn.SiLU,
}


def activation_named(name: str) -> nn.Module:
    if name not in ACTIVATIONS:
        known = ", ".join(ACTIVATIONS)
        raise InputError(f"The model's activation is {name}, not one of {known}. {PLAIN_PATH}")
    return ACTIVATIONS[name]()


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """Drawing weights that a checkpoint then replaces would take a second."""

    def forward(self, frames: Tensor) -> Tensor:
        return linear(self, frames)


class Block(NamedTuple):
    """Rows of slots that attention takes together, and what it adds to their scores."""

    rows: int
    length: int
    mask: Tensor | None
    position_bias: Tensor | None


class RelativePositions(nn.Module):
    """WavLM's learnt bias for each head and distance. Far distances share buckets."""

    def __init__(self, buckets: int, heads: int, max_distance: int) -> None:
        super().__init__()
        self.table = nn.Embedding(buckets, heads)
        self.max_distance = max_distance

    def forward(self, length: int) -> Tensor:
        """The bias between all frames of a row, as `[1, heads, length, length]`."""
        offset = torch.arange(1 - length, length, device=self.table.weight.device)
        distance = offset.abs()
        per_side = self.table.num_embeddings // 2
        exact = per_side // 2
        far = torch.log(distance.clamp(min=exact) / exact) / math.log(self.max_distance / exact)
        far_bucket = (exact + far * (per_side - exact)).long().clamp(max=per_side - 1)
        bucket = torch.where(distance < exact, distance, far_bucket) + per_side * (offset > 0)
        return self.table(bucket).T.contiguous().unfold(1, length, 1).flip(1)[None]


class PositionGate(nn.Module):
    """How much of WavLM's position bias each frame takes, for each head."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width // heads, GATE_OUTPUTS)
        self.scale = nn.Parameter(torch.ones(1, heads, 1, 1))

    def forward(self, frames: Tensor) -> Tensor:
        per_head = frames.unflatten(1, (-1, self.projection.in_features))
        update, reset = self.projection(per_head).unflatten(2, (2, -1)).sum(3).sigmoid().unbind(2)
        return update * (reset * self.scale.flatten() - 1) + 2


class SelfAttention(nn.Module):
    """Queries, keys and values come from one product. With a `gate`, positions bias the scores."""

    def __init__(self, width: int, heads: int, rate: float, gate: bool = False) -> None:
        super().__init__()
        self.output = Linear(width, width)
        self.inputs = Linear(width, 3 * width)
        self.heads = heads
        self.rate = rate
        self.gate = PositionGate(width, heads) if gate else None

    def forward(self, frames: Tensor, blocks: Sequence[Block]) -> Tensor:
        sizes = [block.rows * block.length for block in blocks]
        inputs = self.inputs(frames)
        gates = self.gate(frames).to(inputs.dtype).split(sizes) if self.gate else ()
        outputs = []
        for index, (block, part) in enumerate(zip(blocks, inputs.split(sizes), strict=True)):
            shape = (block.rows, block.length)
            query, key, value = part.view(*shape, 3, self.heads, -1).transpose(1, 3).unbind(2)
            bias = block.mask
            if block.position_bias is not None:
                gated = gates[index].view(*shape, -1).mT.unsqueeze(3) * block.position_bias
                bias = gated if bias is None else gated + bias
            heard = attention(query, key, value, bias, self.rate * self.training)
            outputs.append(heard.transpose(1, 2).reshape(sizes[index], -1))
        return self.output(torch.cat(outputs))


class FeedForward(nn.Module):
    def __init__(self, width: int, inner_width: int, activation: str, rate: float) -> None:
        super().__init__()
        self.expand = Linear(width, inner_width)
        self.activation = activation_named(activation)
        self.contract = Linear(inner_width, width)
        self.rate = rate

    def forward(self, frames: Tensor) -> Tensor:
        hidden = self.activation(self.expand(frames))
        return self.contract(dropout(hidden, self.rate * self.training))


class Layer(nn.Module):
    """Attention, then a feed-forward network, each normalised before or after."""

    def __init__(
        self,
        attention: SelfAttention,
        feed_forward: FeedForward,
        norm_first: bool,
        rate: float,
        epsilon: float = 1e-5,
    ) -> None:
        super().__init__()
        self.attention, self.feed_forward = attention, feed_forward
        self.attention_norm = nn.LayerNorm(attention.output.out_features, epsilon)
        self.feed_forward_norm = nn.LayerNorm(attention.output.out_features, epsilon)
        self.norm_first = norm_first
        self.rate = rate

    def forward(self, frames: Tensor, blocks: Sequence[Block]) -> Tensor:
        rate = self.rate * self.training
        if self.norm_first:
            frames = frames + dropout(self.attention(self.attention_norm(frames), blocks), rate)
            return frames + dropout(self.feed_forward(self.feed_forward_norm(frames)), rate)
        frames = self.attention_norm(frames + dropout(self.attention(frames, blocks), rate))
        return self.feed_forward_norm(frames + dropout(self.feed_forward(frames), rate))
