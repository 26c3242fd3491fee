#!/usr/bin/env python3
"""Scenario and intent classification under a shift between training and test.

    python train.py hparams/oov.yaml --loss=topk --pooling=segmented

The method is that of Porjazovski, Moisio and Kurimo, "Out-of-distribution generalisation in
spoken language understanding", Interspeech 2024.
"""

import sys
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor

from slurpfood import checks
from slurpfood.console import plain_errors
from slurpfood.experiment import Experiment
from slurpfood.labels import Labels
from slurpfood.losses import top_k_mean
from slurpfood.model import IntentModel
from slurpfood.pooling import Pooling
from slurpfood.training import processes
from slurpfood.training.brain import ResumableBrain
from slurpfood.training.examples import Batch
from slurpfood.training.run import Run
from slurpfood_prep.prepare import build_split
from slurpfood_prep.split_folder import read_described_split
from slurpfood_prep.splits import Split


class IntentBrain(ResumableBrain):
    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """Encode each recording, pool its frames, and score every label."""
        return self.modules.model(batch.features, batch.lengths)

    def compute_objectives(self, scores: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        """The mean loss or, in training with TOPK, the mean over the batch's hardest rows."""
        losses = torch.nn.functional.nll_loss(scores, batch.targets, reduction="none")
        if stage == sb.Stage.TRAIN and self.hparams.loss == "topk":
            return top_k_mean(losses, self.hparams.top_k)
        return losses.mean()


def check(hparams: dict[str, Any]) -> None:
    checks.one_of(
        hparams,
        loss=["nll", "topk"],
        pooling=["mean", "segmented"],
        lr_schedule=["constant", "triangle"],
    )
    checks.whole_numbers(hparams, number_of_epochs=1, batch_size=1, top_k=1, segment_frames=2)
    checks.whole_numbers(hparams, seed=0, split_seed=0, patience=0)
    checks.positive(hparams, "lr", "cache_limit_gb")


def dataio_prep(hparams: dict[str, Any]) -> tuple[Split, dict[str, Any]]:
    """The manifests, and what kind of split they are."""
    if hparams["manifests"]:
        return read_described_split(Path(hparams["manifests"]).expanduser())
    return build_split(
        hparams["split"],
        hparams["data_folder"],
        lists=hparams["lists"],
        lists_folder=hparams["lists_folder"],
        seed=hparams["split_seed"],
        max_pairs=hparams["max_pairs"],
    )


def main() -> None:
    experiment = Experiment.from_arguments(sys.argv[1:])
    check(experiment.settings)
    with processes.started(experiment.run_options) as run_opts:
        hparams = experiment.load()
        split, description = dataio_prep(hparams)
        if hparams["fetch_only"]:
            return
        model = IntentModel(
            hparams["backbone"],
            Pooling(hparams["pooling"], hparams["segment_frames"], hparams["output_norm"]),
            Labels.of_split(hparams["target"], split),
        )
        Run(experiment, hparams, run_opts, split, description, model).finish(IntentBrain)


if __name__ == "__main__":
    with plain_errors():
        main()
