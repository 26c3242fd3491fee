"""A manifest's rows as batches of features, loaded ahead of the step that needs them."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import batched, repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from slurpfood.audio import load_audio
from slurpfood.encoders.precision import exact_inference
from slurpfood.features.sources import Annotating, FrontEnd, Source
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import CUES
from slurpfood_prep.manifest import SECOND

BATCHES_AHEAD = 4
BATCHES_GATHERED = 32  # as a step on vectors takes hardly longer than picking its rows


class Batch(NamedTuple):
    """`features` and `lengths` as `IntentModel` takes them, and each row's right answer."""

    examples: "Examples"
    rows: np.ndarray
    features: Tensor
    lengths: np.ndarray | None
    targets: Tensor

    @property
    def table(self) -> pd.DataFrame:
        """Its rows of the manifest."""
        return self.examples.table.iloc[self.rows]

    @property
    def loss_columns(self) -> dict[str, Tensor]:
        """The columns that the loss names."""
        return {name: self._of(column) for name, column in self.examples.loss_columns.items()}

    @property
    def balancing_weights(self) -> Tensor:
        return self._of(self.examples.balancing_weights)

    def _of(self, column: Tensor) -> Tensor:
        return column[self.rows].to(self.targets.device, non_blocking=True)


class Examples:
    """Rows whose features are read from the cache batch by batch, so that memory stays flat.

    Attributes
    ----------
    augmentation : tuple, optional
        The same rows as an augmenter takes them, and that augmenter. Only training uses it.
    loss_columns : dict
        The columns that the loss takes, each as a tensor.
    sizes : array, optional
        Each row's length, if rows of like length should share a training batch.
    """

    scoring_batch_size = 16
    sizes: np.ndarray | None = None

    def __init__(self, table: pd.DataFrame, model: IntentModel, source: Source) -> None:
        self.table, self.source, self.label_space = table, source, model.label_space
        self.device = model.heads.centre.device
        self.recordings = source.keys(table)
        self.seconds = table["duration"].to_numpy()
        answers = pd.Index(model.labels).get_indexer(model.label_space.of_rows(table))
        self.targets = torch.from_numpy(answers.astype(np.int64))
        self.augmentation: tuple[Examples, Callable[[Batch], Batch]] | None = None
        self.loss_columns: dict[str, Tensor] = {}

    @cached_property
    def balancing_weights(self) -> Tensor:
        return torch.tensor(self.label_space.balanced_weights(self.table))

    def __len__(self) -> int:
        return len(self.targets)

    def batches(self, plan: Sequence[np.ndarray], epoch: int = 0) -> Iterator[Batch]:
        """The batch for each array of row numbers."""
        waiting: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(1) as loader:
            if self.device.type == "cuda":
                loader.submit(torch.cuda.set_device, self.device)
            for rows in plan:
                waiting.append(loader.submit(self._load, rows, epoch))
                if len(waiting) > BATCHES_AHEAD:
                    yield self._on_device(waiting.popleft().result())
            while waiting:
                yield self._on_device(waiting.popleft().result())

    def cues(self, batch: Batch, model: IntentModel) -> Tensor:
        """`Judged.cues` of a batch that is scored."""
        assert batch.lengths is not None
        return model.cues(batch.features, batch.lengths)

    def texts(self) -> dict[str, list[str]]:
        """What the front ends have to say of each row as it is scored, by column."""
        columns = defaultdict(list)
        for turn, keys in zip(self._turns(np.arange(len(self)), 0), self.recordings, strict=True):
            if isinstance(front_end := self.source.front_ends[turn], Annotating):
                for key, suffix in zip(keys, ("", SECOND), strict=False):
                    for name, text in front_end.texts(key).items():
                        columns[name + suffix].append(text)
        return columns

    def _turns(self, rows: np.ndarray, epoch: int) -> np.ndarray:
        """Which front end each row meets: with augmentation, another one in each epoch."""
        return (rows + epoch) % len(self.source.front_ends)

    def _read(self, turn: int, keys: list[str]) -> list[Tensor]:
        return self.source.front_ends[turn](keys)

    def _load(self, rows: np.ndarray, epoch: int) -> Batch:
        turns = zip(self._turns(rows, epoch), self.recordings[rows].tolist(), strict=True)
        sequences = [found for turn, keys in turns for found in self._read(turn, keys)]
        lengths = np.array([len(sequence) for sequence in sequences])
        shape = (len(sequences), lengths.max(), *sequences[0].shape[1:])
        features = torch.empty(
            shape, dtype=sequences[0].dtype, pin_memory=self.device.type == "cuda"
        )
        # Through NumPy, since torch would start a second set of threads beside the step's.
        for padded, sequence in zip(features.numpy(), sequences, strict=True):
            padded[: len(sequence)], padded[len(sequence) :] = sequence.numpy(), 0
        return Batch(self, rows, features, lengths.reshape(len(rows), -1), self.targets[rows])

    def _on_device(self, batch: Batch) -> Batch:
        return batch._replace(
            features=batch.features.to(self.device, non_blocking=True),
            targets=batch.targets.to(self.device, non_blocking=True),
        )


class WaveformExamples(Examples):
    """Rows as samples, which `wav_augment` changes anew for each step, so no cache can serve."""

    def _read(self, turn: int, keys: list[str]) -> list[Tensor]:
        transform = self.source.transforms[turn] or np.asarray
        return [torch.tensor(transform(load_audio(key)), dtype=torch.float32) for key in keys]


class PooledExamples(Examples):
    """Rows for a frozen backbone, where each recording is one vector that never changes."""

    scoring_batch_size = 4096

    def __init__(self, table: pd.DataFrame, model: IntentModel, source: Source) -> None:
        super().__init__(table, model, source)
        shape = len(source.front_ends), len(self)
        self.vectors = torch.zeros(*shape, model.backbone.width, device=self.device)
        self._cues = torch.zeros(*shape, CUES)
        for turn, front_end in enumerate(source.front_ends):
            self._pool(model, front_end, turn)

    def cues(self, batch: Batch, model: IntentModel) -> Tensor:
        return self._cues[self._turns(batch.rows, 0), batch.rows]

    def batches(self, plan: Sequence[np.ndarray], epoch: int = 0) -> Iterator[Batch]:
        for part in batched(plan, BATCHES_GATHERED):
            order, sizes = np.concatenate(part), [len(rows) for rows in part]
            vectors = self.vectors[self._turns(order, epoch), order].split(sizes)
            targets = self.targets[order].to(self.device).split(sizes)
            yield from map(Batch, repeat(self), part, vectors, repeat(None), targets)

    def _pool(self, model: IntentModel, front_end: FrontEnd, turn: int) -> None:
        """Give each row the mean of its recordings, in place, as the table can be large."""
        rows_of, members = defaultdict(list), self.recordings.shape[1]
        for (row, _), key in np.ndenumerate(self.recordings):
            rows_of[key].append(row)
        with exact_inference(self.device):
            for key, rows in rows_of.items():
                (features,) = front_end([key])
                alone = features[None].to(self.device), np.array([len(features)])
                (vector,), (cues,) = model.embed(*alone), model.cues(*alone)
                for row in rows:
                    self.vectors[turn, row] += vector / members
                    self._cues[turn, row] += cues / members


def as_tensor(column: pd.Series) -> Tensor:
    """Numbers as they are, and any other values numbered from 0 in sorted order.

    >>> as_tensor(pd.Series(["b", "a", "b"])), as_tensor(pd.Series(["0.5", "2"]))
    (tensor([1, 0, 1]), tensor([0.5000, 2.0000]))
    """
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.isna().any():
        return torch.tensor(pd.factorize(column, sort=True)[0])
    return torch.tensor(numbers.tolist())
