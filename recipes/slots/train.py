#!/usr/bin/env python3
"""The intent and the entities of a spoken command: a recogniser, then a fine-tuned tagger.

    python train.py hparams/slots.yaml

The task and its score, SLU-F1, are those of Bastianelli, Vanzo, Swietojanski and Rieser, "SLURP: A
Spoken Language Understanding Resource Package", EMNLP 2020.
"""

import sys

import speechbrain as sb
from torch import Tensor

from slurpfood.config.experiment import Experiment
from slurpfood.console import plain_errors
from slurpfood.models.any_loss import loss_of
from slurpfood.models.losses import nll_loss
from slurpfood.models.slots import Reading, SlotModel
from slurpfood.training import processes
from slurpfood.training.run import Run
from slurpfood.training.sentences import SentenceBatch, SentenceDatasets
from slurpfood.training.slot_data import prepare_slot_data, types_in
from slurpfood.training.tagging_brain import TaggingBrain


class SlotBrain(TaggingBrain):
    def compute_forward(self, batch: SentenceBatch, stage: sb.Stage) -> Reading:
        """Encode each sentence, and score every intent and every way to tag its words."""
        return self.modules.model(batch.features, batch.lengths, batch.starts)

    def compute_objectives(self, reading: Reading, batch: SentenceBatch, stage: sb.Stage) -> Tensor:
        """The intent's loss, and the tags' in the sentences that have them."""
        intent_loss = self.hparams.loss if stage == sb.Stage.TRAIN else nll_loss
        tag_losses = reading.tags.negative_log_likelihood(batch.tags.to(self.device))
        tag_loss = (tag_losses * batch.is_tagged.to(self.device)).mean()
        return self.hparams.intent_weight * intent_loss(reading.intents, batch.targets) + tag_loss

    def init_optimizers(self) -> None:
        """The heads start from nothing, so they learn faster than the pretrained encoder."""
        encoder = self.model.backbone.parameters()
        heads = [*self.model.heads.parameters(), *self.model.tags.parameters()]
        self.optimizer = self.opt_class([weight for weight in encoder if weight.requires_grad])
        self.optimizer.add_param_group({"params": heads, "lr": self.hparams.head_lr})
        self.optimizers_dict = {"opt_class": self.optimizer}

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        if stage == sb.Stage.TRAIN:
            self.train_stats = {"loss": stage_loss}
        elif stage == sb.Stage.VALID and self.hparams.train_logger:
            scores = self.scores
            stats = {"loss": stage_loss, "accuracy": scores.accuracy, "SLU-F1": scores.slu_f1}
            self.hparams.train_logger.log_stats({"epoch": epoch}, self.train_stats, stats)


def main() -> None:
    experiment = Experiment.from_arguments(sys.argv[1:], script=__file__)
    experiment.check()
    with processes.started(experiment.run_options) as run_opts:
        hparams = experiment.load()
        data = prepare_slot_data(hparams)
        if hparams["fetch_only"]:
            return
        hparams["loss"] = loss_of(hparams)
        train, backbone = data.split["train"], hparams["backbone"]
        backbone.write_numbers_like(train["transcript"])
        model = SlotModel(backbone, data.labels, types_in(train), hparams["least_confidence"])
        run = Run(experiment, hparams, run_opts, data, model, SentenceDatasets)
        with run.claimed():
            if run.has_work():
                datasets = run.dataio_prep()
                brain = SlotBrain(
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
