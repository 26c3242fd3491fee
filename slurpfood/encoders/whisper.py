"""Whisper's encoder, run on a clip's own length instead of 30 s."""

import json
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram
from transformers import WhisperConfig, WhisperModel
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.layers import FeedForward, Layer, SelfAttention
from slurpfood.encoders.transformer import (
    Freezing,
    LayerChoice,
    Stack,
    TransformerBackbone,
    architecture,
)
from slurpfood.hub import load_pretrained, model_folder
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json

WINDOW_SAMPLES = 400
HOP_SAMPLES = 160
DYNAMIC_RANGE_BELS = 8


class WhisperBackbone(TransformerBackbone):
    """Whisper's encoder. Positions start again every 30 s, so a longer clip is not cut."""

    def __init__(
        self, encoder: Any, layer: LayerChoice = "last", frozen_layers: Freezing = 0
    ) -> None:
        config = encoder.config
        layers = [_layer(source, config) for source in encoder.layers]
        whole = Stack(None, layers, encoder.layer_norm, None, config.encoder_layerdrop)
        super().__init__(Convolutions(encoder), whole, layer, frozen_layers)
        self.width = config.d_model
        self.config = architecture(json.loads(config.to_json_string()))

    @classmethod
    def from_source(
        cls, source: str | Path, layer: LayerChoice = "last", frozen_layers: Freezing = 0
    ) -> Self:
        """Load a pretrained model by its hub name or folder."""
        folder = model_folder(source)
        kind = read_json(folder / "config.json").get("model_type")
        if kind != "whisper":
            raise InputError(f"{source} is a {kind} model, not Whisper")
        return cls(load_pretrained(WhisperModel, folder).encoder, layer, frozen_layers)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        encoder = WhisperEncoder(WhisperConfig(**architecture(settings["config"])))
        return cls(encoder, settings["layer"], settings["frozen_layers"])

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"config": self.config}


class Convolutions(nn.Module):
    """The log-mel spectrogram, two convolutions, and each frame's position."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.mel = MelSpectrogram(
            SAMPLE_RATE,
            WINDOW_SAMPLES,
            hop_length=HOP_SAMPLES,
            n_mels=encoder.config.num_mel_bins,
            norm="slaney",
            mel_scale="slaney",
        )
        self.first, self.second = encoder.conv1, encoder.conv2
        self.positions = encoder.embed_positions

    def forward(self, clip: Tensor) -> Tensor:
        bels = self.mel(clip)[:, :-1].clamp(min=1e-10).log10()
        spectrogram = (bels.maximum(bels.max() - DYNAMIC_RANGE_BELS) + 4) / 4
        frames = F.gelu(self.second(F.gelu(self.first(spectrogram)))).T
        steps = torch.arange(len(frames), device=frames.device)
        return frames + self.positions(steps % self.positions.num_embeddings)


def _layer(source: Any, config: Any) -> Layer:
    return Layer(
        SelfAttention(source.self_attn, config.attention_dropout),
        FeedForward(source.fc1, source.activation_fn, source.fc2, config.activation_dropout),
        (source.self_attn_layer_norm, source.final_layer_norm),
        norm_first=True,
        rate=config.dropout,
    )
