"""Any audio encoder that transformers opens, run by its own feature extractor and forward pass."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slurpfood.encoders import adapters, audio_models
from slurpfood.encoders.batch_norm import fix_batch_norms
from slurpfood.encoders.clip_by_clip import MODEL_ERRORS, ClipByClip
from slurpfood.encoders.depth import Freezing, LayerChoice, halfway, used_and_frozen
from slurpfood.encoders.layer_sum import LayerSum
from slurpfood_prep.errors import InputError

NORM_EPSILON = 1e-7  # Wav2Vec2FeatureExtractor's


class TransformersBackbone(ClipByClip):
    """One of transformers' encoders, without SpecAugment or layer drop.

    With all layers frozen, the whole model is the front end. Otherwise only a wav2vec2-like model's
    convolutions are, and any other model starts from the samples, as its layers cannot run apart.

    Parameters
    ----------
    model : PreTrainedModel
        It is changed in place.
    extractor : FeatureExtractionMixin
    layer : int, "last" or "weighted"
    frozen_layers : int, "half" or "all"
    measures : dict, optional
        From a saved model, so that no trial is needed.
    """

    def __init__(
        self,
        model: Any,
        extractor: Any,
        layer: LayerChoice = "last",
        frozen_layers: Freezing = 0,
        measures: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.layer, self.frozen_layers = layer, frozen_layers
        self.description = audio_models.describe_model(model, extractor)
        self.model, self.extractor = model, extractor
        if hasattr(extractor, "dither"):
            extractor.dither = 0.0
        self.window = audio_models.window_samples(model, extractor)
        self.adapted: list[str] = []

        layers = audio_models.layers_of(model)
        used, frozen = used_and_frozen(layer, frozen_layers, len(layers))
        self.is_cut, self.is_all_front_end = used < len(layers), frozen == used
        del layers[used:]
        # Plain lists, so that each layer's weights keep their one name.
        self.layers, self.trained_layers = list(layers), list(layers[frozen:])
        self.halfway = halfway(used, frozen)
        self.layer_sum = LayerSum(used) if layer == "weighted" else None

        self.convolutions: nn.Module | None = None
        if hasattr(getattr(model, "feature_extractor", None), "conv_layers"):
            self.convolutions = model.feature_extractor.requires_grad_(False)
            model.feature_extractor = nn.Identity()
        fix_batch_norms(model)
        model.requires_grad_(frozen == 0)
        layers[frozen:].requires_grad_(True)
        for name, weight in model.named_parameters():
            if name.endswith("masked_spec_embed"):  # unused, and random if the checkpoint lacks it
                weight.requires_grad_(False).zero_()
        if measures:
            self.restore_measures(measures)
        else:
            self.measure(f"This {model.config.model_type} model")

    @classmethod
    def from_source(
        cls,
        source: str | Path,
        layer: LayerChoice = "last",
        frozen_layers: Freezing = 0,
        adapter: adapters.Adapter = None,
        adapter_layers: adapters.Patterns = None,
    ) -> Self:
        """Load a pretrained model by its hub name or folder."""
        model, extractor = audio_models.open_source(source)
        try:
            backbone = cls(model, extractor, layer, frozen_layers)
        except MODEL_ERRORS as error:
            raise InputError(f"{source} does not take audio in a known way: {error}") from error
        if adapter is not None or adapter_layers is not None:
            linears = backbone._called_linears()
            backbone.adapted = adapters.insert_adapters(model, linears, adapter, adapter_layers)
            backbone.measure(f"With these adapter_layers, {source}")
        return backbone

    def features_of(self, clip: Tensor) -> Tensor:
        features = clip
        if self.convolutions:
            if self.extractor.do_normalize:  # as the extractor does, but with a gradient
                clip = F.layer_norm(clip, clip.shape, eps=NORM_EPSILON)
            features = self.convolutions(clip[None])[0].T
        if not self.is_all_front_end:
            return features
        states = self._states(features)
        return self.layer_sum.for_cache(states) if self.layer_sum else states

    def encode(self, features: Tensor) -> Tensor:
        if self.is_all_front_end:
            return self.layer_sum(features) if self.layer_sum else features
        states = self._states(features)
        return self.layer_sum(self.layer_sum.normalised(states)) if self.layer_sum else states

    def stages(self, features: Tensor, lengths: Tensor) -> Iterator[Tensor]:
        frames = middle = self(features, lengths)
        if self.halfway is not None:
            layer = self.layers[self.halfway - len(self.trained_layers) - 1]
            clips = zip(features, lengths.tolist(), strict=True)
            states = [self._states(clip[:steps], layer) for clip, steps in clips]
            middle = pad_sequence(states, batch_first=True)
        yield middle if middle.shape == frames.shape else frames  # some models narrow as they rise
        yield frames

    def train(self, mode: bool = True) -> Self:
        """Only the trained layers know of it, as what holds them masks frames and drops layers."""
        super().train(False)
        self.training = mode
        for layer in self.trained_layers:
            layer.train(mode)
        return self

    @property
    def encoder_size(self) -> int:
        run = [] if self.is_all_front_end else self.model.parameters()
        return sum(weight.numel() for weight in run)

    def settings(self) -> dict[str, Any]:
        adapted = adapters.describe_adapters(self.model, self.adapted)
        return self.front_end_settings() | {"adapters": adapted}

    def front_end_settings(self) -> dict[str, Any]:
        depth = {"layer": self.layer, "frozen_layers": self.frozen_layers}
        return depth | self.measures() | self.description

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        model, extractor = audio_models.rebuild_model(settings)
        backbone = cls(model, extractor, settings["layer"], settings["frozen_layers"], settings)
        if settings["adapters"]:
            backbone.adapted = adapters.rebuild_adapters(model, settings["adapters"])
        return backbone

    def _states(self, features: Tensor, only: nn.Module | None = None) -> Tensor:
        """The chosen layer's frames, or every hidden state side by side, or `only` one layer's."""
        if self.convolutions:
            return self._run({"input_values": features.T[None]}, only)
        windows = math.ceil(len(features) / self.window) if self.window else 1
        states = []
        for clip in features.tensor_split(windows):
            tokens = self._run(audio_models.inputs_for(self.model, self.extractor, clip), only)
            share = len(clip) / (self.window or len(clip))
            states.append(audio_models.frames_in_time(tokens, self.model.config, share))
        return torch.cat(states)

    def _run(self, inputs: dict[str, Tensor], only: nn.Module | None) -> Tensor:
        """Hooks gather the states, as models differ in what they call `hidden_states`."""
        states: list[Tensor] = []

        def keep(layer: nn.Module, given: tuple, named: dict, output: Any) -> None:
            if not states:
                states.append(given[0] if given else named["hidden_states"])
            states.append(output if isinstance(output, Tensor) else output[0])

        watched = self.layers if self.layer_sum else self.layers[-1:]
        with ExitStack() as hooks:
            for layer in [only] if only else watched:
                hooks.enter_context(layer.register_forward_hook(keep, with_kwargs=True))
            last = getattr(self.model(**inputs), "last_hidden_state", None)
        if only or self.is_cut or last is None:  # a codec has none
            last = states[-1]
        if only or not self.layer_sum:
            return last.flatten(0, -2)
        if last.shape == states[-1].shape:  # after the final norm, unless more comes with it
            states[-1] = last
        return torch.cat([state.flatten(0, -2) for state in states], dim=1)

    @torch.no_grad()
    def _called_linears(self) -> list[str]:
        """Those of the trained layers. Where only weights are read, an adapter is passed by."""
        called: set[nn.Module] = set()
        with ExitStack() as hooks:
            for part in nn.ModuleList(self.trained_layers).modules():
                if isinstance(part, nn.Linear):
                    hook = part.register_forward_pre_hook(lambda linear, _: called.add(linear))
                    hooks.enter_context(hook)
            self.encode(self.front_end(self.trial_clip()))
        return [name for name, part in self.model.named_modules() if part in called]
