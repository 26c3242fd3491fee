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

from slurpfood.config import checks
from slurpfood.config.experiment import Experiment
from slurpfood.console import plain_errors
from slurpfood.models.any_pooling import pooling_of
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.losses import top_k_loss
from slurpfood.training import processes
from slurpfood.training.brain import ResumableBrain
from slurpfood.training.examples import Batch, Examples
from slurpfood.training.run import Run
from slurpfood.training.selection import hold_out
from slurpfood_prep import coffee
from slurpfood_prep.errors import InputError
from slurpfood_prep.prepare import SPLITS, build_split
from slurpfood_prep.split_folder import read_described_split
from slurpfood_prep.splits import Split


class IntentBrain(ResumableBrain):
    def train_on(self, train: Examples, dev: Examples) -> None:
        self.row_weights = torch.tensor(self.model.label_space.balanced_weights(train.table))
        super().train_on(train, dev)

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """Encode each recording, pool its frames, and score every label."""
        return self.modules.model(batch.features, batch.lengths)

    def compute_objectives(self, scores: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        """A training batch's mean loss or, with TOPK, the mean over its hardest rows."""
        losses = torch.nn.functional.nll_loss(scores, batch.targets, reduction="none")
        if self.hparams.balance:
            losses = losses * self.row_weights[batch.rows].to(losses.device)
        is_top_k = stage == sb.Stage.TRAIN and self.hparams.loss == "topk"
        loss = (
            top_k_loss(-losses[:, None], 0 * batch.targets, self.hparams.top_k)
            if is_top_k
            else losses.mean()
        )
        if self.hparams.head_penalty:
            loss = loss + self.hparams.head_penalty * self.model.heads.penalty()
        return loss


def check(hparams: dict[str, Any]) -> None:
    checks.one_of(
        hparams,
        split=[*SPLITS, *coffee.SPLITS],
        lists=["published", "generated"],
        loss=["nll", "topk"],
        pooling=["mean", "segmented"],
        lr_schedule=["constant", "triangle"],
        score_on=["test", "dev"],
    )
    checks.whole_numbers(hparams, number_of_epochs=1, batch_size=1, top_k=1, segment_frames=2)
    checks.whole_numbers(hparams, seed=0, split_seed=0, patience=0)
    checks.positive(hparams, "lr")
    if hparams["cache_limit_gb"] is not None:
        checks.positive(hparams, "cache_limit_gb")
    checks.not_negative(hparams, "name_prior", "head_penalty")
    if not isinstance(hparams["answers"], list | None):
        raise InputError("answers must be a list, such as [alarm_set, alarm_query]")


def dataio_prep(hparams: dict[str, Any]) -> tuple[Split, dict[str, Any]]:
    """The manifests, and what kind of split they are."""
    if hparams["manifests"]:
        folder = Path(hparams["manifests"]).expanduser()
        return read_described_split(folder, hparams["data_folder"])
    if hparams["split"] in coffee.SPLITS:
        folders = hparams["data_folder"], hparams["cache_folder"]
        return coffee.build_coffee_split(hparams["split"], *folders, hparams["split_seed"])
    return build_split(
        hparams["split"],
        hparams["data_folder"],
        audio=not hparams.get("hypotheses_file"),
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
        labels = Labels.of_split(hparams["target"], split, hparams["answers"])
        if hparams["hold_out"]:
            split = hold_out(split, hparams["hold_out"], labels.target, hparams["split_seed"])
            description |= {"published": False}
        if hparams["score_on"] == "dev":
            split = {name: split[name] for name in ("train", "dev")}
        model = IntentModel(
            hparams["backbone"],
            pooling_of(hparams),
            labels,
            hparams["speech_only"],
            hparams["output_norm"],
        )
        Run(experiment, hparams, run_opts, split, description, model).finish(IntentBrain)


if __name__ == "__main__":
    with plain_errors():
        main()
