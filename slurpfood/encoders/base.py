"""`Backbone`, the interface of every speech encoder."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from slurpfood.encoders.class_names import class_name, class_named
from slurpfood_prep.errors import InputError


class Backbone(nn.Module, ABC):
    """A frozen front end, and the trained encoder that follows it.

    `front_end` hears one clip alone, so its output can be cached. `forward` is the encoder: it
    takes a padded batch of those outputs, and a clip's frames must not depend on its batch mates.
    Parameters of the front end must have `requires_grad=False`.

    Attributes
    ----------
    width : int
        The size of a frame that `forward` returns.
    frame_seconds : float or None
        The time between the front end's frames, or None if they are not evenly spaced in time.
    ignores_pauses : bool
        True if silence adds nothing to the output. Otherwise pauses are shortened first.
    indicators : int
        How many of a frame's last features are zero unless something, such as a word, is present.
    halfway : int or None
        How many trained layers lie below the first of `stages`, if that is not the top.
    """

    width: int
    frame_seconds: float | None = None
    ignores_pauses = False
    indicators = 0
    halfway: int | None = None

    @abstractmethod
    def front_end(self, clip: Tensor) -> Tensor:
        """Turn 16 kHz samples into a sequence of at least one step, the same way every time."""

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """`front_end` of each clip. Override it where clips are faster together."""
        return [self.front_end(clip) for clip in clips]

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Turn `[clips, steps, ...]` into `[clips, frames, width]`; the identity by default.

        `lengths` counts each clip's steps and stays on the CPU. Frames past it are ignored.
        """
        return features

    def stages(self, features: Tensor, lengths: Tensor) -> Iterator[Tensor]:
        """The frames that tell unknown speech from known, and then those of `forward`.

        By default they are the same. Fine-tuning teaches the top layers to bring any speech near
        a label, so a fine-tuned encoder should give the frames from halfway up.
        """
        yield from [self(features, lengths)] * 2

    def output_lengths(self, lengths: Tensor) -> Tensor:
        """How many frames `forward` returns for clips of so many steps; as many by default."""
        return lengths

    def in_language(self, features: Tensor) -> Tensor:
        """The probability that each clip is in the backbone's language, if it can tell."""
        return torch.ones(len(features))

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """`[texts, width]`: the pooled frames of clips that say just these words."""
        raise InputError("name_prior needs an encoder that reads text, such as --encoder=meaning")

    def calibrate(self, features: Tensor, lengths: Tensor) -> None:
        """Called once before training, with the same batch of training clips in every process."""

    def speed_up_training(self, dtype: torch.dtype) -> None:
        """Called once before training in `dtype`, on the device where it will run."""

    def speed_up_failure(self) -> str | None:
        """Why this process has had to give up what `speed_up_training` began, if it has."""
        return None

    def train_plainly(self) -> None:
        """Undo `speed_up_training`. Called in every process once it has failed in any."""

    def settings(self) -> dict[str, Any]:
        """Everything but weights that shapes this backbone, as JSON values."""
        return {}

    def front_end_settings(self) -> dict[str, Any]:
        """The settings that can change what the front end returns."""
        return self.settings()

    def save_files(self, folder: Path) -> None:
        """Write what `rebuild` needs beyond the settings, such as a tokenizer. Never a pickle."""

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        """Make the same architecture with no network. The caller then loads the weights."""
        return cls(**settings)

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers()), torch.empty(0)).device

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may use it at once, each on a clip of its own."""
        return False

    @property
    def is_frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.parameters())

    @property
    def encoder_size(self) -> int:
        """How many weights `forward` passes through, not counting a `LayerSum`."""
        return sum(weight.numel() for weight in self.parameters() if weight.requires_grad)

    def identity(self) -> str:
        """A digest of the front end's kind, settings and weights."""
        return identity_of(self, self.front_end_settings())


def identity_of(module: nn.Module, settings: dict[str, Any]) -> str:
    """A digest of a module's kind, its `settings` and its frozen weights."""
    description = [type(module).__qualname__, settings]
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in module.state_dict(keep_vars=True).items():
        if not tensor.requires_grad:
            digest.update(name.encode())
            digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def describe_backbone(backbone: Backbone) -> dict[str, Any]:
    return {"class": class_name(type(backbone)), "settings": backbone.settings()}


def rebuild_backbone(description: Mapping[str, Any], folder: Path) -> Backbone:
    """The backbone that was described, until the caller loads its weights."""
    kind = class_named(description["class"], Backbone)  # type: ignore[type-abstract]
    return kind.rebuild(description["settings"], folder)
