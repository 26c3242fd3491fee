"""The intent model: a backbone, pooling, and a linear head for each part of the label."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio.speech import FINDER, SpeechOnly, speech_mask
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.encoders.threads import map_on_cores
from slurpfood.models import any_pooling
from slurpfood.models.folder import SavedModel, load_model, save_model
from slurpfood.models.heads import Heads
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import MeanAndSpreadPooling, MeanPooling, normalised
from slurpfood.models.rejection import CUES, Gaussians, Judged, Rejection
from slurpfood.runtime.answer import Answer, Slots
from slurpfood.runtime.trained import refusal

KIND = "trained"
POOLING, REJECTION = "pooling.", "rejection."  # begin their tensors' names, beside the heads'


class IntentModel(nn.Module):
    """From the front end's features to a score for each of `labels`.

    Parameters
    ----------
    backbone : Backbone
    pooling : nn.Module
        From `(frames, lengths)` to `[clips, width]`, of any width.
    label_space : Labels
    speech_only : bool
        Drop the pauses before the front end.
    output_norm : bool
        Bring each clip's frames to zero mean and unit variance before they are pooled.

    Attributes
    ----------
    rejection : Rejection or None
        Set after training. Without one, `recognise` refuses only what is not speech.
    """

    kind = KIND

    def __init__(
        self,
        backbone: Backbone,
        pooling: nn.Module,
        label_space: Labels,
        speech_only: bool = True,
        output_norm: bool = True,
    ) -> None:
        super().__init__()
        self.output_norm = output_norm
        self.backbone = backbone
        self.pooling = pooling
        self.label_space = label_space
        self.labels = label_space.names
        self.speech_only = speech_only and not backbone.ignores_pauses
        width = any_pooling.pooled_width(pooling, backbone.width)
        stay_sparse = width == backbone.width and not output_norm
        apart = any_pooling.keeps_heads_apart(pooling, width, len(label_space.classes))
        self.heads = Heads(width, label_space, backbone.indicators if stay_sparse else 0, apart)
        self.rejection: Rejection | None = None
        self._judged: dict[Tensor, Tensor] | None = None

    @property
    def needs_speech(self) -> bool:
        return not self.rejection or self.rejection.needs_speech

    @property
    def has_fixed_vectors(self) -> bool:
        """Whether training leaves what `embed` returns as it is."""
        return self.backbone.is_frozen and any_pooling.is_fixed(self.pooling)

    @property
    def judged_pooling(self) -> nn.Module:
        return MeanPooling() if self.backbone.halfway is None else MeanAndSpreadPooling()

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
        return self._pooled(self.pooling, self._frames(features, lengths), lengths)

    def judged_vectors(self, features: Tensor, lengths: np.ndarray | Tensor) -> Tensor:
        """What `rejection` judges if `embed` is trained: the first of `Backbone.stages`, pooled.

        Learnt vectors are no measure of what is unknown, as they bring any speech near some label.
        """
        if self._judged and features in self._judged:
            return self._judged[features]
        stages = self.backbone.stages(features, torch.as_tensor(lengths).flatten())
        return self._pooled(self.judged_pooling, next(stages), lengths)

    @contextmanager
    def keeping_judged_vectors(self) -> Iterator[None]:
        """Within it, `judged_vectors` needs no second pass over features that were just encoded."""
        self._judged = {}
        try:
            yield
        finally:
            self._judged = None

    def _pooled(self, pooling: nn.Module, frames: Tensor, lengths: np.ndarray | Tensor) -> Tensor:
        vectors = any_pooling.pool(pooling, *self._with_counts(frames, lengths)).float()
        return vectors.view(len(lengths), -1, vectors.shape[1]).mean(1)

    def cues(self, features: Tensor, lengths: np.ndarray) -> Tensor:
        """`Judged.cues` of each example. A pair has the mean of its recordings'."""
        counts = self.backbone.output_lengths(torch.as_tensor(lengths).flatten())
        cues = torch.stack([counts.float(), self.backbone.in_language(features).float().cpu()], 1)
        return cues.view(len(lengths), -1, CUES).mean(1)

    def encode(self, features: Tensor, lengths: np.ndarray | Tensor) -> tuple[Tensor, Tensor]:
        """The frames that are pooled, and how many each recording has."""
        return self._with_counts(self._frames(features, lengths), lengths)

    def _frames(self, features: Tensor, lengths: np.ndarray | Tensor) -> Tensor:
        steps = torch.as_tensor(lengths).flatten()
        if self._judged is None or self.backbone._forward_hooks:  # `stages` may pass hooks by
            return self.backbone(features, steps)
        early, frames = self.backbone.stages(features, steps)
        self._judged[features] = self._pooled(self.judged_pooling, early, lengths)
        return frames

    def _with_counts(self, frames: Tensor, lengths: np.ndarray | Tensor) -> tuple[Tensor, Tensor]:
        counts = self.backbone.output_lengths(torch.as_tensor(lengths).flatten())
        return normalised(frames, counts) if self.output_norm else frames, counts

    def start_from_names(self, strength: float) -> None:
        """Begin with heads that match what was said against each class's own name."""
        names = [name for classes in self.label_space.classes.values() for name in classes]
        self.heads.start_from(strength * self.backbone.embed_texts(names))

    def heard(self, clip: np.ndarray) -> np.ndarray:
        """A mask of the samples that reach the front end."""
        return speech_mask(clip) if self.speech_only else np.ones(len(clip), bool)

    def log_probabilities(self, clips: Sequence[np.ndarray | Tensor]) -> Tensor:
        """`[clips, labels]` for samples from `load_audio`, heard as in training."""
        return self.outputs(clips)[1]

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """Each clip's likeliest label, unless it is not speech or is unlike every label."""
        if self.backbone.is_thread_safe and len(clips) > 1:
            return map_on_cores(self._answer, clips)
        return list(map(self._answer, clips))

    def _answer(self, clip: np.ndarray) -> Answer:
        return self._verdict(clip, *self.outputs([clip]))

    def _verdict(
        self,
        clip: np.ndarray,
        judged: Judged,
        log_probabilities: Tensor,
        slots: Slots | None = None,
    ) -> Answer:
        is_known = not self.rejection or bool(self.rejection.accepts(judged))
        reason = refusal(clip, FINDER, self.needs_speech, is_known)
        confidence, best = log_probabilities[0].exp().max(0)
        return Answer.of(self.labels[int(best)], float(confidence), reason, slots)

    def outputs(self, clips: Sequence[np.ndarray | Tensor]) -> tuple[Judged, Tensor]:
        """The clips as `rejection` judges them, and their `log_probabilities`."""
        device = self.heads.centre.device
        with exact_inference(device):
            whole = [torch.as_tensor(clip).numpy(force=True) for clip in clips]
            heard = map(SpeechOnly(), whole) if self.speech_only else whole
            samples = [torch.as_tensor(clip, device=device) for clip in heard]
            features = self.backbone.front_end_batch(samples)
            lengths = np.array([len(sequence) for sequence in features])
            padded = pad_sequence(features, batch_first=True)
            early, frames = self.backbone.stages(padded, torch.as_tensor(lengths))
            vectors = judged = self._pooled(self.pooling, frames, lengths)
            if not self.has_fixed_vectors:
                judged = self._pooled(self.judged_pooling, early, lengths)
            return Judged(judged, self.cues(padded, lengths)), self(vectors, None).log_softmax(1)

    def save(self, folder: Path, card: str) -> None:
        description, tensors = self._stored()
        save_model(folder, self.kind, description, [self.backbone], tensors, card)

    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        description = {
            "labels": asdict(self.label_space),
            "pooling": any_pooling.describe(self.pooling) | {"normalise": self.output_norm},
            "speech_only": self.speech_only,
        }
        tensors = self.heads.state_dict() | self.pooling.state_dict(prefix=POOLING)
        if self.rejection:
            description["rejection"] = self.rejection.settings()
            tensors |= {REJECTION + n: t for n, t in self.rejection.gaussians._asdict().items()}
        return description, tensors

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls.from_saved(load_model(folder))

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(KIND)
        about = saved.description
        model = cls(
            saved.backbones[0],
            any_pooling.rebuild(about["pooling"]),
            Labels(**about["labels"]),
            about.get("speech_only", True),  # a model from 0.1.0 has neither this nor a bias
            about["pooling"]["normalise"],
        )
        of_heads = {"bias": model.heads.bias, **saved.tensors}
        names = [name for name in of_heads if name.startswith(POOLING)]
        model.pooling.load_state_dict({n.removeprefix(POOLING): of_heads.pop(n) for n in names})
        if "rejection" in about:
            gaussians = Gaussians(*(of_heads.pop(REJECTION + name) for name in Gaussians._fields))
            model.rejection = Rejection(gaussians, **about["rejection"])
        model.heads.load_state_dict(of_heads)
        return model.eval()
