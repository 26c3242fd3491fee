"""The recogniser that `slurpfood enroll` makes: its answers, and how it is kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from scipy.special import expit

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.kernels import exact_inference
from slurpfood.kshot.closeness import Yardstick
from slurpfood.kshot.frame_space import FrameSpace
from slurpfood.kshot.matcher import Matcher
from slurpfood.kshot.speech import SpeechOnly, is_steady
from slurpfood.kshot.templates import as_steps
from slurpfood.model_folder import SavedModel, save_model

KIND = "enrolled"
CONFIDENCE_SLOPE = 20  # a closeness 0.15 above the threshold gives a confidence of 0.95


@dataclass
class EnrolledModel:
    """Answers with the likeliest intent, unless the clip's closeness to it is under `threshold`."""

    backbone: Backbone
    labels: list[str]
    matcher: Matcher
    yardstick: Yardstick
    threshold: float

    def recognise(self, clip: np.ndarray) -> tuple[str | None, float]:
        """An intent or None, and a confidence, which is below a half exactly when it is None."""
        if is_steady(clip):
            return None, 0.0
        with exact_inference(self.backbone.device):
            frames = self.backbone.front_end(torch.from_numpy(SpeechOnly()(clip)))
        comparison = self.matcher.compare([as_steps(frames)])
        intent = self.matcher.scores(comparison).argmax(axis=1)
        margin = self.yardstick.closeness(self.matcher, comparison, intent)[0] - self.threshold
        label = self.labels[intent[0]] if margin >= 0 else None
        return label, float(expit(CONFIDENCE_SLOPE * margin))

    def save(self, folder: Path, card: str) -> None:
        matcher = self.matcher
        tensors = {
            **matcher.space._asdict(),
            "templates": torch.cat(matcher.templates),
            "lengths": [len(template) for template in matcher.templates],
            "intents": matcher.intents,
            "likeness": matcher.likeness,
            "weights": matcher.weights,
            "usual": self.yardstick.usual,
        }
        description = {"labels": self.labels, "threshold": self.threshold}
        tensors = {name: torch.as_tensor(values) for name, values in tensors.items()}
        save_model(folder, KIND, description, [self.backbone], tensors, card)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(KIND)
        tensors, labels = saved.tensors, saved.description["labels"]
        matcher = Matcher(
            FrameSpace(tensors["mean"], tensors["projection"]),
            list(tensors["templates"].split(tensors["lengths"].tolist())),
            *(tensors[name].numpy() for name in ("intents", "likeness", "weights")),
        )
        if len(labels) != matcher.weights.shape[1]:
            raise ValueError(
                f"it lists {len(labels)} labels for {matcher.weights.shape[1]} intents"
            )
        yardstick = Yardstick(tensors["usual"].numpy())
        return cls(
            saved.backbones[0], labels, matcher, yardstick, float(saved.description["threshold"])
        )
