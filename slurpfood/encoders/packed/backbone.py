"""Convolutions and a transformer, with a movable line between the frozen and the trained."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence, unpad_sequence

from slurpfood.encoders import adapters
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.depth import Freezing, LayerChoice, halfway, used_and_frozen
from slurpfood.encoders.layer_sum import LayerSum
from slurpfood.encoders.packed.checked_replay import CheckedReplay
from slurpfood.encoders.packed.cuda_graphs import Replayer
from slurpfood.encoders.packed.layers import Block, Linear, RelativePositions
from slurpfood.encoders.packed.packing import Packing


class Stack(nn.Module):
    """A run of layers, with the model's embedding and its final norm if those fall here.

    It returns its last hidden state, or the last `outputs` of them side by side.
    """

    def __init__(
        self,
        embedding: nn.Module | None,
        layers: Iterable[nn.Module],
        final_norm: nn.Module | None,
        positions: RelativePositions | None,
        layer_drop: float,
        outputs: int = 1,
    ) -> None:
        super().__init__()
        self.embedding = embedding
        self.layers = nn.ModuleList(layers)
        self.final_norm = final_norm
        self.positions = positions
        self.layer_drop = layer_drop
        self.outputs = outputs

    def forward(self, frames: Tensor, packing: Packing) -> Tensor:
        if self.embedding:
            frames = self.embedding(frames, packing)
        blocks, earlier = self._blocks(packing, frames), []
        for index, layer in enumerate(self.layers):
            if len(self.layers) - index < self.outputs:
                earlier.append(frames)
            if not (self.training and self.layer_drop and index):
                frames = layer(frames, blocks)
            elif frames.is_cuda:  # a CUDA graph cannot branch
                dropped = torch.rand((), device=frames.device) < self.layer_drop
                frames = torch.where(dropped, frames, layer(frames, blocks))
            elif torch.rand(()) >= self.layer_drop:
                frames = layer(frames, blocks)
        frames = self.final_norm(frames) if self.final_norm else frames
        return torch.cat([*earlier, frames], dim=1) if earlier else frames

    def cut(self, count: int) -> tuple["Stack | None", "Stack"]:
        """The first `count` layers and the rest, with these same weights, for inference."""
        if not count:
            return None, self
        early = Stack(self.embedding, self.layers[:count], None, self.positions, layer_drop=0)
        return early, Stack(
            None, self.layers[count:], self.final_norm, self.positions, layer_drop=0
        )

    def _blocks(self, packing: Packing, frames: Tensor) -> list[Block]:
        device = frames.device.type
        lowered = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if lowered else frames.dtype
        mask = packing.mask(dtype)
        return [
            Block(rows, length, mask, self.positions(length).to(dtype) if self.positions else None)
            for rows, length in packing.blocks
        ]


class PackedBackbone(Backbone):
    """What WavLM, wav2vec2, HuBERT and Whisper have in common.

    Parameters
    ----------
    convolutions : nn.Module
        From one clip to `[frames, channels]`. Always frozen.
    whole : Stack
        Everything after them.
    layer : int, "last" or "weighted"
        The layer whose output is used, from 1, or a learnt sum of all. Those above are dropped.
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
        used, frozen = used_and_frozen(layer, frozen_layers, len(whole.layers))
        self.layer_sum = LayerSum(used) if layer == "weighted" else None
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
                stop - start + (start == 0) if self.layer_sum else 1,
            )

        self.halfway = halfway(used, frozen)
        self.convolutions = convolutions
        self.lower, self.upper = part(0, frozen), part(frozen, used)
        for module in self._frozen_modules():
            module.requires_grad_(False)
        self._replayer: CheckedReplay | None = None
        self.adapted: list[str] = []
        self.eval()

    def with_adapters(self, adapter: adapters.Adapter, patterns: adapters.Patterns) -> Self:
        """Given an `adapter`, train one around each linear layer instead of the layers' weights."""
        if adapter is not None or patterns is not None:
            upper = self.upper or nn.Module()
            linears = [name for name, part in upper.named_modules() if isinstance(part, Linear)]
            self.adapted = adapters.insert_adapters(upper, linears, adapter, patterns)
        return self

    def front_end(self, clip: Tensor) -> Tensor:
        frames = self.convolutions(clip)
        frames = self.lower_layers(frames[None], torch.tensor([len(frames)]))[0]
        return self.layer_sum.for_cache(frames) if self.layer_sum and not self.upper else frames

    def together(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """The frozen part's frames. A short clip alone spends most of its time fetching weights."""
        frames = [self.convolutions(clip) for clip in clips]
        lengths = torch.tensor([len(one) for one in frames])
        heard = self.lower_layers(pad_sequence(frames, batch_first=True), lengths)
        return unpad_sequence(heard, lengths, batch_first=True)

    def lower_layers(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """The frozen layers alone, over a padded batch of the convolutions' frames."""
        return _over_padded(self.lower, frames, lengths)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        replays = self._replayer and self.training and torch.is_grad_enabled()
        upper = self._replayer if replays else self.upper
        if not self.layer_sum:
            return _over_padded(upper, features, lengths)
        if not upper:
            return self.layer_sum(features)
        if self.lower:
            above = _over_padded(upper, features[..., -self.width :], lengths)
            states = torch.cat([features, above], dim=2)
        else:
            states = _over_padded(upper, features, lengths)
        return self.layer_sum(self.layer_sum.normalised(states))

    def stages(self, features: Tensor, lengths: Tensor) -> Iterator[Tensor]:
        has_own_forward = type(self).forward is not PackedBackbone.forward
        if not self.upper or self.halfway is None or has_own_forward:
            yield from super().stages(features, lengths)
            return
        early, late = self.upper.cut(self.halfway)
        below = features[..., -self.width :] if self.lower else features
        yield (middle := _over_padded(early, below, lengths))
        yield self(features, lengths) if self.layer_sum else _over_padded(late, middle, lengths)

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

    @property
    def is_thread_safe(self) -> bool:
        is_ours = type(self).__module__.startswith("slurpfood.")  # a subclass may keep state
        return is_ours and self.device.type == "cpu"

    @property
    def encoder_size(self) -> int:
        return sum(weight.numel() for weight in self.upper.parameters()) if self.upper else 0

    def settings(self) -> dict[str, Any]:
        settings = self.front_end_settings()
        if self.upper and self.adapted:
            settings["adapters"] = adapters.describe_adapters(self.upper, self.adapted)
        return settings

    def front_end_settings(self) -> dict[str, Any]:
        return {"layer": self.layer, "frozen_layers": self.frozen_layers}

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        backbone = cls(**{key: value for key, value in settings.items() if key != "adapters"})
        if backbone.upper and "adapters" in settings:
            backbone.adapted = adapters.rebuild_adapters(backbone.upper, settings["adapters"])
        return backbone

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
