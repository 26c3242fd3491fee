"""SpeechBrain's augmenters: `wav_augment` before the front end, and `fea_augment` after it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from speechbrain.augment.augmenter import Augmenter
from speechbrain.augment.time_domain import AddNoise, AddReverb
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.training.examples import Batch
from slurpfood.training.state import seed_all
from slurpfood_prep.errors import InputError
from slurpfood_prep.lengths import MIN_SECONDS

FEWEST_SAMPLES = round(MIN_SECONDS * SAMPLE_RATE)


class Augmentation:
    """Turns a training batch into the one that is learnt from, which may have more rows."""

    def __init__(self, wav_augment: Any, fea_augment: Any, backbone: Backbone) -> None:
        self.of_samples = _augmenter("wav_augment", wav_augment)
        self.of_features = _augmenter("fea_augment", fea_augment)
        self.backbone = backbone
        if self.of_features:
            with exact_inference(backbone.device):
                features = backbone.front_end(torch.ones(SAMPLE_RATE, device=backbone.device))
            if features.ndim != 2 or len(features) < 2 or not features.is_floating_point():
                raise InputError("fea_augment needs an encoder whose front end gives frames")

    def __call__(self, batch: Batch) -> Batch:
        """With `wav_augment`, the batch comes with samples in place of features."""
        if self.of_samples:
            batch, clips = _augmented(batch, self.of_samples)
            clips = [F.pad(clip, (0, max(FEWEST_SAMPLES - len(clip), 0))) for clip in clips]
            with exact_inference(self.backbone.device):
                batch = _holding(batch, self.backbone.front_end_batch(clips))
        if self.of_features:
            batch = _holding(*_augmented(batch, self.of_features))
        return batch


def _augmenter(key: str, given: Any) -> Augmenter | None:
    if given is None:
        return None
    if not isinstance(given, nn.Module):
        raise InputError(f"{key} must be SpeechBrain's Augmenter or an nn.Module, made with !new:")
    augmenter = given if isinstance(given, Augmenter) else Augmenter(augmentations=[given])
    for part in augmenter.augmentations.values():
        if isinstance(part, AddNoise | AddReverb) and part.csv_file:
            _draw_files_afresh(part)
    return augmenter


def _draw_files_afresh(part: AddNoise | AddReverb) -> None:
    """These two keep a place in their list of files, which a resumed run would lose."""

    def draws() -> Iterator[Any]:
        files = part.data_loader.dataset
        while True:
            yield part.data_loader.collate_fn([files[int(torch.randint(len(files), ()))]])

    clip = torch.ones(1, SAMPLE_RATE)
    if isinstance(part, AddNoise):  # the first call reads the list
        part(clip, torch.ones(1))
        part.noise_data = draws()
    else:
        part(clip)
        part.rir_data = draws()


def _augmented(batch: Batch, augmenter: Augmenter) -> tuple[Batch, list[Tensor]]:
    """The batch's rows as the augmenter repeats them, and their sequences without padding."""
    assert batch.lengths is not None
    seed, members = int(torch.randint(2**31, ())), []
    for member, lengths in enumerate(batch.lengths.T):
        seed_all(seed, on_gpu=batch.features.is_cuda)  # so that a pair's two are repeated alike
        padded = batch.features[member :: batch.lengths.shape[1], : lengths.max()].float().clone()
        changed, shares = augmenter(padded, padded.new_tensor(lengths / lengths.max()))
        steps = (shares * changed.shape[1]).round().int().clamp(min=1).tolist()
        members.append([sequence[:n] for sequence, n in zip(changed, steps, strict=True)])
    order = augmenter.replicate_labels(torch.arange(len(batch.rows)))
    repeated = batch._replace(rows=batch.rows[order.numpy()], targets=batch.targets[order])
    return repeated, [sequence for row in zip(*members, strict=True) for sequence in row]


def _holding(batch: Batch, sequences: list[Tensor]) -> Batch:
    lengths = np.array([len(sequence) for sequence in sequences]).reshape(len(batch.rows), -1)
    return batch._replace(features=pad_sequence(sequences, batch_first=True), lengths=lengths)
