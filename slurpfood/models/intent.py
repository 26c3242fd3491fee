"""The intent model: a backbone, pooling, and a linear head for each part of the label."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio.speech import SpeechOnly, speech_mask
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.models.folder import SavedModel, load_model, save_model
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import Pooling

KIND = "trained"


class Heads(nn.Module):
    """Scores each answer as the sum of its parts' log-probabilities.

    So the negative of the right answer's score is the sum of the heads' losses.
    """

    centre: Tensor
    scale: Tensor
    parts: Tensor
    prior: Tensor

    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__()
        self.sizes = [len(names) for names in labels.classes.values()]
        outputs = sum(self.sizes)
        self.linear = nn.Linear(width, outputs, bias=False)
        # The paper's head has none, and needs none until `standardise_for` centres the vectors.
        self.bias = nn.Parameter(torch.zeros(outputs), requires_grad=False)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("parts", _parts(labels), persistent=False)
        self.register_buffer("prior", torch.zeros(outputs, width), persistent=False)

    def standardise_for(self, vectors: Tensor) -> None:
        """Fit to a frozen backbone's vectors, whose large shared offset would slow learning."""
        spread = vectors.std(0, correction=0)
        self.centre.copy_(vectors.mean(0))
        self.scale.copy_(1 / spread.clamp(min=0.01 * float(spread.mean()) + 1e-8))
        self.bias.requires_grad_(True)

    @torch.no_grad()
    def start_from(self, directions: Tensor) -> None:
        """Score each class by its direction among the vectors, until training says otherwise."""
        self.linear.weight.copy_(self.prior.copy_(directions / self.scale))

    def penalty(self) -> Tensor:
        """Half the squared distance from the prior, as if the vectors had unit length."""
        return (self.linear.weight - self.prior).square().sum() * self.linear.in_features / 2

    def forward(self, vectors: Tensor) -> Tensor:
        # Adam moves all weights alike, so one bias keeps up only at the length of a whole vector.
        bias = self.bias * self.linear.in_features**0.5
        logits = self.linear((vectors - self.centre) * self.scale) + bias
        if len(self.sizes) == 1:
            return logits.log_softmax(1)
        heads = torch.cat([head.log_softmax(1) for head in logits.split(self.sizes, 1)], 1)
        return heads[:, self.parts].sum(2)


def _parts(labels: Labels) -> Tensor:
    """`[answers, heads]`: where each answer's classes are among all the heads' outputs."""
    outputs = [(head, name) for head, names in enumerate(labels.classes.values()) for name in names]
    places = {output: place for place, output in enumerate(outputs)}
    answers = labels.answers.values()
    return torch.tensor([[places[part] for part in enumerate(answer)] for answer in answers])


class IntentModel(nn.Module):
    """From the front end's features to a score for each of `labels`."""

    def __init__(
        self, backbone: Backbone, pooling: Pooling, label_space: Labels, speech_only: bool = True
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.pooling = pooling
        self.label_space = label_space
        self.labels = label_space.names
        self.speech_only = speech_only and not backbone.ignores_pauses
        self.heads = Heads(backbone.width, label_space)

    def forward(self, features: Tensor, lengths: np.ndarray | Tensor | None) -> Tensor:
        """Score a batch. Without `lengths`, `features` are what `embed` returned earlier."""
        vectors = features if lengths is None else self.embed(features, lengths)
        with torch.autocast(vectors.device.type, enabled=False):
            return self.heads(vectors)

    def embed(self, features: Tensor, lengths: np.ndarray | Tensor) -> Tensor:
        """One vector for each example.

        `lengths` is `[examples]`, or `[examples, 2]` for pairs, whose two recordings are encoded
        apart and then averaged.
        """
        steps = torch.as_tensor(lengths).flatten()
        vectors = self.pooling(self.backbone(features, steps), steps)
        return vectors.view(len(lengths), -1, vectors.shape[1]).mean(1)

    def start_from_names(self, strength: float) -> None:
        """Begin with heads that match what was said against each class's own name."""
        names = [name for classes in self.label_space.classes.values() for name in classes]
        self.heads.start_from(strength * cast(Any, self.backbone).read(names))

    def heard(self, clip: np.ndarray) -> np.ndarray:
        """A mask of the samples that reach the front end."""
        return speech_mask(clip) if self.speech_only else np.ones(len(clip), bool)

    def log_probabilities(self, clips: Sequence[np.ndarray | Tensor]) -> Tensor:
        """`[clips, labels]` for samples from `load_audio`, heard as in training."""
        device = self.heads.centre.device
        with exact_inference(device):
            whole = [torch.as_tensor(clip).numpy(force=True) for clip in clips]
            heard = map(SpeechOnly(), whole) if self.speech_only else whole
            samples = [torch.as_tensor(clip, device=device) for clip in heard]
            features = self.backbone.front_end_batch(samples)
            lengths = np.array([len(sequence) for sequence in features])
            return self(pad_sequence(features, batch_first=True), lengths).log_softmax(1)

    def save(self, folder: Path, card: str) -> None:
        description = {
            "labels": asdict(self.label_space),
            "pooling": asdict(self.pooling),
            "speech_only": self.speech_only,
        }
        save_model(folder, KIND, description, [self.backbone], self.heads.state_dict(), card)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls.from_saved(load_model(folder))

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(KIND)
        about = saved.description
        pooling, labels = Pooling(**about["pooling"]), Labels(**about["labels"])
        # A model from 0.1.0 has neither that key nor a bias.
        model = cls(saved.backbones[0], pooling, labels, about.get("speech_only", True))
        model.heads.load_state_dict({"bias": model.heads.bias, **saved.tensors})
        return model.eval()
