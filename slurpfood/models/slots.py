"""The slot model: an intent model that also tags the words that it reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from slurpfood.encoders.meaning.tagger import NO_TOKEN, TaggerBackbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.models.crf import Lattice
from slurpfood.models.folder import SavedModel
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import MeanPooling
from slurpfood.models.rejection import Judged
from slurpfood.models.tagging import TagHead
from slurpfood.runtime.answer import Answer
from slurpfood_prep.entities import Entity, as_slots
from slurpfood_prep.tagged import Tagged

TAGS = "tags."  # begins the names of the tag head's tensors


class Reading(NamedTuple):
    """What the model makes of a batch of sentences."""

    vectors: Tensor
    intents: Tensor  # log-probabilities
    tags: Lattice


class SlotModel(IntentModel):
    """The mean of a sentence's tokens gives its intent, and each word's first token its tag."""

    kind = "slots"
    backbone: TaggerBackbone

    def __init__(
        self,
        backbone: TaggerBackbone,
        label_space: Labels,
        slot_types: Sequence[str],
        least_confidence: float = 0,
    ) -> None:
        super().__init__(backbone, MeanPooling(), label_space, speech_only=False, output_norm=False)
        self.tags = TagHead(backbone.width, len(self.labels), slot_types, least_confidence)

    def forward(
        self, features: Tensor, lengths: np.ndarray | Tensor | None, starts: Tensor | None = None
    ) -> Any:
        """A `Reading` if it is told at which token each word `starts`; otherwise, the intents."""
        if starts is None or lengths is None:
            return super().forward(features, lengths)
        frames, counts = self.encode(features, lengths)
        with torch.autocast(frames.device.type, enabled=False):
            frames, starts = frames.float(), starts.to(frames.device)
            vectors = self.pooling(frames, counts)
            intents = self.heads(vectors)
            words = frames.take_along_dim(starts.clamp(min=0)[..., None], 1)
            tags = self.tags(words, starts != NO_TOKEN, intents.detach().softmax(1))
        return Reading(vectors, intents, tags)

    def entities(self, reading: Reading, sentences: Sequence[list[str]]) -> list[list[Entity]]:
        """Those of each sentence, given its words."""
        found = zip(sentences, self.tags.spans(reading.tags), strict=True)
        return [Tagged(words, spans).entities for words, spans in found]

    def _answer(self, clip: np.ndarray) -> Answer:
        device = self.heads.centre.device
        with exact_inference(device):
            (words,) = self.backbone.hear([torch.as_tensor(clip, device=device)])
            ids, starts = self.backbone.tokens(words)
            lengths = np.array([len(ids)])
            reading = self(ids[None].to(device), lengths, starts[None])
            slots = as_slots(self.entities(reading, [words])[0])
        judged = Judged(reading.vectors, self.cues(ids[None], lengths))
        return self._verdict(clip, judged, reading.intents.log_softmax(1), slots)

    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        description, tensors = super()._stored()
        slots = {"slot_types": self.tags.types, "least_confidence": self.tags.least_confidence}
        return description | {"slots": slots}, tensors | self.tags.state_dict(prefix=TAGS)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(cls.kind)
        tensors = dict(saved.tensors)
        own = {n.removeprefix(TAGS): tensors.pop(n) for n in saved.tensors if n.startswith(TAGS)}
        plain = IntentModel.from_saved(saved._replace(kind=IntentModel.kind, tensors=tensors))
        backbone: Any = plain.backbone
        with torch.random.fork_rng(devices=[]):
            model = cls(backbone, plain.label_space, **saved.description["slots"])
        model.heads, model.rejection = plain.heads, plain.rejection
        model.tags.load_state_dict(own)
        return model.eval()
