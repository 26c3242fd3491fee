"""Convolutions and a transformer, with a movable line between the frozen and the trained."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.packed.checked_replay import CheckedReplay
from slurpfood.encoders.packed.cuda_graphs import Replayer
from slurpfood.encoders.packed.layers import Block, RelativePositions
from slurpfood.encoders.packed.packing import Packing
from slurpfood_prep.errors import InputError

LayerChoice = int | Literal["last"]
Freezing = int | Literal["half", "all"]


class Stack(nn.Module):
    """A run of layers, with the model's embedding and its final norm if those fall here."""

    def __init__(
        self,
        embedding: nn.Module | None,
        layers: Iterable[nn.Module],
        final_norm: nn.Module | None,
        positions: RelativePositions | None,
        layer_drop: float,
    ) -> None:
        super().__init__()
        self.embedding = embedding
        self.layers = nn.ModuleList(layers)
        self.final_norm = final_norm
        self.positions = positions
        self.layer_drop = layer_drop

    def forward(self, frames: Tensor, packing: Packing) -> Tensor:
        if self.embedding:
            frames = self.embedding(frames, packing)
        blocks = self._blocks(packing, frames)
        for index, layer in enumerate(self.layers):
            if not (self.training and self.layer_drop and index):
                frames = layer(frames, blocks)
            elif frames.is_cuda:  # a CUDA graph cannot branch
                dropped = torch.rand((), device=frames.device) < self.layer_drop
                frames = torch.where(dropped, frames, layer(frames, blocks))
            elif torch.rand(()) >= self.layer_drop:
                frames = layer(frames, blocks)
        return self.final_norm(frames) if self.final_norm else frames

    def _blocks(self, packing: Packing, frames: Tensor) -> list[Block]:
        device = frames.device.type
        lowered = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if lowered else frames.dtype
        mask = packing.mask(dtype)
        return [
            Block(rows, length, mask, self.positions(length).to(dtype) if self.positions else None)
            for rows, length in packing.blocks
        ]


class TransformerBackbone(Backbone):
    """What WavLM, wav2vec2, HuBERT and Whisper have in common.

    Parameters
    ----------
    convolutions : nn.Module
        From one clip to `[frames, channels]`. Always frozen.
    whole : Stack
        Everything after them.
    layer : int or "last"
        The layer whose output is used, from 1. Those above it are dropped.
    frozen_layers : int, "half" or "all"
        How many layers, from the bottom, join the front end.
    pretrained : dict, optional
        The weights of `convolutions` and `whole`. Without them, the caller must load a state.
    """

    frame_seconds = 0.02

    def __init__(
        self,
        convolutions: nn.Module,
        whole: Stack,
        layer: LayerChoice,
        frozen_layers: Freezing,
        pretrained: Mapping[str, Tensor] | None,
    ) -> None:
        super().__init__()
        if pretrained:
            parts = nn.ModuleDict({"convolutions": convolutions, "whole": whole})
            buffers = dict(parts.named_buffers())  # computed, not learnt
            parts.load_state_dict({**buffers, **pretrained})
        self.layer, self.frozen_layers = layer, frozen_layers
        used = _count("layer", layer, range(1, len(whole.layers) + 1), last=len(whole.layers))
        frozen = _count("frozen_layers", frozen_layers, range(used + 1), half=used // 2, all=used)
        final_norm = whole.final_norm if used == len(whole.layers) else None

        def part(start: int, stop: int) -> Stack | None:
            if start == stop:
                return None
            return Stack(
                whole.embedding if start == 0 else None,
                whole.layers[start:stop],
                final_norm if stop == used else None,
                whole.positions,
                whole.layer_drop,
            )

        self.convolutions = convolutions
        self.lower, self.upper = part(0, frozen), part(frozen, used)
        for module in self._frozen_modules():
            module.requires_grad_(False)
        self._replayer: CheckedReplay | None = None
        self.eval()

    def front_end(self, clip: Tensor) -> Tensor:
        frames = self.convolutions(clip)
        return self.lower_layers(frames[None], torch.tensor([len(frames)]))[0]

    def lower_layers(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """The frozen layers alone, over a padded batch of the convolutions' frames."""
        return _over_padded(self.lower, frames, lengths)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        replays = self._replayer and self.training and torch.is_grad_enabled()
        return _over_padded(self._replayer if replays else self.upper, features, lengths)

    def speed_up_training(self, dtype: torch.dtype) -> None:
        if self.upper and self.device.type == Replayer.device_type:
            self._replayer = CheckedReplay(self.upper, dtype, Replayer)

    def speed_up_failure(self) -> str | None:
        return self._replayer.failure if self._replayer else None

    def train_plainly(self) -> None:
        self._replayer = None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen_modules():
            module.eval()
        return self

    def settings(self) -> dict[str, Any]:
        return {"layer": self.layer, "frozen_layers": self.frozen_layers}

    def _frozen_modules(self) -> list[nn.Module]:
        return [module for module in (self.convolutions, self.lower) if module]


def _over_padded(stack: Stack | CheckedReplay | None, padded: Tensor, lengths: Tensor) -> Tensor:
    if stack is None:
        return padded
    steps = padded.shape[1]
    in_rows = padded.is_cuda and (isinstance(stack, CheckedReplay) or len(padded) > 1)
    arrange = Packing.in_rows if in_rows else Packing.tight
    packing = arrange(lengths.tolist(), steps, padded.device)
    return packing.unpack(stack(packing.pack(padded), packing), steps)


def _count(key: str, value: int | str, allowed: range, **words: int) -> int:
    if isinstance(value, str) and value in words:
        return words[value]
    if not isinstance(value, int) or value not in allowed:
        raise InputError(
            f"{key} is {value!r}, but must be {', '.join(words)} "
            f"or from {allowed[0]} to {allowed[-1]} for this encoder"
        )
    return value
