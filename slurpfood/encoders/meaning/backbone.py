"""What a clip means: a speech recogniser's hypotheses, as sentence vectors and n-grams."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slurpfood.config import checks
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.meaning.ngrams import ngram_indicators
from slurpfood.encoders.meaning.sentences import SentenceEncoder
from slurpfood.encoders.meaning.text import TextModel
from slurpfood.encoders.meaning.transcriber import Hypothesis, NBest, Transcriber
from slurpfood.encoders.precision import exact_inference
from slurpfood_prep.errors import InputError
from slurpfood_prep.text import as_spoken

FEWEST_BEAMS = 5
# A recogniser is too sure of its first choice, so its log-probabilities are divided by this.
TEMPERATURE = 2

Encode = Callable[[Sequence[str]], Tensor]


class MeaningBackbone(Backbone):
    """Frozen throughout. A clip becomes one vector: the weighted mean of its hypotheses' vectors.

    Parameters
    ----------
    transcriber : Transcriber
    sentence_encoders : sequence of SentenceEncoder
        Their vectors are joined end to end.
    hypotheses : int
        How many of the recogniser's best hypotheses count.
    ngram_buckets : int
        How many indicators of character n-grams follow the sentence vectors.
    """

    ignores_pauses = True

    def __init__(
        self,
        transcriber: Transcriber,
        sentence_encoders: Sequence[SentenceEncoder],
        hypotheses: int,
        ngram_buckets: int = 0,
    ) -> None:
        super().__init__()
        self.transcriber = transcriber
        self.readers: Any = nn.ModuleList(sentence_encoders)  # as stored weights name them
        self.hypotheses, self.indicators = hypotheses, ngram_buckets
        self.width = sum(encoder.width for encoder in sentence_encoders) + ngram_buckets

    @classmethod
    def from_sources(
        cls,
        recogniser: str | Path,
        sentence_encoders: str | Sequence[str] | None = None,
        language: str = "en",
        hypotheses: int = FEWEST_BEAMS,
        ngram_buckets: int = 0,
    ) -> Self:
        """Load a Whisper model and sentence-transformers models, by hub name or folder."""
        counts = {"hypotheses": hypotheses, "ngram_buckets": ngram_buckets}
        checks.whole_numbers(counts, hypotheses=1, ngram_buckets=0)
        if not (sentence_encoders or ngram_buckets):
            raise InputError("ngram_buckets is 0, so sentence_encoders must name a model")
        sources = [sentence_encoders] if isinstance(sentence_encoders, str) else sentence_encoders
        return cls(
            Transcriber.from_source(recogniser, language, max(hypotheses, FEWEST_BEAMS)),
            [SentenceEncoder.from_source(source) for source in sources or ()],
            hypotheses,
            ngram_buckets,
        )

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        n_bests = [n_best[: self.hypotheses] for n_best in self.transcriber.transcribe(clips)]
        features = features_of(n_bests, self._encoders(), self.indicators)
        return [own.to(self.device) for own in features]

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return features[..., :-1]

    def in_language(self, features: Tensor) -> Tensor:
        return features[:, 0, -1]

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        if not self.readers:
            raise InputError("name_prior needs sentence_encoders, as --encoder=meaning has")
        n_bests = [[Hypothesis(text)] for text in texts]
        with exact_inference(self.device):
            return embed(n_bests, self._encoders(), self.indicators).to(self.device)

    def settings(self) -> dict[str, Any]:
        own = {"hypotheses": self.hypotheses, "ngram_buckets": self.indicators}
        return {name: part.settings() for name, part in self._parts().items()} | own

    def front_end_settings(self) -> dict[str, Any]:
        parts = {name: part.front_end_settings() for name, part in self._parts().items()}
        return self.settings() | parts

    def save_files(self, folder: Path) -> None:
        for name, part in self._parts().items():
            part.save_files(folder / name)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        names = [name for name in settings if name.startswith("reader_")]
        return cls(
            Transcriber.rebuild(settings["transcriber"], folder / "transcriber"),
            [SentenceEncoder.rebuild(settings[name], folder / name) for name in names],
            settings["hypotheses"],
            settings.get("ngram_buckets", 0),
        )

    def _encoders(self) -> list[Encode]:
        return [encoder.encode for encoder in self.readers]

    def _parts(self) -> dict[str, TextModel]:
        encoders = {f"reader_{number}": encoder for number, encoder in enumerate(self.readers)}
        return {"transcriber": self.transcriber, **encoders}


def features_of(
    n_bests: Sequence[NBest], encoders: Sequence[Encode], ngram_buckets: int
) -> list[Tensor]:
    """One step for each clip: its vector, and last the probability that it is in the language."""
    in_language = torch.tensor([[n_best[0].in_language] for n_best in n_bests])
    return list(torch.cat([embed(n_bests, encoders, ngram_buckets), in_language], 1).split(1))


def embed(n_bests: Sequence[NBest], encoders: Sequence[Encode], ngram_buckets: int) -> Tensor:
    """`[clips, width]` on the CPU: a unit vector from the `encoders`, and then the n-grams."""
    spoken = [[as_spoken(hypothesis.text) for hypothesis in n_best] for n_best in n_bests]
    texts = list(dict.fromkeys(text for own in spoken for text in own))
    parts = [encode(texts).cpu() for encode in encoders]
    rows = torch.cat([*parts, ngram_indicators(texts, ngram_buckets)], 1)
    vectors = dict(zip(texts, rows, strict=True))
    means = torch.stack(
        [
            _posteriors(n_best) @ torch.stack([vectors[text] for text in own])
            for n_best, own in zip(n_bests, spoken, strict=True)
        ]
    )
    sentences, ngrams = means.tensor_split([means.shape[1] - ngram_buckets], 1)
    return torch.cat([F.normalize(sentences), ngrams], 1)


def _posteriors(n_best: NBest) -> Tensor:
    scores = torch.tensor([hypothesis.log_probability for hypothesis in n_best])
    return (scores / TEMPERATURE).softmax(0)
