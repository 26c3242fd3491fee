"""Any audio encoder that transformers opens, run by its own feature extractor and forward pass."""

import math
from collections.abc import Iterator, Sequence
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
from slurpfood.encoders.hub import UNUSED_WEIGHT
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
            if name.endswith(UNUSED_WEIGHT):  # random, if the checkpoint lacks it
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
        if self.halfway is None:
            yield from super().stages(features, lengths)
            return
        layer = self.layers[self.halfway - len(self.trained_layers) - 1]
        outputs: list[Tensor] = []
        with layer.register_forward_hook(lambda _, __, out: outputs.append(_hidden_state(out))):
            frames = self(features, lengths)
        tokens, clips = iter(outputs), zip(features, lengths.tolist(), strict=True)
        states = [self._in_time(self._windows(clip[:steps]), tokens) for clip, steps in clips]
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

    def _states(self, features: Tensor) -> Tensor:
        """The chosen layer's frames, or every hidden state side by side."""
        windows = self._windows(features)
        return self._in_time(windows, map(self._run, windows))

    def _windows(self, features: Tensor) -> Sequence[Tensor]:
        """A clip in equal parts, none longer than the model takes at once."""
        return features.tensor_split(math.ceil(len(features) / self.window) if self.window else 1)

    def _in_time(self, windows: Sequence[Tensor], tokens: Iterator[Tensor]) -> Tensor:
        """A clip's frames, from the next `tokens` for each of its windows."""
        shares = [len(window) / (self.window or len(window)) for window in windows]
        config = self.model.config
        return torch.cat([audio_models.frames_in_time(next(tokens), config, s) for s in shares])

    def _run(self, window: Tensor) -> Tensor:
        """Hooks gather the states, as models differ in what they call `hidden_states`."""
        states: list[Tensor] = []

        def keep(layer: nn.Module, given: tuple, named: dict, output: Any) -> None:
            if not states:
                states.append(_hidden_state(given or named["hidden_states"]))
            states.append(_hidden_state(output))

        if self.convolutions:
            inputs = {"input_values": window.T[None]}
        else:
            inputs = audio_models.inputs_for(self.model, self.extractor, window)
        with ExitStack() as hooks:
            for layer in self.layers if self.layer_sum else self.layers[-1:]:
                hooks.enter_context(layer.register_forward_hook(keep, with_kwargs=True))
            output = getattr(self.model(**inputs), "last_hidden_state", None)  # a codec has none
        last = states[-1] if self.is_cut or output is None else _hidden_state(output)
        if not self.layer_sum:
            return last
        if last.shape == states[-1].shape:  # after the final norm, unless more comes with it
            states[-1] = last
        return torch.cat(states, dim=1)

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


def _hidden_state(values: Tensor | Sequence[Tensor]) -> Tensor:
    """`[tokens, width]`, from what a layer takes or returns for one window."""
    return (values if isinstance(values, Tensor) else values[0]).flatten(0, -2)
