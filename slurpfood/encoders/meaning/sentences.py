"""A sentence encoder: a text in, one unit vector out."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoConfig, AutoModel

from slurpfood.encoders.hub import load_pretrained, model_folder
from slurpfood.encoders.meaning.text import (
    TOKENIZER_FILE,
    TextModel,
    pretrained_tokenizer,
    read_tokenizer,
)
from slurpfood.encoders.pretrained import architecture
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json

POOLINGS = {"mean": "mean", "mean_tokens": "mean", "cls": "first", "cls_token": "first"}
SPARE_POSITIONS = 2  # RoBERTa and MPNet keep their first two for padding


class SentenceEncoder(TextModel):
    """A sentence-transformers model that takes the mean of its tokens, or the first of them."""

    def __init__(self, model: Any, tokenizer: Tokenizer, pooling: str) -> None:
        model.pooler = None
        super().__init__(model, tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(model.config.max_position_embeddings - SPARE_POSITIONS)
        self.pooling = pooling
        self.width = model.config.hidden_size

    @classmethod
    def from_source(cls, source: str | Path) -> Self:
        """Load a model by its hub name or folder."""
        folder = model_folder(source, needs=[TOKENIZER_FILE, "modules.json"])
        pooling = _pooling(folder, source)
        model = load_pretrained(AutoModel, folder, unused="pooler")
        return cls(model, pretrained_tokenizer(folder), pooling)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        model = AutoModel.from_config(AutoConfig.for_model(**architecture(settings["config"])))
        return cls(model, read_tokenizer(folder), settings["pooling"])

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"pooling": self.pooling}

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text).ids

    def encode(self, texts: Sequence[str]) -> Tensor:
        """`[texts, width]`. Only texts of equal length share a batch: none is padded."""
        tokens = [self.tokens(text) for text in texts]
        by_length = defaultdict(list)
        for index, ids in enumerate(tokens):
            by_length[len(ids)].append(index)
        vectors = torch.empty(len(texts), self.width, device=self.device)
        for indices in by_length.values():
            batch = torch.tensor([tokens[index] for index in indices], device=self.device)
            states = self.working_model()(input_ids=batch).last_hidden_state.float()
            pooled = states.mean(1) if self.pooling == "mean" else states[:, 0]
            vectors[indices] = F.normalize(pooled)
        return vectors


def _pooling(folder: Path, source: str | Path) -> str:
    if not (folder / "modules.json").is_file():
        raise InputError(f"{source} is not a sentence-transformers model: it has no modules.json")
    steps = {
        step["type"].split(".")[-1]: step["path"] for step in read_json(folder / "modules.json")
    }
    if set(steps) - {"Normalize"} != {"Transformer", "Pooling"}:
        raise InputError(f"{source} must be a Transformer and a Pooling, not {', '.join(steps)}")
    modes = read_json(folder / steps["Pooling"] / "config.json")
    flags = [key for key, is_on in modes.items() if key.startswith("pooling_mode_") and is_on]
    mode = str(modes.get("pooling_mode") or "+".join(flags).replace("pooling_mode_", ""))
    if mode not in POOLINGS:
        raise InputError(f"{source} must pool by the mean or the first token, not by {mode}")
    return POOLINGS[mode]
