"""WavLM, wav2vec2 and HuBERT, which differ only in their position bias."""

import json
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn

from slurpfood.encoders.kernels import convolve, dropout
from slurpfood.encoders.layers import (
    FeedForward,
    Layer,
    PositionGate,
    RelativePositions,
    SelfAttention,
)
from slurpfood.encoders.packing import Packing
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

MODEL_CLASSES = {"wavlm": "WavLMModel", "wav2vec2": "Wav2Vec2Model", "hubert": "HubertModel"}


class Wav2Vec2Backbone(TransformerBackbone):
    """A model of the wav2vec2 family, without SpecAugment.

    Its convolutions normalise over time, which is why they must hear each clip unpadded.
    """

    def __init__(
        self,
        model: Any,
        normalise: bool,
        layer: LayerChoice = "last",
        frozen_layers: Freezing = 0,
    ) -> None:
        config, encoder = model.config, model.encoder
        norm_first = config.do_stable_layer_norm
        positions = None
        if config.model_type == "wavlm":
            table = encoder.layers[0].attention.rel_attn_embed
            positions = RelativePositions(table, config.max_bucket_distance)
        whole = Stack(
            Embedding(model, norm=None if norm_first else encoder.layer_norm),
            [_layer(source, config) for source in encoder.layers],
            encoder.layer_norm if norm_first else None,
            positions,
            config.layerdrop,
        )
        convolutions = Convolutions(model.feature_extractor.conv_layers, normalise)
        super().__init__(convolutions, whole, layer, frozen_layers)
        self.width = config.hidden_size
        self.normalise = normalise
        self.config = architecture(json.loads(config.to_json_string()))

    @classmethod
    def from_source(
        cls, source: str | Path, layer: LayerChoice = "last", frozen_layers: Freezing = 0
    ) -> Self:
        """Load a pretrained model by its hub name or folder."""
        folder = model_folder(source, needs="preprocessor_config.json")
        model_class = _model_class(read_json(folder / "config.json"), source)
        normalise = read_json(folder / "preprocessor_config.json").get("do_normalize", True)
        return cls(load_pretrained(model_class, folder), normalise, layer, frozen_layers)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        model_class = _model_class(settings["config"], folder)
        model = model_class(model_class.config_class(**architecture(settings["config"])))
        return cls(model, settings["normalise"], settings["layer"], settings["frozen_layers"])

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"normalise": self.normalise, "config": self.config}


class Convolutions(nn.Module):
    def __init__(self, layers: nn.ModuleList, normalise: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.normalise = normalise

    def forward(self, clip: Tensor) -> Tensor:
        if self.normalise:
            clip = nn.functional.layer_norm(clip, clip.shape, eps=1e-7)
        return self.layers(clip[None, None])[0].T


class Embedding(nn.Module):
    """Projects the convolutions' frames, and adds a wide convolution that tells their order."""

    def __init__(self, model: Any, norm: nn.LayerNorm | None) -> None:
        super().__init__()
        projection, positions = model.feature_projection, model.encoder.pos_conv_embed
        self.input_norm = getattr(projection, "layer_norm", nn.Identity())
        self.projection = projection.projection
        self.convolution, self.activation = positions.conv, positions.activation
        self.convolution.parametrizations.weight[0] = WeightNorm()
        self.norm = norm or nn.Identity()
        self.rates = model.config.feat_proj_dropout, model.config.hidden_dropout

    def forward(self, frames: Tensor, packing: Packing) -> Tensor:
        input_rate, output_rate = (rate * self.training for rate in self.rates)
        frames = dropout(self.projection(self.input_norm(frames)), input_rate)
        # Clips are set apart by as many zeros as the convolution reaches.
        reach = self.convolution.padding[0]
        places = torch.arange(len(frames), device=frames.device) + reach * packing.clip
        spaced = frames.new_zeros(len(frames) + reach * (packing.clips - 1), frames.shape[1])
        spaced.index_copy_(0, places, frames * packing.real[:, None])
        order = self.activation(convolve(self.convolution, spaced).index_select(0, places))
        return dropout(self.norm(frames.float() + order), output_rate)


class WeightNorm(nn.Module):
    """Torch's weight norm for each tap, without its kernel, which leaves most of a GPU idle."""

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return direction * (length * direction.square().sum((0, 1), keepdim=True).rsqrt())


def _layer(source: Any, config: Any) -> Layer:
    gate = None
    if config.model_type == "wavlm":
        gate = PositionGate(source.attention.gru_rel_pos_linear, source.attention.gru_rel_pos_const)
    network = source.feed_forward
    return Layer(
        SelfAttention(source.attention, config.attention_dropout, gate),
        FeedForward(
            network.intermediate_dense,
            network.intermediate_act_fn,
            network.output_dense,
            config.activation_dropout,
        ),
        (source.layer_norm, source.final_layer_norm),
        config.do_stable_layer_norm,
        config.hidden_dropout,
    )


def _model_class(config: dict[str, Any], source: str | Path) -> Any:
    kind = config.get("model_type")
    if kind not in MODEL_CLASSES:
        raise InputError(f"{source} is a {kind} model, not one of {', '.join(MODEL_CLASSES)}")
    for option in ("add_adapter", "adapter_attn_dim", "conv_pos_batch_norm"):
        if config.get(option):
            raise InputError(f"{source} sets {option}, so it needs a backbone of its own")
    return getattr(transformers, MODEL_CLASSES[kind])
