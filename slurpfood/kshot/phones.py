"""The paper's k-shot system: phone strings into a CNN-LSTM that a Brain trains on each draw."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import speechbrain as sb
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from slurpfood.config import checks
from slurpfood.encoders.phones.backbone import WIDTH, CnnLstm, PhoneBackbone
from slurpfood.features.cache import CachedFrontEnd
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.phone_units import PhoneUnits
from slurpfood.models.pooling import MeanPooling

SCORING_BATCH_SIZE = 128

Batch = tuple[Tensor, Tensor, Tensor]  # padded strings, their lengths, their intents' numbers


class Network(nn.Module):
    """A `CnnLstm`, the mean of its outputs, and a linear layer."""

    def __init__(self, symbol_count: int, lstm_layers: int, intent_count: int) -> None:
        super().__init__()
        self.encoder = CnnLstm(symbol_count, lstm_layers)
        self.pooling = MeanPooling()
        self.head = nn.Linear(WIDTH, intent_count)

    def forward(self, strings: Tensor, lengths: Tensor) -> Tensor:
        strings = strings.to(self.head.weight.device)
        return self.head(self.pooling(self.encoder(strings, lengths), lengths))


class PhoneBrain(sb.Brain):
    """Trains a `Network` with a learning rate that falls in a straight line to zero."""

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        strings, lengths, _ = batch
        return self.modules.network(strings, lengths)

    def compute_objectives(self, logits: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        _, _, intents = batch
        return F.cross_entropy(logits, intents.to(logits.device))

    def on_fit_batch_start(self, batch: Batch, should_step: bool) -> None:
        done = self.optimizer_step / self.hparams.steps
        self.optimizer.param_groups[0]["lr"] = self.hparams.lr * (1 - done)

    def on_fit_start(self) -> None:
        self.distributed_launch = False  # under torchrun, a draw belongs to one process
        super().on_fit_start()


class PhoneClassifier(Classifier):
    """Hears each recording as phones once, and trains a new `Network` on every draw.

    The last epoch is always the one used: choosing one on dev speakers gained nothing.

    Parameters
    ----------
    backbone : PhoneBackbone
        Gives the phones, and the number of LSTM layers.
    cache_folder : str or Path
    run_options : dict
        SpeechBrain's, such as `device`.
    number_of_epochs, batch_size, lr
        As in SpeechBrain. The optimiser is Adam.
    least_steps : int
        A small draw gets more epochs, until it has had this many batches.
    phone_units : int
        How many runs of phones SentencePiece may join into units. 0 leaves the phones single.
    """

    def __init__(
        self,
        backbone: PhoneBackbone,
        cache_folder: str | Path,
        run_options: dict[str, Any],
        number_of_epochs: int,
        batch_size: int,
        lr: float,
        least_steps: int,
        phone_units: int,
    ) -> None:
        self.backbone, self.cache_folder = backbone, cache_folder
        # No draw leaves a checkpoint, so `test_only` would score random weights.
        self.run_options = run_options | {"noprogressbar": True, "test_only": False}
        self.number_of_epochs, self.batch_size, self.lr = number_of_epochs, batch_size, lr
        self.least_steps, self.phone_units = least_steps, phone_units
        checks.whole_numbers(
            vars(self), number_of_epochs=1, batch_size=1, least_steps=0, phone_units=0
        )
        checks.positive(vars(self), "lr")

    def encode(self, recordings: pd.DataFrame) -> None:
        paths = recordings["wav"].tolist()
        front_end = CachedFrontEnd(self.backbone.to(self.run_options["device"]), self.cache_folder)
        front_end.fill(paths)
        self.phones = dict(zip(paths, front_end(paths), strict=True))

    def fit(self, recordings: pd.DataFrame, seed: int, dev: pd.DataFrame | None = None) -> None:
        numbers, intents = pd.factorize(recordings["intent"], sort=True)
        self.intents = intents.tolist()
        phones = [self.phones[path] for path in recordings["wav"]]
        self.units = PhoneUnits(phones, self.phone_units) if self.phone_units else None
        symbol_count = len(self.units) if self.units else self.backbone.transcriber.symbol_count

        torch.manual_seed(seed)
        self.network = Network(symbol_count, self.backbone.lstm_layers, len(self.intents))
        batches = math.ceil(len(recordings) / self.batch_size)
        epochs = max(self.number_of_epochs, math.ceil(self.least_steps / batches))
        examples: Any = list(zip(self._strings(recordings), numbers, strict=True))
        even_size = math.ceil(len(examples) / batches)  # so that the last batch is no scrap
        loader = DataLoader(examples, even_size, shuffle=True, collate_fn=_collate)
        brain = PhoneBrain(
            modules={"network": self.network},
            opt_class=partial(torch.optim.Adam, lr=self.lr, fused=True),
            hparams={"lr": self.lr, "steps": epochs * len(loader)},
            run_opts=self.run_options,
        )
        brain.fit(range(1, epochs + 1), loader)

    @torch.no_grad()
    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        strings = self._strings(recordings)
        starts = range(0, len(strings), SCORING_BATCH_SIZE)
        batches = [_padded(strings[start : start + SCORING_BATCH_SIZE]) for start in starts]
        return torch.cat([self.network(*batch) for batch in batches]).cpu().numpy()

    def _strings(self, recordings: pd.DataFrame) -> list[Tensor]:
        phones = [self.phones[path] for path in recordings["wav"]]
        return [self.units(string) for string in phones] if self.units else phones


def _padded(strings: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    lengths = torch.tensor([len(string) for string in strings])
    return pad_sequence(list(strings), batch_first=True), lengths


def _collate(examples: list[tuple[Tensor, int]]) -> Batch:
    strings, intents = zip(*examples, strict=True)
    return *_padded(strings), torch.tensor(intents)
