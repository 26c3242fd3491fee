"""The recogniser that `slurpfood enroll` makes: its two encoders, and how it is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from slurpfood.audio.speech import FINDER
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.models.folder import SavedModel, save_model
from slurpfood.runtime.answer import Answer
from slurpfood.runtime.commands import Commands
from slurpfood.runtime.recogniser import USUAL_SENSITIVITY, CommandRecogniser
from slurpfood.runtime.spotting import Spot, Spotter

KIND = "enrolled"
SMALL = "small"
THREADS = ThreadpoolController()


class Enrolled(NamedTuple):
    """A backbone, and the commands as it heard them."""

    backbone: Backbone
    commands: Commands


@dataclass
class EnrolledModel:
    """The `small` encoder searches the sound, and the `large` one decides.

    A model from release 0.1.0 has no small one, so its large one does both.
    """

    large: Enrolled
    small: Enrolled | None = None
    sensitivity: float = USUAL_SENSITIVITY

    @property
    def labels(self) -> list[str]:
        return self.large.commands.labels

    @THREADS.wrap(limits=1, user_api="blas")  # NumPy's idle threads would spin on torch's cores
    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """The command in each clip, wherever it lies."""
        return self._recogniser().recognise(clips)

    def spotter(self) -> "OneThreadSpotter":
        """A listener for one unbroken stretch of sound."""
        return OneThreadSpotter(self._recogniser().spotter())

    def _recogniser(self) -> CommandRecogniser:
        scout = None
        if self.small:
            encoder = BackboneEncoder(self.small.backbone)
            scout = CommandRecogniser(self.small.commands, encoder, FINDER, self.sensitivity)
        encoder = BackboneEncoder(self.large.backbone)
        return BatchingRecogniser(self.large.commands, encoder, FINDER, self.sensitivity, scout)

    def save(self, folder: Path, card: str) -> None:
        description, arrays = self.large.commands.stored()
        backbones = [self.large.backbone]
        if self.small:
            description[SMALL], its_arrays = self.small.commands.stored()
            arrays |= {f"{SMALL}.{name}": array for name, array in its_arrays.items()}
            backbones.append(self.small.backbone)
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        save_model(folder, KIND, description, backbones, tensors, card)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(KIND)
        arrays = {name: tensor.numpy() for name, tensor in saved.tensors.items()}
        large = Enrolled(saved.backbones[0], Commands.restored(saved.description, arrays))
        if SMALL not in saved.description:
            return cls(large)
        prefix = f"{SMALL}."
        arrays = {name.removeprefix(prefix): arrays[name] for name in arrays if prefix in name}
        return cls(
            large, Enrolled(saved.backbones[1], Commands.restored(saved.description[SMALL], arrays))
        )


class BackboneEncoder(NamedTuple):
    """A backbone's front end, with NumPy in and out."""

    backbone: Backbone

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return self.batch([clip])[0]

    def batch(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        with exact_inference(self.backbone.device):
            frames = self.backbone.front_end_batch(list(map(torch.from_numpy, clips)))
        return [one.numpy() for one in frames]


class BatchingRecogniser(CommandRecogniser):
    encoder: BackboneEncoder

    def encode(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.encoder.batch(clips)


class OneThreadSpotter(NamedTuple):
    """Listening is many small jobs, between which a pool of threads would spin."""

    spotter: Spotter

    @THREADS.wrap(limits=1)
    def hear(self, samples: np.ndarray) -> list[Spot]:
        return self.spotter.hear(samples)

    @THREADS.wrap(limits=1)
    def finish(self) -> list[Spot]:
        return self.spotter.finish()
