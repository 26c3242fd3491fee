"""A backbone made of SpeechBrain's lobes, or any other modules, in YAML alone."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from statistics import median_high
from typing import Any, Self

import torch
from torch import Tensor, nn

from slurpfood.encoders import architecture
from slurpfood.encoders.base import Backbone, describe_backbone, rebuild_backbone
from slurpfood.encoders.batch_norm import fix_batch_norms, taking_statistics
from slurpfood.encoders.clip_by_clip import ClipByClip
from slurpfood_prep.errors import InputError

Modules = nn.Module | Sequence[nn.Module]

RELATIVE_LENGTHS = ("lengths", "lens", "wav_len", "wav_lens")


class LobeBackbone(ClipByClip):
    """Modules that each take `[1, time, ...]` from the one before, beginning with the samples.

    Parameters
    ----------
    front_end : module, list of modules, or Backbone
        Frozen and cached. A `Backbone` instead keeps its own line between frozen and trained.
    encoder : module or list of modules
        Trained.
    measures : dict, optional
        From a saved model, so that no trial is needed.
    """

    def __init__(
        self,
        front_end: Modules = (),
        encoder: Modules = (),
        measures: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.base = front_end if isinstance(front_end, Backbone) else None
        self.features = _chain(() if self.base else front_end).requires_grad_(False)
        self.encoder = _chain(encoder)
        if measures:
            self.restore_measures(measures)
        else:
            self.measure("The backbone's front_end and encoder")
            self.settings()  # one that cannot be saved is refused before it is trained
        if self.base:
            self.frame_seconds = self.base.frame_seconds
            self.ignores_pauses = self.base.ignores_pauses

    def features_of(self, clip: Tensor) -> Tensor:
        return self.base.front_end(clip) if self.base else _through(self.features, clip[None])[0]

    def encode(self, features: Tensor) -> Tensor:
        frames = self._after_base(features)[None]
        with torch.random.fork_rng(devices=[], enabled=not self.training):
            if not self.training:  # StatisticsPooling adds noise even then
                torch.default_generator.manual_seed(0)
            frames = _through(self.encoder, frames)
        return frames if frames.ndim == 2 else frames[0].flatten(1)

    @torch.no_grad()
    def calibrate(self, features: Tensor, lengths: Tensor) -> None:
        """Untrained batch norms take the statistics of these clips, each cut or looped alike."""
        with taking_statistics(self.eval().encoder) as is_needed, torch.random.fork_rng(devices=[]):
            if is_needed:
                torch.default_generator.manual_seed(0)
                pairs = zip(features, lengths.tolist(), strict=True)
                clips = [self._after_base(clip[:steps]) for clip, steps in pairs]
                places = torch.arange(median_high(map(len, clips)))
                _through(self.encoder, torch.stack([clip[places % len(clip)] for clip in clips]))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.features.eval()
        return self

    @property
    def encoder_size(self) -> int:
        own = sum(weight.numel() for weight in self.encoder.parameters())
        return own + (self.base.encoder_size if self.base else 0)

    def settings(self) -> dict[str, Any]:
        encoder = list(map(architecture.describe, self.encoder))
        return self.front_end_settings() | {"encoder": encoder, **self.measures()}

    def front_end_settings(self) -> dict[str, Any]:
        return {
            "base": describe_backbone(self.base) if self.base else None,
            "front_end": list(map(architecture.describe, self.features)),
            "fewest_samples": self.fewest_samples,
        }

    def save_files(self, folder: Path) -> None:
        if self.base:
            self.base.save_files(folder)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        features, encoder = (
            list(map(architecture.rebuild, settings[key])) for key in ("front_end", "encoder")
        )
        base = settings["base"] and rebuild_backbone(settings["base"], folder)
        return cls(base or features, encoder, settings)

    def _after_base(self, features: Tensor) -> Tensor:
        return (
            self.base(features[None], torch.tensor([len(features)]))[0] if self.base else features
        )


def _chain(modules: Modules) -> nn.ModuleList:
    listed: Any = list(modules) if isinstance(modules, list | tuple | nn.ModuleList) else [modules]
    for module in listed:
        if not isinstance(module, nn.Module):
            raise InputError(f"A lobe must be a module, made with !new:, and {module!r} is not")
        if isinstance(module, Backbone):
            raise InputError("Among lobes, a Backbone can only be the whole of front_end")
    chain = nn.ModuleList(listed)
    for part in chain.modules():
        kind = type(part)
        if kind.__module__.startswith(("speechbrain.integrations.huggingface", "transformers.")):
            raise InputError(
                f"{kind.__name__} needs its source whenever it is opened, so it cannot be saved. "
                "Use --encoder=transformers, or that encoder's backbone as the front_end."
            )
        if kind.__name__ == "InputNormalization" and vars(part).get("norm_type") == "global":
            raise InputError(
                "InputNormalization would tie a clip to other clips. Give it norm_type: sentence."
            )
    fix_batch_norms(chain)
    return chain


def _through(chain: nn.ModuleList, values: Tensor) -> Tensor:
    for module in chain:
        lengths = {
            name: torch.ones(len(values), device=values.device)
            for name, parameter in inspect.signature(module.forward).parameters.items()
            if name in RELATIVE_LENGTHS and parameter.default is parameter.empty
        }
        output = module(values, **lengths)
        if type(module).__name__ == "PositionalEncoding":  # it returns the positions alone
            output = values + output
        values = output[0] if isinstance(output, tuple) else output
    return values
