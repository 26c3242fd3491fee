"""What a clip means: a speech recogniser's hypotheses, read by sentence encoders."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slurpfood.config import checks
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.meaning.sentences import SentenceEncoder, as_spoken
from slurpfood.encoders.meaning.transcriber import Hypotheses, Transcriber, read_hypotheses
from slurpfood.encoders.precision import exact_inference
from slurpfood_prep.errors import InputError

FEWEST_BEAMS = 5
# A recogniser is too sure of its first choice, so its log-probabilities are divided by this.
TEMPERATURE = 2

Reader = Callable[[Sequence[str]], list[Tensor]]


class MeaningBackbone(Backbone):
    """Frozen throughout. A clip becomes one vector: the weighted mean of its hypotheses' vectors.

    Parameters
    ----------
    transcriber : Transcriber
    readers : sequence of SentenceEncoder
        Their vectors are joined end to end.
    hypotheses : int
        How many of the recogniser's best hypotheses count.
    """

    ignores_pauses = True

    def __init__(
        self, transcriber: Transcriber, readers: Sequence[SentenceEncoder], hypotheses: int
    ) -> None:
        super().__init__()
        self.transcriber = transcriber
        self.readers: Any = nn.ModuleList(readers)
        self.hypotheses = hypotheses
        self.width = sum(reader.width for reader in readers)

    @classmethod
    def from_sources(
        cls,
        recogniser: str | Path,
        sentence_encoders: str | Sequence[str],
        language: str = "en",
        hypotheses: int = FEWEST_BEAMS,
    ) -> Self:
        """Load a Whisper model and sentence-transformers models, by hub name or folder."""
        checks.whole_numbers({"hypotheses": hypotheses}, hypotheses=1)
        if not sentence_encoders:
            raise InputError("sentence_encoders must name at least one model")
        sources = [sentence_encoders] if isinstance(sentence_encoders, str) else sentence_encoders
        return cls(
            Transcriber.from_source(recogniser, language, max(hypotheses, FEWEST_BEAMS)),
            [SentenceEncoder.from_source(source) for source in sources],
            hypotheses,
        )

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        heard = [self.best(found) for found in self.transcriber.front_end_batch(clips)]
        return meanings(heard, [reader.read for reader in self.readers])

    def best(self, found: Tensor) -> Hypotheses:
        """The hypotheses that count, of those that the transcriber returned."""
        return read_hypotheses(found)[: self.hypotheses]

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        with exact_inference(self.device):
            heard = [[(text, 0.0)] for text in texts]
            return torch.cat(meanings(heard, [reader.read for reader in self.readers]))

    def settings(self) -> dict[str, Any]:
        return {name: part.settings() for name, part in self._parts().items()} | {
            "hypotheses": self.hypotheses
        }

    def front_end_settings(self) -> dict[str, Any]:
        parts = {name: part.front_end_settings() for name, part in self._parts().items()}
        return self.settings() | parts

    def save_files(self, folder: Path) -> None:
        for name, part in self._parts().items():
            part.save_files(folder / name)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        readers = [name for name in settings if name.startswith("reader_")]
        return cls(
            Transcriber.rebuild(settings["transcriber"], folder / "transcriber"),
            [SentenceEncoder.rebuild(settings[name], folder / name) for name in readers],
            settings["hypotheses"],
        )

    def _parts(self) -> dict[str, Backbone]:
        readers = {f"reader_{number}": reader for number, reader in enumerate(self.readers)}
        return {"transcriber": self.transcriber, **readers}


def meanings(heard: Sequence[Hypotheses], readers: Sequence[Reader]) -> list[Tensor]:
    """A unit vector `[1, width]` for each clip's hypotheses. Each distinct text is read once."""
    spoken = [[as_spoken(text) for text, _ in hypotheses] for hypotheses in heard]
    texts = list(dict.fromkeys(text for own in spoken for text in own))
    readings = zip(*(read(texts) for read in readers), strict=True)
    vectors = {text: torch.cat(parts, 1) for text, parts in zip(texts, readings, strict=True)}
    means = []
    for hypotheses, own in zip(heard, spoken, strict=True):
        rows = torch.cat([vectors[text] for text in own])
        weights = (rows.new_tensor([score for _, score in hypotheses]) / TEMPERATURE).softmax(0)
        means.append(F.normalize(weights[None] @ rows))
    return means
