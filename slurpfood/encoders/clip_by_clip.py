"""The plain path for other people's models: each clip alone, so that none meets padding."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.base import Backbone
from slurpfood_prep.errors import InputError

TRIAL_SAMPLES = [400 * 2**doublings for doublings in range(8)]  # from 25 ms to 3.2 s
MODEL_ERRORS = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, AssertionError)


class ClipByClip(Backbone):
    """A subclass writes `features_of` and `encode` for one clip, and calls `measure`.

    Attributes
    ----------
    fewest_samples : int
        A shorter clip would be too short for the model, so silence is added to it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fewest_samples = TRIAL_SAMPLES[0]
        self._frame_counts: dict[int, int] = {}

    @abstractmethod
    def features_of(self, clip: Tensor) -> Tensor:
        """The frozen part, from samples to `[steps, ...]`."""

    @abstractmethod
    def encode(self, features: Tensor) -> Tensor:
        """The trained part, from `[steps, ...]` to `[frames, width]`."""

    def front_end(self, clip: Tensor) -> Tensor:
        return self.features_of(F.pad(clip, (0, max(self.fewest_samples - len(clip), 0))))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        steps = lengths.tolist()
        frames = [self._encoded(clip[:count]) for clip, count in zip(features, steps, strict=True)]
        self._frame_counts.update(zip(steps, map(len, frames), strict=True))
        return pad_sequence(frames, batch_first=True)

    @torch.no_grad()
    def output_lengths(self, lengths: Tensor) -> Tensor:
        """Only running the model shows this, so the counts that `forward` has seen are kept."""
        for steps in set(lengths.tolist()) - self._frame_counts.keys():
            step = self.front_end(self.trial_clip())[:1]
            self(step.expand(steps, *step.shape[1:])[None].clone(), torch.tensor([steps]))
        return torch.tensor([self._frame_counts[steps] for steps in lengths.tolist()])

    def trial_clip(self, samples: int = SAMPLE_RATE) -> Tensor:
        noise = torch.randn(samples, generator=torch.Generator().manual_seed(0))
        return 0.1 * noise.to(self.device)

    @torch.no_grad()
    def measure(self, name: str) -> None:
        """Find out by trial what `measures` returns, or refuse the model by `name`."""
        self.eval()
        for self.fewest_samples in TRIAL_SAMPLES:
            try:
                frames = self.encode(self.front_end(self.trial_clip(self.fewest_samples)))
            except MODEL_ERRORS as error:
                cause = f"{type(error).__name__}: {error}"
                continue
            if frames.ndim == 2 and len(frames) and frames.isfinite().all():
                break
            cause = f"it gives {[*frames.shape]}, and not finite [frames, width]"
        else:
            raise InputError(f"{name} cannot encode a clip: {cause}")
        self.width = frames.shape[1]
        steps = self.front_end(self.trial_clip())
        self.frame_seconds = 1 / len(steps) if steps.ndim > 1 else None  # samples are no frames
        if self._encoded(steps).shape[1:] != frames.shape[1:]:
            raise InputError(
                f"{name} must give [frames, width], but the width varies with the clip"
            )

    def measures(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("width", "frame_seconds", "fewest_samples")}

    def restore_measures(self, settings: Mapping[str, Any]) -> None:
        self.eval()
        self.width, self.frame_seconds = settings["width"], settings["frame_seconds"]
        self.fewest_samples = settings["fewest_samples"]

    def _encoded(self, features: Tensor) -> Tensor:
        try:
            return self.encode(features)
        except MODEL_ERRORS as error:  # it may have a longest input, such as its table of positions
            seconds = len(features) * (self.frame_seconds or 1 / SAMPLE_RATE)
            raise InputError(f"The encoder fails on a clip of {seconds:.1f} s: {error}") from error
