"""The recogniser that `slurpfood enroll` makes: its answers, and how it is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from slurpfood.audio.speech import has_speech
from slurpfood.audio.stationarity import is_stationary
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.enrolment.degradation import DegradationEstimator
from slurpfood.enrolment.verification import Verifier
from slurpfood.kshot.matcher import Matcher
from slurpfood.kshot.steps import as_steps, padded_speech
from slurpfood.kshot.warping import numpy_on_one_thread
from slurpfood.kshot.whitening import Whitening
from slurpfood.models.folder import SavedModel, save_model
from slurpfood.runtime.answer import Answer, Reason

KIND = "enrolled"
CONFIDENCE_SLOPE = 20  # a closeness 0.15 above the threshold gives a confidence of 0.95


@dataclass
class EnrolledModel:
    """Answers with the likeliest intent, unless the clip's closeness to it is under `threshold`."""

    backbone: Backbone
    labels: list[str]
    matcher: Matcher
    verifier: Verifier
    threshold: float
    always_answers: bool = False

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """An answer for each clip. Its confidence is a half at the threshold."""
        answers = [Answer.of(None, 0.0, "no_speech")] * len(clips)
        sounds = [index for index, clip in enumerate(clips) if not is_stationary(clip)]
        if not sounds:
            return answers
        speech = [torch.from_numpy(padded_speech()(clips[index])) for index in sounds]
        with exact_inference(self.backbone.device):
            steps = list(map(as_steps, self.backbone.front_end_batch(speech)))
        for index, label, closeness in zip(sounds, *self.judge(steps), strict=True):
            confidence = float(expit(CONFIDENCE_SLOPE * (closeness - self.threshold)))
            reason: Reason | None = None
            if closeness < self.threshold and not self.always_answers:
                reason = "no_match" if has_speech(clips[index]) else "no_speech"
            answers[index] = Answer.of(label, confidence, reason)
        return answers

    @numpy_on_one_thread()
    def judge(self, clips: Sequence[Tensor]) -> tuple[list[str], np.ndarray]:
        """The likeliest intent of each encoded clip, and the clip's closeness to it."""
        comparison = self.matcher.compare(clips)
        intents = self.matcher.scores(comparison).argmax(axis=1)
        closeness = self.verifier.closeness(self.matcher, comparison, intents)
        return [self.labels[intent] for intent in intents], closeness

    def save(self, folder: Path, card: str) -> None:
        matcher = self.matcher
        tensors = {
            **matcher.whitening._asdict(),
            "templates": torch.cat(matcher.templates),
            "lengths": [len(template) for template in matcher.templates],
            "intents": matcher.intents,
            "likeness": matcher.similarity,
            "weights": matcher.weights,
            "usual": self.verifier.mean_profiles,
            "flaw_direction": self.verifier.degradation.direction,
        }
        description = {
            "labels": self.labels,
            "threshold": self.threshold,
            "always_answers": self.always_answers,
            "flaw_offset": self.verifier.degradation.offset,
        }
        tensors = {name: torch.as_tensor(values) for name, values in tensors.items()}
        save_model(folder, KIND, description, [self.backbone], tensors, card)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(KIND)
        tensors, labels = saved.tensors, saved.description["labels"]
        matcher = Matcher(
            Whitening(tensors["mean"], tensors["projection"]),
            list(tensors["templates"].split(tensors["lengths"].tolist())),
            *(tensors[name].numpy() for name in ("intents", "likeness", "weights")),
        )
        if len(labels) != matcher.weights.shape[1]:
            raise ValueError(
                f"it lists {len(labels)} labels for {matcher.weights.shape[1]} intents"
            )
        degradation = DegradationEstimator(
            tensors["flaw_direction"].numpy(), float(saved.description["flaw_offset"])
        )
        model = cls(
            saved.backbones[0],
            labels,
            matcher,
            Verifier(tensors["usual"].numpy(), degradation),
            float(saved.description["threshold"]),
            saved.description["always_answers"],
        )
        model.judge(matcher.templates[:1])  # compiles DTW now, so that the first answer is quick
        return model
