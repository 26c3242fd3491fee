"""Frames of wav2vec2 and of Whisper side by side, as the two make different mistakes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood_prep.errors import InputError


class FusedBackbone(Backbone):
    """Joins two frozen backbones frame by frame."""

    def __init__(self, wav2vec2: Wav2Vec2Backbone, whisper: WhisperBackbone) -> None:
        super().__init__()
        if wav2vec2.layer_sum or whisper.layer_sum:
            raise InputError("The fused encoder is frozen, so its layer cannot be weighted")
        self.wav2vec2, self.whisper = wav2vec2, whisper
        self.width = wav2vec2.width + whisper.width
        self.frame_seconds = wav2vec2.frame_seconds

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(self.wav2vec2.together(clips), self.whisper.together(clips), strict=True)
        # Whisper pads a clip's edges, so it has a frame or two more.
        return [torch.cat([first, second[: len(first)]], dim=1) for first, second in pairs]

    def settings(self) -> dict[str, Any]:
        return {"wav2vec2": self.wav2vec2.settings(), "whisper": self.whisper.settings()}

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        return cls(
            Wav2Vec2Backbone.rebuild(settings["wav2vec2"], folder),
            WhisperBackbone.rebuild(settings["whisper"], folder),
        )
