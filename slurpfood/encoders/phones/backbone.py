"""Speech as a string of phones, read by an embedding, a convolution and an LSTM."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.phones.allosaurus import ANY_LANGUAGE, Allosaurus, fetch_allosaurus
from slurpfood.encoders.phones.ctc import CtcModel
from slurpfood.paths import user_cache
from slurpfood_prep.errors import InputError

NOTHING_HEARD = 0  # stands for an empty string; phones are numbered from 1
WIDTH = 256
KERNEL_PHONES = 3


class CnnLstm(nn.Module):
    """Turn padded strings of symbols, `[clips, steps]`, into `[clips, steps, WIDTH]`.

    Examples
    --------
    >>> CnnLstm(symbols=40, lstm_layers=1)(torch.tensor([[7, 3, 9]]), torch.tensor([3])).shape
    torch.Size([1, 3, 256])
    """

    def __init__(self, symbols: int, lstm_layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, WIDTH)
        self.convolution = nn.Conv1d(WIDTH, WIDTH, KERNEL_PHONES, padding="same")
        self.lstm = nn.LSTM(WIDTH, WIDTH, lstm_layers, batch_first=True)

    def forward(self, strings: Tensor, lengths: Tensor) -> Tensor:
        is_real = (torch.arange(strings.shape[1]) < lengths[:, None]).to(strings.device)
        # Zeroed padding looks to the convolution like the end of a lone string, and the LSTM
        # only looks back, so nothing needs packing.
        embedded = self.embedding(strings) * is_real[..., None]
        return self.lstm(self.convolution(embedded.mT).relu().mT)[0]


class PhoneBackbone(Backbone):
    """A frozen phone recogniser as the front end, and a `CnnLstm` as the encoder."""

    width = WIDTH

    def __init__(self, transcriber: Allosaurus | CtcModel, lstm_layers: int = 1) -> None:
        super().__init__()
        if lstm_layers not in (1, 2):
            raise InputError(f"lstm_layers must be 1 or 2, not {lstm_layers!r}")
        self.transcriber, self.lstm_layers = transcriber, lstm_layers
        self.encoder = CnnLstm(transcriber.symbol_count, lstm_layers)

    @classmethod
    def from_source(
        cls,
        source: str,
        lstm_layers: int = 1,
        language: str = ANY_LANGUAGE,
        cache_folder: str | Path | None = None,
    ) -> Self:
        """Load a phone recogniser and put an untrained encoder after it.

        Parameters
        ----------
        source : str
            `allosaurus`, the folder of an Allosaurus model, or the hub name or folder of a
            Hugging Face CTC model.
        lstm_layers : int
            1 or 2.
        language : str
            An ISO 639-3 code keeps Allosaurus to that language's phones; `ipa` allows them all.
        cache_folder : str or Path, optional
            Where Allosaurus's weights are kept; the user's cache by default.
        """
        folder = Path(source).expanduser()
        if source == "allosaurus":
            folder = fetch_allosaurus(cache_folder or user_cache())
        if source == "allosaurus" or (folder / "am_config.json").exists():
            return cls(Allosaurus.from_folder(folder, language), lstm_layers)
        if language != ANY_LANGUAGE:
            raise InputError(f"phone_language={language} is only for Allosaurus, not for {source}")
        return cls(CtcModel.from_source(source), lstm_layers)

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    @torch.no_grad()
    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        return [
            phones if len(phones) else phones.new_tensor([NOTHING_HEARD])
            for phones in self.transcriber.transcribe(clips)
        ]

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return self.encoder(features, lengths)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.transcriber.eval()
        return self

    def settings(self) -> dict[str, Any]:
        return {**self.front_end_settings(), "lstm_layers": self.lstm_layers}

    def front_end_settings(self) -> dict[str, Any]:
        return {"kind": type(self.transcriber).__name__, "model": self.transcriber.settings()}

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        build = Allosaurus if settings["kind"] == Allosaurus.__name__ else CtcModel.rebuild
        return cls(build(**settings["model"]), settings["lstm_layers"])
