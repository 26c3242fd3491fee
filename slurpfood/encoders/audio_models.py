"""The encoder, the layers and the input window of any of transformers' audio models."""

import importlib
import inspect
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torchaudio.functional import resample
from transformers.models.auto.feature_extraction_auto import feature_extractor_class_from_name

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.hub import load_pretrained, model_folder
from slurpfood.encoders.pretrained import architecture, config_of
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json

ENCODER_NAMES = ("audio_tower", "audio_encoder", "speech_encoder", "encoder")
AST = "audio-spectrogram-transformer"
AST_HOP_SAMPLES = 160
AST_SUMMARY_TOKENS = 2


def open_source(source: str | Path) -> tuple[Any, Any]:
    """A pretrained model's audio encoder, without a decoder or head, and its feature extractor."""
    folder = model_folder(source, needs="preprocessor_config.json")
    config = read_json(folder / "config.json")
    try:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(
            folder, trust_remote_code=False
        )
    except (OSError, ValueError, ImportError) as error:
        raise InputError(
            f"{source} is a {config.get('model_type')} model with no audio feature extractor that "
            f"transformers opens from its preprocessor_config.json: {error}"
        ) from error
    saved_as = (config.get("architectures") or ["AutoModel"])[0]
    model = load_pretrained(getattr(transformers, saved_as, transformers.AutoModel), folder)
    models = [item for item in model.named_modules() if _is_model(item[1])]
    named = (m for end in ENCODER_NAMES for name, m in models if name.rpartition(".")[2] == end)
    return next(named, model.base_model), extractor


def describe_model(encoder: Any, extractor: Any) -> dict[str, Any]:
    return {
        "model_class": type(encoder).__name__,
        "config_class": type(encoder.config).__name__,
        "config": config_of(encoder),
        "extractor": architecture(json.loads(extractor.to_json_string())),
    }


def rebuild_model(description: Mapping[str, Any]) -> tuple[Any, Any]:
    """With random weights, and from transformers' own classes alone."""
    config_class = getattr(transformers, description["config_class"])
    code = importlib.import_module(config_class.__module__.replace("configuration_", "modeling_"))
    model_class = getattr(code, description["model_class"])
    extractor_class: Any = feature_extractor_class_from_name(
        description["extractor"]["feature_extractor_type"]
    )
    if not (
        issubclass(config_class, transformers.PreTrainedConfig)
        and issubclass(model_class, transformers.PreTrainedModel)
        and issubclass(extractor_class, transformers.FeatureExtractionMixin)
    ):
        raise TypeError("it names something other than a model and its feature extractor")
    config = config_class.from_dict(architecture(description["config"]))
    return model_class(config).float(), extractor_class.from_dict(dict(description["extractor"]))


def layers_of(encoder: nn.Module) -> nn.ModuleList:
    """The transformer's layers: the list of modules with the most weights in linear layers."""

    def size(layers: nn.Module) -> int:
        return sum(part.weight.numel() for part in layers.modules() if isinstance(part, nn.Linear))

    lists = [part for part in encoder.modules() if isinstance(part, nn.ModuleList) and size(part)]
    if not lists:
        raise InputError(f"{type(encoder).__name__} has no transformer layers")
    return max(lists, key=size)


def inputs_for(encoder: nn.Module, extractor: Any, clip: Tensor) -> dict[str, Tensor]:
    """What the feature extractor makes of one clip, as far as the encoder takes it."""
    rate = extractor.sampling_rate
    with torch.autocast("cpu", enabled=False), np.errstate(all="ignore"):
        samples = resample(clip.detach().cpu(), SAMPLE_RATE, rate).numpy()
        found = extractor(samples, sampling_rate=rate, return_tensors="pt")
    # Some extractors divide by the spread of digital silence.
    inputs = {name: value.nan_to_num(0, 0, 0).to(clip.device) for name, value in found.items()}
    taken = list(inspect.signature(encoder.forward).parameters)
    first, *_ = inputs
    renamed = {} if taken[0] in inputs else {taken[0]: inputs.pop(first)}
    return renamed | {name: value for name, value in inputs.items() if name in taken}


def window_samples(encoder: Any, extractor: Any) -> int | None:
    """The one length to which the extractor pads or cuts every clip, if it does."""
    short, long = (
        [value.shape for value in inputs_for(encoder, extractor, torch.zeros(samples)).values()]
        for samples in (SAMPLE_RATE, 2 * SAMPLE_RATE)
    )
    if short != long:
        return None
    if encoder.config.model_type == AST:
        return extractor.max_length * AST_HOP_SAMPLES
    if not hasattr(extractor, "n_samples"):
        raise InputError(f"{type(extractor).__name__} cuts every clip to a length that is unknown")
    return extractor.n_samples * SAMPLE_RATE // extractor.sampling_rate


def frames_in_time(tokens: Tensor, config: Any, share: float) -> Tensor:
    """`[frames, width]` for the `share` of a window that the clip fills."""
    if config.model_type == AST:  # its tokens are patches, band after band
        bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
        tokens = tokens[AST_SUMMARY_TOKENS:].unflatten(0, (bands, -1)).mean(0)
    return tokens[: math.ceil(round(share * len(tokens), 6))]


def _is_model(module: nn.Module) -> bool:
    return isinstance(module, transformers.PreTrainedModel)
