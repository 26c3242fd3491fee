#!/usr/bin/env python3
"""Scenario and intent classification under a shift between training and test.

    python train.py hparams/oov.yaml --loss=topk --pooling=segmented

The method is that of Porjazovski, Moisio and Kurimo, "Out-of-distribution generalisation in
spoken language understanding", Interspeech 2024.
"""

import sys

import speechbrain as sb
from torch import Tensor

from slurpfood.config.experiment import Experiment
from slurpfood.console import plain_errors
from slurpfood.models.any_loss import loss_of
from slurpfood.models.any_pooling import pooling_of
from slurpfood.models.intent import IntentModel
from slurpfood.models.losses import nll_loss, weighted
from slurpfood.training import processes
from slurpfood.training.annealing import anneal_after_epoch, anneal_after_step
from slurpfood.training.brain import ResumableBrain
from slurpfood.training.data import prepare_data
from slurpfood.training.examples import Batch
from slurpfood.training.run import Run


class IntentBrain(ResumableBrain):
    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """Encode each recording, pool its frames, and score every label."""
        return self.modules.model(batch.features, batch.lengths)

    def compute_objectives(self, predictions: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        """The method's loss in training. Dev and test losses are plain, so methods compare."""
        if stage != sb.Stage.TRAIN:
            return nll_loss(predictions, batch.targets)
        if self.hparams.balance:
            predictions = weighted(predictions, batch.balancing_weights)
        loss = self.hparams.loss(predictions, batch.targets, **batch.loss_columns)
        if self.hparams.head_penalty:
            loss = loss + self.hparams.head_penalty * self.model.heads.penalty()
        return loss

    def on_fit_batch_end(
        self, batch: Batch, outputs: Tensor, loss: Tensor, should_step: bool
    ) -> None:
        if should_step:
            anneal_after_step(self.hparams.lr_annealing, self.optimizer, self.optimizer_step)

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        """Log the stage, and after validation anneal the learning rate."""
        if stage == sb.Stage.TRAIN:
            self.train_stats = {"loss": stage_loss}
            return
        stats = {"loss": stage_loss, "accuracy": self.scores.accuracy}
        if stage == sb.Stage.VALID:
            meta = {"epoch": epoch, "lr": self.optimizer.param_groups[0]["lr"]}
            logged = {"train_stats": self.train_stats, "valid_stats": stats}
            anneal_after_epoch(self.hparams.lr_annealing, self.optimizer, epoch, stage_loss)
        else:
            meta, logged = {"Epoch loaded": self.progress.best_epoch}, {"test_stats": stats}
        if self.hparams.train_logger:
            self.hparams.train_logger.log_stats(stats_meta=meta, **logged)


def main() -> None:
    experiment = Experiment.from_arguments(sys.argv[1:], script=__file__)
    experiment.check()
    with processes.started(experiment.run_options) as run_opts:
        hparams = experiment.load()
        data = prepare_data(hparams)
        if hparams["fetch_only"]:
            return
        hparams["loss"] = loss_of(hparams)
        model = IntentModel(
            hparams["backbone"],
            pooling_of(hparams),
            data.labels,
            hparams["speech_only"],
            hparams["output_norm"],
        )
        run = Run(experiment, hparams, run_opts, data, model)
        with run.claimed():
            if run.has_work():
                datasets = run.dataio_prep()
                if hparams["name_prior"]:
                    model.start_from_names(hparams["name_prior"])
                brain = IntentBrain(
                    modules={"model": model},
                    opt_class=hparams["opt_class"],
                    hparams=hparams,
                    run_opts=run_opts,
                    checkpoints=run.checkpoints,
                )
                brain.fit(datasets["train"], datasets["dev"])
                scores = {name: brain.evaluate(datasets[name]) for name in run.test_sets}
                run.save(brain, datasets, scores)
            run.announce()


if __name__ == "__main__":
    with plain_errors():
        main()
