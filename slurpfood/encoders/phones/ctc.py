"""A Hugging Face CTC model, whose symbols may be phones or letters."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForCTC
from transformers.models.auto.feature_extraction_auto import feature_extractor_class_from_name
from transformers.models.auto.modeling_auto import MODEL_FOR_CTC_MAPPING_NAMES

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.hub import UNUSED_WEIGHT, load_pretrained, model_folder
from slurpfood.encoders.packed.kernels import linear
from slurpfood.encoders.pretrained import architecture
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json


class CtcModel(nn.Module):
    """A CTC model with its own preprocessing.

    Attributes
    ----------
    blank : int
        The index of the blank among the model's outputs.
    symbol_count : int
        One more than the highest number that `transcribe` can return.
    """

    def __init__(self, model: Any, preprocessor: Any) -> None:
        super().__init__()
        self.model = model.requires_grad_(False).eval()
        self.preprocessor = preprocessor
        self.blank: int = model.config.pad_token_id
        self.symbol_count: int = model.config.vocab_size + 1
        if hasattr(model.base_model, UNUSED_WEIGHT):  # left random, it would change the identity
            getattr(model.base_model, UNUSED_WEIGHT).zero_()
        for layer in model.modules():
            if type(layer).forward is nn.Linear.forward:
                layer.forward = partial(linear, layer)

    @classmethod
    def from_source(cls, source: str) -> Self:
        """Load a hub name or a folder."""
        folder = model_folder(source, needs="preprocessor_config.json")
        kind = read_json(folder / "config.json").get("model_type")
        if kind not in MODEL_FOR_CTC_MAPPING_NAMES:
            raise InputError(f"{source} is a {kind} model, and a CTC model is needed")
        model = load_pretrained(AutoModelForCTC, folder)
        return cls(model, AutoFeatureExtractor.from_pretrained(folder))

    def settings(self) -> dict[str, Any]:
        config = json.loads(self.model.config.to_json_string())
        return {"config": config, "preprocessor": json.loads(self.preprocessor.to_json_string())}

    @classmethod
    def rebuild(cls, config: dict[str, Any], preprocessor: dict[str, Any]) -> Self:
        """The model that `settings` describes, with random weights."""
        kind = feature_extractor_class_from_name(preprocessor["feature_extractor_type"])
        return cls(
            AutoModelForCTC.from_config(AutoConfig.for_model(**architecture(config))),
            kind.from_dict(preprocessor),
        )

    @torch.no_grad()
    def logits(self, clip: Tensor) -> Tensor:
        """`[frames, outputs]`. Clips go singly, as these models normalise over any padding."""
        inputs = self.preprocessor(
            clip.cpu().numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt"
        )
        return self.model(**inputs.to(self.model.device)).logits[0]

    def transcribe(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """Each clip's likeliest symbols, numbered from 1."""
        with parametrize.cached():  # or weight normalisation is done again for every clip
            paths = [self.logits(clip).argmax(dim=1).unique_consecutive() for clip in clips]
        return [path[path != self.blank] + 1 for path in paths]
