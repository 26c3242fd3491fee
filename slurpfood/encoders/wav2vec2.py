"""WavLM, wav2vec2 and HuBERT, which differ only in their position bias."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from slurpfood.encoders.adapters import Adapter, Patterns
from slurpfood.encoders.depth import Freezing, LayerChoice
from slurpfood.encoders.hub import UNUSED_WEIGHT, load_pretrained, model_folder
from slurpfood.encoders.packed.backbone import PackedBackbone, Stack
from slurpfood.encoders.packed.kernels import convolve, dropout
from slurpfood.encoders.packed.layers import (
    FeedForward,
    Layer,
    RelativePositions,
    SelfAttention,
    activation_named,
)
from slurpfood.encoders.packed.packing import Packing
from slurpfood.encoders.pretrained import PLAIN_PATH, Config, config_of, weights_of
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json

INPUT_EPSILON = 1e-7
MODEL_CLASSES = {"wavlm": "WavLMModel", "wav2vec2": "Wav2Vec2Model", "hubert": "HubertModel"}
RENAMES = {
    "feature_extractor.conv_layers": "convolutions.layers",
    "feature_projection.layer_norm": "whole.embedding.input_norm",
    "feature_projection": "whole.embedding",
    "encoder.pos_conv_embed.conv": "whole.embedding.convolution",
    "encoder.layers.0.attention.rel_attn_embed": "whole.positions.table",
    r"(encoder.layers.\d+).layer_norm": r"\1.attention_norm",
    "encoder.layers": "whole.layers",
    "gru_rel_pos_linear": "gate.projection",
    "gru_rel_pos_const": "gate.scale",
    "out_proj": "output",
    "intermediate_dense": "expand",
    "output_dense": "contract",
    "final_layer_norm": "feed_forward_norm",
}


class Wav2Vec2Backbone(PackedBackbone):
    """A model of the wav2vec2 family, without SpecAugment.

    Its convolutions normalise over time, which is why they must hear each clip unpadded.
    """

    def __init__(
        self,
        config: Config,
        normalise: bool,
        layer: LayerChoice = "last",
        frozen_layers: Freezing = 0,
        pretrained: Mapping[str, Tensor] | None = None,
    ) -> None:
        convolutions = Convolutions(config, normalise)
        super().__init__(convolutions, _stack(config), layer, frozen_layers, pretrained)
        self.width = config["hidden_size"]
        self.config, self.normalise = config, normalise

    @classmethod
    def from_model(
        cls, model: Any, normalise: bool, layer: LayerChoice = "last", frozen_layers: Freezing = 0
    ) -> Self:
        """Copy one of transformers' models."""
        norm = "whole.final_norm" if model.config.do_stable_layer_norm else "whole.embedding.norm"
        weights = weights_of(model, RENAMES | {"encoder.layer_norm": norm})
        weights.pop(UNUSED_WEIGHT, None)
        return cls(config_of(model), normalise, layer, frozen_layers, weights)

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
        folder = model_folder(source, needs="preprocessor_config.json")
        model_class = _model_class(read_json(folder / "config.json"), source)
        normalise = read_json(folder / "preprocessor_config.json").get("do_normalize", True)
        model = load_pretrained(model_class, folder)
        backbone = cls.from_model(model, normalise, layer, frozen_layers)
        return backbone.with_adapters(adapter, adapter_layers)

    def front_end_settings(self) -> dict[str, Any]:
        return super().front_end_settings() | {"normalise": self.normalise, "config": self.config}


class Convolution(nn.Module):
    """One of the strided convolutions. Either all are normalised, or the first is, over time."""

    def __init__(self, config: Config, index: int) -> None:
        super().__init__()
        inputs, outputs = [1, *config["conv_dim"]][index : index + 2]
        kernel, stride = config["conv_kernel"][index], config["conv_stride"][index]
        self.conv = nn.Conv1d(inputs, outputs, kernel, stride, bias=config["conv_bias"])
        self.layer_norm: nn.Module = nn.Identity()
        if config["feat_extract_norm"] == "layer":
            self.layer_norm = ChannelNorm(outputs)
        elif index == 0:
            self.layer_norm = nn.GroupNorm(outputs, outputs)
        self.activation = activation_named(config["feat_extract_activation"])

    def forward(self, signal: Tensor) -> Tensor:
        return self.activation(self.layer_norm(self.conv(signal)))


class ChannelNorm(nn.LayerNorm):
    def forward(self, signal: Tensor) -> Tensor:
        return super().forward(signal.mT).mT


class Convolutions(nn.Module):
    def __init__(self, config: Config, normalise: bool) -> None:
        super().__init__()
        count = len(config["conv_dim"])
        self.layers = nn.Sequential(*(Convolution(config, index) for index in range(count)))
        self.normalise = normalise

    def forward(self, clip: Tensor) -> Tensor:
        if self.normalise:
            clip = nn.functional.layer_norm(clip, clip.shape, eps=INPUT_EPSILON)
        return self.layers(clip[None, None])[0].T


class Embedding(nn.Module):
    """Projects the convolutions' frames, and adds a wide convolution that tells their order."""

    def __init__(self, config: Config, norm: nn.Module) -> None:
        super().__init__()
        channels, width = config["conv_dim"][-1], config["hidden_size"]
        taps, groups = config["num_conv_pos_embeddings"], config["num_conv_pos_embedding_groups"]
        self.input_norm: nn.Module = nn.Identity()
        if config["model_type"] != "hubert" or config["feat_proj_layer_norm"]:
            self.input_norm = nn.LayerNorm(channels, config["layer_norm_eps"])
        self.projection = nn.Linear(channels, width)
        self.convolution = nn.Conv1d(width, width, taps, padding=taps // 2, groups=groups)
        parametrize.register_parametrization(self.convolution, "weight", WeightNorm(), unsafe=True)
        self.activation = activation_named(config["feat_extract_activation"])
        self.norm = norm
        self.rates = config["feat_proj_dropout"], config["hidden_dropout"]

    def forward(self, frames: Tensor, packing: Packing) -> Tensor:
        input_rate, output_rate = (rate * self.training for rate in self.rates)
        frames = dropout(self.projection(self.input_norm(frames)), input_rate)
        # Clips are set apart by as many zeros as the convolution reaches.
        reach = self.convolution.kernel_size[0] // 2
        places = torch.arange(len(frames), device=frames.device) + reach * packing.clip
        spaced = frames.new_zeros(len(frames) + reach * (packing.clips - 1), frames.shape[1])
        spaced.index_copy_(0, places, frames * packing.real[:, None])
        order = self.activation(convolve(self.convolution, spaced).index_select(0, places))
        return dropout(self.norm(frames.float() + order), output_rate)


class WeightNorm(nn.Module):
    """Torch's weight norm for each tap, without its kernel, which leaves most of a GPU idle."""

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return direction * (length * direction.square().sum((0, 1), keepdim=True).rsqrt())

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return weight.norm(dim=(0, 1), keepdim=True), weight


def _stack(config: Config) -> Stack:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    is_wavlm, norm_first = config["model_type"] == "wavlm", config["do_stable_layer_norm"]
    layers = [
        Layer(
            SelfAttention(width, heads, config["attention_dropout"], gate=is_wavlm),
            FeedForward(
                width,
                config["intermediate_size"],
                config["hidden_act"],
                config["activation_dropout"],
            ),
            norm_first,
            config["hidden_dropout"],
            config["layer_norm_eps"],
        )
        for _ in range(config["num_hidden_layers"])
    ]
    positions = None
    if is_wavlm:
        positions = RelativePositions(config["num_buckets"], heads, config["max_bucket_distance"])
    norm = nn.LayerNorm(width, config["layer_norm_eps"])
    embedding = Embedding(config, nn.Identity() if norm_first else norm)
    return Stack(embedding, layers, norm if norm_first else None, positions, config["layerdrop"])


def _model_class(config: Config, source: str | Path) -> Any:
    import transformers  # takes seconds, and a saved model opens without it

    kind = config.get("model_type")
    if kind not in MODEL_CLASSES:
        known = ", ".join(MODEL_CLASSES)
        raise InputError(f"{source} is a {kind} model, not one of {known}. {PLAIN_PATH}")
    for option in ("add_adapter", "adapter_attn_dim", "conv_pos_batch_norm"):
        if config.get(option):
            raise InputError(f"{source} sets {option}, which this encoder lacks. {PLAIN_PATH}")
    return getattr(transformers, MODEL_CLASSES[kind])
