"""Whisper's encoder, run on a clip's own length instead of 30 s."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.adapters import Adapter, Patterns
from slurpfood.encoders.depth import Freezing, LayerChoice
from slurpfood.encoders.hub import load_pretrained, model_folder
from slurpfood.encoders.packed.backbone import PackedBackbone, Stack
from slurpfood.encoders.packed.layers import FeedForward, Layer, SelfAttention
from slurpfood.encoders.pretrained import PLAIN_PATH, Config, config_of, weights_of
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json

WINDOW_SAMPLES = 400
HOP_SAMPLES = 160
DYNAMIC_RANGE_BELS = 8
RENAMES = {
    "^conv1": "convolutions.first",
    "^conv2": "convolutions.second",
    "^embed_positions": "convolutions.positions",
    "^layers": "whole.layers",
    "^layer_norm": "whole.final_norm",
    "self_attn_layer_norm": "attention_norm",
    "self_attn": "attention",
    "out_proj": "output",
    "fc1": "feed_forward.expand",
    "fc2": "feed_forward.contract",
    "final_layer_norm": "feed_forward_norm",
}


class WhisperBackbone(PackedBackbone):
    """Whisper's encoder. Positions start again every 30 s, so a longer clip is not cut."""

    def __init__(
        self,
        config: Config,
        layer: LayerChoice = "last",
        frozen_layers: Freezing = 0,
        pretrained: Mapping[str, Tensor] | None = None,
    ) -> None:
        layers = [_layer(config) for _ in range(config["encoder_layers"])]
        norm = nn.LayerNorm(config["d_model"])
        whole = Stack(None, layers, norm, None, config["encoder_layerdrop"])
        super().__init__(Convolutions(config), whole, layer, frozen_layers, pretrained)
        self.width = config["d_model"]
        self.config = config

    @classmethod
    def from_model(
        cls, encoder: Any, layer: LayerChoice = "last", frozen_layers: Freezing = 0
    ) -> Self:
        """Copy transformers' `WhisperEncoder`."""
        return cls(config_of(encoder), layer, frozen_layers, weights_of(encoder, RENAMES))

    @classmethod
    def from_source(
        cls,
        source: str | Path,
        layer: LayerChoice = "last",
        frozen_layers: Freezing = 0,
        adapter: Adapter = None,
        adapter_layers: Patterns = None,
    ) -> Self:
        """Load a pretrained model by its hub name or folder."""
        from transformers import WhisperModel  # takes seconds, and a saved model opens without it

        folder = model_folder(source)
        kind = read_json(folder / "config.json").get("model_type")
        if kind != "whisper":
            raise InputError(f"{source} is a {kind} model, not Whisper. {PLAIN_PATH}")
        encoder = load_pretrained(WhisperModel, folder).encoder
        return cls.from_model(encoder, layer, frozen_layers).with_adapters(adapter, adapter_layers)

    def front_end_settings(self) -> dict[str, Any]:
        return super().front_end_settings() | {"config": self.config}


class Convolutions(nn.Module):
    """The log-mel spectrogram, two convolutions, and each frame's position."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        bands, width = config["num_mel_bins"], config["d_model"]
        self.mel = MelSpectrogram(
            SAMPLE_RATE,
            WINDOW_SAMPLES,
            hop_length=HOP_SAMPLES,
            n_mels=bands,
            norm="slaney",
            mel_scale="slaney",
        )
        self.first = nn.Conv1d(bands, width, 3, padding=1)
        self.second = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.positions = nn.Embedding(config["max_source_positions"], width)

    def forward(self, clip: Tensor) -> Tensor:
        bels = self.mel(clip)[:, :-1].clamp(min=1e-10).log10()
        spectrogram = (bels.maximum(bels.max() - DYNAMIC_RANGE_BELS) + 4) / 4
        frames = F.gelu(self.second(F.gelu(self.first(spectrogram)))).T
        steps = torch.arange(len(frames), device=frames.device)
        return frames + self.positions(steps % self.positions.num_embeddings)


def _layer(config: Config) -> Layer:
    width, activation = config["d_model"], config["activation_function"]
    return Layer(
        SelfAttention(width, config["encoder_attention_heads"], config["attention_dropout"]),
        FeedForward(width, config["encoder_ffn_dim"], activation, config["activation_dropout"]),
        norm_first=True,
        rate=config["dropout"],
    )
