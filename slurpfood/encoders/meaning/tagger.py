"""A speech recogniser, then a text encoder that is fine-tuned and gives a frame for each token."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.depth import Freezing, used_and_frozen
from slurpfood.encoders.hub import load_pretrained, model_folder
from slurpfood.encoders.meaning.backbone import FEWEST_BEAMS
from slurpfood.encoders.meaning.sentences import SPARE_POSITIONS
from slurpfood.encoders.meaning.text import TOKENIZER_FILE, pretrained_tokenizer, read_tokenizer
from slurpfood.encoders.meaning.transcriber import Transcriber
from slurpfood.encoders.pretrained import architecture, config_of
from slurpfood_prep.errors import InputError
from slurpfood_prep.words import can_spell_numbers, words_of

NO_TOKEN = -1  # where a word starts that is past the encoder's limit
MOST_WITH_DIGITS = 0.005  # of the sentences of a corpus that spells its numbers out


class Tokens(NamedTuple):
    """A sentence's token ids, and the place among them where each word starts."""

    ids: Tensor
    starts: Tensor


class TaggerBackbone(Backbone):
    """The front end transcribes a clip into token ids, and the encoder reads those.

    Parameters
    ----------
    transcriber : Transcriber
    model, tokenizer
        One of transformers' models of BERT's kind, and its tokenizer.
    language : str
    spells_numbers : bool
        Whether digits are read as words.
    """

    ignores_pauses = True
    hypotheses = 1

    def __init__(
        self,
        transcriber: Transcriber,
        model: Any,
        tokenizer: Tokenizer,
        language: str,
        spells_numbers: bool = False,
    ) -> None:
        super().__init__()
        model.pooler = None
        tokenizer.no_padding()
        tokenizer.enable_truncation(model.config.max_position_embeddings - SPARE_POSITIONS)
        self.transcriber, self.model, self.tokenizer = transcriber, model, tokenizer
        self.language, self.spells_numbers = language, spells_numbers
        self.width = model.config.hidden_size

    @classmethod
    def from_sources(
        cls,
        recogniser: str | Path,
        text_encoder: str | Path,
        language: str = "en",
        frozen_layers: Freezing = 0,
    ) -> Self:
        """Load a Whisper model and a text encoder, by hub name or folder."""
        folder = model_folder(text_encoder, needs=TOKENIZER_FILE)
        model = load_pretrained(AutoModel, folder, unused="pooler")
        if model.config.is_encoder_decoder or not hasattr(model, "embeddings"):
            kind = model.config.model_type
            raise InputError(f"{text_encoder} is a {kind} model, not a text encoder such as BERT")
        # Embeddings stay as they are, so that words which training lacks keep their neighbours.
        model.embeddings.requires_grad_(False)
        layers = next(part for part in model.modules() if isinstance(part, nn.ModuleList))
        layers[: used_and_frozen("last", frozen_layers, len(layers))[1]].requires_grad_(False)
        transcriber = Transcriber.from_source(recogniser, language, FEWEST_BEAMS)
        return cls(transcriber, model, pretrained_tokenizer(folder), language)

    @property
    def numbers_in(self) -> str | None:
        return self.language if self.spells_numbers else None

    def write_numbers_like(self, transcripts: Iterable[str]) -> None:
        """Whisper writes digits. If the corpus does not, they will be spelt out."""
        has_digits = [bool(re.search(r"\d", text)) for text in transcripts]
        is_rare = sum(has_digits) <= MOST_WITH_DIGITS * len(has_digits)
        self.spells_numbers = is_rare and can_spell_numbers(self.language)

    def words(self, text: str) -> list[str]:
        return words_of(text, self.numbers_in)

    def tokens(self, words: Sequence[str]) -> Tokens:
        encoded = self.tokenizer.encode(" ".join(words))
        read = max((stop for _, stop in encoded.offsets), default=0)  # characters
        starts, offset = [], 0
        for word in words:  # one that the tokenizer drops borrows the sentence's first token
            starts.append((encoded.char_to_token(offset) or 0) if offset < read else NO_TOKEN)
            offset += len(word) + 1
        return Tokens(torch.tensor(encoded.ids), torch.tensor(starts, dtype=torch.long))

    def hear(self, clips: Sequence[Tensor]) -> list[list[str]]:
        """The words of each clip."""
        return [self.words(n_best[0].text) for n_best in self.transcriber.transcribe(clips)]

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        return [self.tokens(words).ids.to(self.device) for words in self.hear(clips)]

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        if self.training:
            is_token = (torch.arange(features.shape[1]) < lengths[:, None]).to(features.device)
            return self.model(input_ids=features, attention_mask=is_token).last_hidden_state
        # Many recordings say the same, so each text is read once, beside others of its length.
        frames = torch.zeros(*features.shape, self.width, device=features.device)
        for length in lengths.unique().tolist():
            rows = (lengths == length).nonzero()[:, 0]
            texts, which = features[rows, :length].unique(dim=0, return_inverse=True)
            frames[rows, :length] = self.model(input_ids=texts).last_hidden_state.float()[which]
        return frames

    def settings(self) -> dict[str, Any]:
        return {
            "transcriber": self.transcriber.settings(),
            "config": config_of(self.model),
            "language": self.language,
            "spells_numbers": self.spells_numbers,
        }

    def save_files(self, folder: Path) -> None:
        self.transcriber.save_files(folder / "transcriber")
        self.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        return cls(
            Transcriber.rebuild(settings["transcriber"], folder / "transcriber"),
            AutoModel.from_config(AutoConfig.for_model(**architecture(settings["config"]))),
            read_tokenizer(folder),
            settings["language"],
            settings["spells_numbers"],
        )
