"""The outputs of several of Whisper's layers side by side, which cost no more than the highest."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood_prep.errors import InputError


class SmallBackbone(Backbone):
    """Joins the outputs of `layers`, counted from 1, of a frozen Whisper."""

    def __init__(self, whisper: WhisperBackbone, layers: Sequence[int]) -> None:
        super().__init__()
        if not whisper.lower or not whisper.is_frozen:
            raise InputError("The small encoder is frozen, so its layer cannot be weighted")
        self.depth = whisper.lower.outputs = len(whisper.lower.layers)
        if not layers or not set(layers) <= set(range(1, self.depth + 1)):
            raise InputError(f"layers is {layers}, but must list some from 1 to layer {self.depth}")
        self.whisper, self.layers = whisper, list(layers)
        self.width = whisper.width * len(layers)
        self.frame_seconds = whisper.frame_seconds

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        heard = (states.chunk(self.depth, dim=1) for states in self.whisper.together(clips))
        return [torch.cat([states[layer - 1] for layer in self.layers], dim=1) for states in heard]

    def settings(self) -> dict[str, Any]:
        return {"whisper": self.whisper.settings(), "layers": self.layers}

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        return cls(WhisperBackbone.rebuild(settings["whisper"], folder), settings["layers"])
