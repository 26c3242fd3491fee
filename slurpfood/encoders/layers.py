"""Transformer layers that work on packed frames. WavLM, wav2vec2, HuBERT and Whisper share them.

They take over the weights of transformers' modules and give the same outputs and gradients.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from slurpfood.encoders.kernels import attention, dropout, linear


class Block(NamedTuple):
    """Rows of slots that attention takes together, and what it adds to their scores."""

    rows: int
    length: int
    mask: Tensor | None
    position_bias: Tensor | None


class RelativePositions(nn.Module):
    """WavLM's learnt bias for each head and distance. Far distances share buckets."""

    def __init__(self, table: nn.Embedding, max_distance: int) -> None:
        super().__init__()
        self.table = table
        self.max_distance = max_distance

    def forward(self, length: int) -> Tensor:
        """The bias between all frames of a row, as `[heads, length, length]`."""
        offset = torch.arange(1 - length, length, device=self.table.weight.device)
        distance = offset.abs()
        per_side = self.table.num_embeddings // 2
        exact = per_side // 2
        far = torch.log(distance.clamp(min=exact) / exact) / math.log(self.max_distance / exact)
        far_bucket = (exact + far * (per_side - exact)).long().clamp(max=per_side - 1)
        bucket = torch.where(distance < exact, distance, far_bucket) + per_side * (offset > 0)
        return self.table(bucket).T.contiguous().unfold(1, length, 1).flip(1)


class PositionGate(nn.Module):
    """How much of WavLM's position bias each frame takes, for each head."""

    def __init__(self, projection: nn.Linear, scale: nn.Parameter) -> None:
        super().__init__()
        self.projection = projection
        self.scale = scale

    def forward(self, frames: Tensor) -> Tensor:
        per_head = frames.unflatten(1, (-1, self.projection.in_features))
        update, reset = self.projection(per_head).unflatten(2, (2, -1)).sum(3).sigmoid().unbind(2)
        return update * (reset * self.scale.flatten() - 1) + 2


class SelfAttention(nn.Module):
    """Takes over one of transformers' attention modules, with its three inputs as one product."""

    def __init__(self, source: Any, rate: float, gate: PositionGate | None = None) -> None:
        super().__init__()
        self.output = source.out_proj
        self.inputs = _stacked([source.q_proj, source.k_proj, source.v_proj])
        self.heads = source.num_heads
        self.rate = rate
        self.gate = gate

    def forward(self, frames: Tensor, blocks: Sequence[Block]) -> Tensor:
        sizes = [block.rows * block.length for block in blocks]
        inputs = linear(self.inputs, frames)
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
        return linear(self.output, torch.cat(outputs))


class FeedForward(nn.Module):
    def __init__(
        self, expand: nn.Linear, activation: nn.Module, contract: nn.Linear, rate: float
    ) -> None:
        super().__init__()
        self.expand, self.activation, self.contract = expand, activation, contract
        self.rate = rate

    def forward(self, frames: Tensor) -> Tensor:
        hidden = self.activation(linear(self.expand, frames))
        return linear(self.contract, dropout(hidden, self.rate * self.training))


class Layer(nn.Module):
    """Attention, then a feed-forward network, each normalised before or after."""

    def __init__(
        self,
        attention: SelfAttention,
        feed_forward: FeedForward,
        norms: tuple[nn.LayerNorm, nn.LayerNorm],
        norm_first: bool,
        rate: float,
    ) -> None:
        super().__init__()
        self.attention, self.feed_forward = attention, feed_forward
        self.attention_norm, self.feed_forward_norm = norms
        self.norm_first = norm_first
        self.rate = rate

    def forward(self, frames: Tensor, blocks: Sequence[Block]) -> Tensor:
        rate = self.rate * self.training
        if self.norm_first:
            frames = frames + dropout(self.attention(self.attention_norm(frames), blocks), rate)
            return frames + dropout(self.feed_forward(self.feed_forward_norm(frames)), rate)
        frames = self.attention_norm(frames + dropout(self.attention(frames, blocks), rate))
        return self.feed_forward_norm(frames + dropout(self.feed_forward(frames), rate))


def _stacked(parts: Sequence[nn.Linear]) -> nn.Linear:
    whole = nn.Linear(parts[0].in_features, 3 * parts[0].out_features, device="meta")
    whole.weight = nn.Parameter(torch.cat([part.weight for part in parts]))
    # Whisper's keys have no bias. One added to every key cancels in the softmax.
    zeros = torch.zeros(parts[0].out_features)
    whole.bias = nn.Parameter(torch.cat([zeros if p.bias is None else p.bias for p in parts]))
    return whole
