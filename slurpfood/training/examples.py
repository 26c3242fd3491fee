"""A manifest's rows as batches of features, loaded ahead of the step that needs them."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from slurpfood.cache import CachedFrontEnd
from slurpfood.encoders.kernels import exact_inference
from slurpfood.model import IntentModel
from slurpfood_prep.manifest import AUDIO_COLUMNS

BATCHES_AHEAD = 4


class Batch(NamedTuple):
    """`features` and `lengths` as `IntentModel` takes them, and each row's right answer."""

    rows: np.ndarray
    features: Tensor
    lengths: np.ndarray | None
    targets: Tensor


class Examples:
    """Rows whose features are read from the cache batch by batch, so that memory stays flat."""

    scoring_batch_size = 16

    def __init__(self, table: pd.DataFrame, model: IntentModel, front_end: CachedFrontEnd) -> None:
        self.front_end = front_end
        self.device = model.heads.centre.device
        self.recordings = table[[name for name in AUDIO_COLUMNS if name in table]].to_numpy()
        self.seconds = table["duration"].to_numpy()
        answers = pd.Index(model.labels).get_indexer(model.label_space.of_rows(table))
        self.targets = torch.from_numpy(answers.astype(np.int64))

    def __len__(self) -> int:
        return len(self.targets)

    def batches(self, plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        """The batch for each array of row numbers."""
        waiting: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(1) as loader:
            if self.device.type == "cuda":
                loader.submit(torch.cuda.set_device, self.device)
            for rows in plan:
                waiting.append(loader.submit(self._load, rows))
                if len(waiting) > BATCHES_AHEAD:
                    yield self._on_device(waiting.popleft().result())
            while waiting:
                yield self._on_device(waiting.popleft().result())

    def _load(self, rows: np.ndarray) -> Batch:
        sequences = self.front_end(self.recordings[rows].ravel().tolist())
        lengths = np.array([len(sequence) for sequence in sequences])
        shape = (len(sequences), lengths.max(), *sequences[0].shape[1:])
        features = torch.empty(
            shape, dtype=sequences[0].dtype, pin_memory=self.device.type == "cuda"
        )
        # Through NumPy, since torch would start a second set of threads beside the step's.
        for padded, sequence in zip(features.numpy(), sequences, strict=True):
            padded[: len(sequence)], padded[len(sequence) :] = sequence.numpy(), 0
        return Batch(rows, features, lengths.reshape(len(rows), -1), self.targets[rows])

    def _on_device(self, batch: Batch) -> Batch:
        return batch._replace(
            features=batch.features.to(self.device, non_blocking=True),
            targets=batch.targets.to(self.device, non_blocking=True),
        )


class PooledExamples(Examples):
    """Rows for a frozen backbone, where each recording is one vector that never changes."""

    scoring_batch_size = 4096

    def __init__(self, table: pd.DataFrame, model: IntentModel, front_end: CachedFrontEnd) -> None:
        super().__init__(table, model, front_end)
        which, paths = pd.factorize(self.recordings.ravel())
        vectors = torch.empty(len(paths), model.backbone.width, device=self.device)
        with exact_inference(self.device):
            for index, path in enumerate(paths):
                (features,) = front_end([path])
                vectors[index] = model.embed(
                    features[None].to(self.device), np.array([len(features)])
                )
        self.vectors = vectors[which].unflatten(0, self.recordings.shape).mean(1)

    def batches(self, plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        for rows in plan:
            index = torch.from_numpy(rows)
            yield self._on_device(Batch(rows, self.vectors[index], None, self.targets[index]))


def examples_of(table: pd.DataFrame, model: IntentModel, front_end: CachedFrontEnd) -> Examples:
    return (PooledExamples if model.backbone.is_frozen else Examples)(table, model, front_end)
