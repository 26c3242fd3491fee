"""The recogniser that `slurpfood enroll` makes: its two encoders, and how it is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from slurpfood.audio.speech import FINDER
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.onnx import to_onnx
from slurpfood.encoders.precision import exact_inference
from slurpfood.models.folder import SavedModel, save_graphs, save_model
from slurpfood.runtime import graphs
from slurpfood.runtime.commands import Commands
from slurpfood.runtime.encoder import OnnxEncoder
from slurpfood.runtime.enrolled import EnrolledRecogniser
from slurpfood.runtime.folder import Part
from slurpfood.runtime.graphs import SMALL
from slurpfood.runtime.recogniser import CommandRecogniser
from slurpfood.runtime.steps import Encoder
from slurpfood_prep.errors import InputError

KIND = "enrolled"


class Enrolled(NamedTuple):
    """A backbone, and the commands as it heard them."""

    backbone: Backbone
    commands: Commands

    def as_part(self) -> Part:
        return Part(to_onnx(self.backbone), *self.commands.stored())

    def quick_encoder(self) -> Encoder:
        """On onnxruntime if it can be, which is four times as fast for a short clip."""
        try:
            return OnnxEncoder(to_onnx(self.backbone))
        except InputError:
            return BackboneEncoder(self.backbone)


class EnrolledModel(EnrolledRecogniser):
    """The `small` encoder searches the sound, and the `large` one has the last word.

    A model from release 0.1.0 has no small one, so its large one does both.
    """

    def __init__(self, large: Enrolled, small: Enrolled | None = None) -> None:
        self.large, self.small = large, small
        decides = BatchingRecogniser(large.commands, BackboneEncoder(large.backbone), FINDER)
        scout = small and CommandRecogniser(small.commands, small.quick_encoder(), FINDER)
        super().__init__(decides, scout)

    def parts(self) -> dict[str, Part]:
        small = {SMALL: self.small.as_part()} if self.small else {}
        return {graphs.LARGE: self.large.as_part(), **small}

    def save(self, folder: Path, card: str) -> None:
        """As ONNX graphs, unless an encoder has no such form."""
        try:
            parts = self.parts()
        except InputError:
            self._save_for_torch(folder, card)
        else:
            save_graphs(folder, graphs.ENROLLED, parts, card)

    def _save_for_torch(self, folder: Path, card: str) -> None:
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


@dataclass(frozen=True)
class BackboneEncoder:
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
