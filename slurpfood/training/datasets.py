"""Each subset as the Brain meets it, once its features are cached."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from slurpfood.features.sources import Source
from slurpfood.models.any_loss import columns_taken
from slurpfood.models.intent import IntentModel
from slurpfood.models.pooling import AttentivePooling, is_frame
from slurpfood.training.augmentation import Augmentation
from slurpfood.training.examples import Batch, Examples, PooledExamples, WaveformExamples, as_tensor
from slurpfood.training.scoring import score
from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split

ROWS_SAMPLED = 2000  # of training, for the statistics of its vectors
ROWS_TO_CALIBRATE = 32


class Datasets:
    """Refuses at once what the loss and the augmenters cannot do, and builds the rest later."""

    def __init__(
        self,
        split: Split,
        sources: Mapping[str, Source],
        model: IntentModel,
        hparams: Mapping[str, Any],
    ) -> None:
        self.sources, self.model = sources, model
        self.loss_columns = columns_taken(hparams["loss"], list(split["train"]))
        self.is_frozen = model.backbone.is_frozen or not model.backbone.encoder_size
        augmenters = hparams["wav_augment"], hparams["fea_augment"]
        self.augmentation = Augmentation(*augmenters, model.backbone)
        if self.augmentation.of_samples and not sources["train"].transforms:
            raise InputError(f"wav_augment needs audio, but training reads {sources['train'].kind}")

    def built(self, split: Split) -> dict[str, Examples]:
        """The subsets by name. The model is made ready for the scale of `train`'s features."""
        model, source = self.model, self.sources["train"]
        kind = PooledExamples if model.has_fixed_vectors else Examples
        datasets = {name: kind(table, model, self.sources[name]) for name, table in split.items()}
        train = datasets["train"]
        self._calibrate(train)
        learnt = train
        if self.augmentation.of_samples or self.augmentation.of_features:
            kind = WaveformExamples if self.augmentation.of_samples else Examples
            learnt = kind(split["train"], model, source)
            train.augmentation = learnt, self.augmentation
        learnt.loss_columns = {name: as_tensor(train.table[name]) for name in self.loss_columns}
        return datasets

    @torch.no_grad()
    def _calibrate(self, train: Examples) -> None:
        model = self.model
        if isinstance(train, PooledExamples):
            model.heads.standardise_for(train.vectors.flatten(0, 1))
        elif not self.is_frozen:
            batch = _spread_batch(train, ROWS_TO_CALIBRATE)
            model.backbone.calibrate(batch.features, torch.as_tensor(batch.lengths).flatten())
        elif isinstance(model.pooling, AttentivePooling):
            batch = _spread_batch(train, 4 * ROWS_TO_CALIBRATE)
            frames, counts = model.eval().encode(batch.features, torch.as_tensor(batch.lengths))
            model.pooling.standardise_for(frames[is_frame(frames, counts)[..., 0]].float())
            model.heads.bias.requires_grad_(True)
        else:
            model.heads.standardise_for(score(model, train, most_rows=ROWS_SAMPLED).vectors)


def _spread_batch(examples: Examples, most_rows: int) -> Batch:
    (batch,) = examples.batches([np.arange(0, len(examples), len(examples) // most_rows + 1)])
    return batch
