"""What the speech recogniser and the sentence encoder share: a frozen model and its tokenizer."""

import copy
import functools
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoTokenizer

from slurpfood.encoders.base import identity_of
from slurpfood.encoders.meaning.eight_bits import in_eight_bits
from slurpfood.encoders.precision import has_bf16
from slurpfood.encoders.pretrained import config_of
from slurpfood_prep.digest import digest
from slurpfood_prep.errors import InputError

TOKENIZER_FILE = "tokenizer.json"


def read_tokenizer(folder: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{folder / TOKENIZER_FILE}: cannot be read: {error}") from error


def pretrained_tokenizer(folder: Path) -> Tokenizer:
    """A pretrained model's tokenizer, which older ones keep as a vocabulary and its merges."""
    if (folder / TOKENIZER_FILE).is_file():
        return read_tokenizer(folder)
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{folder}: its tokenizer cannot be read: {error}") from error
    files = tokenizer.vocab_files_names.values()
    if not any((folder / file).is_file() for file in files):  # then transformers makes an empty one
        raise InputError(f"{folder} has no tokenizer: it lacks {', '.join(files)}")
    return tokenizer.backend_tokenizer


class TextModel(nn.Module):
    """A frozen transformers model with its tokenizer. Weights are kept in bfloat16."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.config = config_of(model)
        self.model = model.requires_grad_(False).eval().bfloat16()
        self.tokenizer = tokenizer

    @property
    def device(self) -> torch.device:
        return self.model.device

    def working_model(self) -> Any:
        """The model as it is where bfloat16 is fast, and elsewhere a copy that suits the device."""
        # Not on a GPU, which sums in an order that depends on the batch: bfloat16 would show it.
        if self.device.type == "cpu" and has_bf16(self.device):
            return self.model.eval()
        return _working_copy(self.model, self.device)

    def settings(self) -> dict[str, Any]:
        return {"config": self.config}

    def front_end_settings(self) -> dict[str, Any]:
        vocabulary = digest(self.tokenizer.to_str())
        return self.settings() | {"tokenizer": vocabulary}

    def identity(self) -> str:
        return identity_of(self, self.front_end_settings())

    def save_files(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)


@functools.lru_cache(maxsize=4)
def _working_copy(model: Any, device: torch.device) -> Any:
    if device.type == "cpu":
        return in_eight_bits(model)
    return copy.deepcopy(model).to(device, torch.float32).eval()
