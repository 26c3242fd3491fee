"""Frames of wav2vec2 and of Whisper side by side, as the two make different mistakes."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone


class FusedBackbone(Backbone):
    """Joins two frozen backbones frame by frame."""

    def __init__(self, wav2vec2: Wav2Vec2Backbone, whisper: WhisperBackbone) -> None:
        super().__init__()
        self.wav2vec2, self.whisper = wav2vec2, whisper
        self.width = wav2vec2.width + whisper.width
        self.frame_seconds = wav2vec2.frame_seconds

    def front_end(self, clip: Tensor) -> Tensor:
        parts = self.wav2vec2.front_end(clip), self.whisper.front_end(clip)
        steps = min(map(len, parts))  # Whisper pads the clip's edges, so it has one frame more
        return torch.cat([part[:steps] for part in parts], dim=1)

    def settings(self) -> dict[str, Any]:
        return {"wav2vec2": self.wav2vec2.settings(), "whisper": self.whisper.settings()}

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        return cls(
            Wav2Vec2Backbone.rebuild(settings["wav2vec2"], folder),
            WhisperBackbone.rebuild(settings["whisper"], folder),
        )
