"""The loop that a recipe's Brain inherits. It calls each of SpeechBrain's hooks, and needs none."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from slurpfood.console import FILE_ONLY, progress_bar
from slurpfood.training import processes
from slurpfood.training.batching import training_plan
from slurpfood.training.examples import Batch, Examples
from slurpfood.training.progress import triangle
from slurpfood.training.resuming import CheckpointedBrain
from slurpfood.training.scoring import Scores, score
from slurpfood.training.state import changing_weights, seed_all
from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Reading a loss waits for the GPU, so losses are read this many steps at a time.
STEPS_BETWEEN_READINGS = 50
LEAST_SECONDS_SHOWN = 1  # quicker epochs would scroll the result away, and are only in log.txt
EPOCH_LINE = (
    "Epoch {epoch}: train loss {train_loss:.3f}, dev loss {dev_loss:.3f}, "
    "dev accuracy {dev_accuracy:.1%}{entities} ({seconds:.1f} s)"
)


class ResumableBrain(CheckpointedBrain):
    """A Brain that ends with the same weights however often it is stopped and started.

    Batches and random numbers depend only on the seed, the epoch and the step.

    Attributes
    ----------
    scores : Scores
        Those of the latest VALID or TEST stage, over all processes; ready by `on_stage_end`.
    """

    scores: Scores
    step: int

    def fit(self, train_set: Examples, valid_set: Examples) -> None:
        """Go on from the newest checkpoint to the last epoch."""
        self.on_fit_start()
        if getattr(self.hparams, "cuda_graphs", False):
            self.model.backbone.speed_up_training(DTYPES[self.precision])
        with self.alarm.listening():
            for epoch in self._epochs_left():
                self._fit_train(train_set, epoch)
                self._fit_valid(valid_set, epoch)

    def evaluate(self, test_set: Examples) -> Scores:
        """Score the epoch that did best on dev."""
        self.on_evaluate_start()
        return self._score(test_set, sb.Stage.TEST)

    def on_evaluate_start(self, max_key: str | None = None, min_key: str | None = None) -> None:
        if not (self.best_weights and self.optimizer_step):
            raise InputError(f"{self.checkpoints.folder} holds no trained epoch to score")
        self.model.load_state_dict(self.best_weights, strict=False)

    def fit_batch(self, batch: Batch) -> Tensor:
        """SpeechBrain's step, less its two waits for the GPU."""
        should_step = self._should_step()
        self.on_fit_batch_start(batch, should_step)
        with self.no_sync(not should_step):
            with self.training_ctx:
                outputs = self.compute_forward(batch, sb.Stage.TRAIN)
                loss = self.compute_objectives(outputs, batch, sb.Stage.TRAIN)
            if not isinstance(loss, Tensor) or loss.numel() != 1:
                raise InputError("The loss must be a tensor of one number, such as a batch's mean")
            self.scaler.scale(loss / self.grad_accumulation_factor).backward()
        if should_step:
            self.optimizers_step()
        self.on_fit_batch_end(batch, outputs, loss, should_step)
        return loss.detach()

    def init_optimizers(self) -> None:
        trained = [weight for weight in self.modules.parameters() if weight.requires_grad]
        try:
            self.optimizer = self.opt_class(trained)
        except (TypeError, ValueError) as error:
            raise InputError(f"opt_class cannot be built: {error}") from error
        self.optimizers_dict = {"opt_class": self.optimizer}

    def _wrap_distributed(self) -> None:
        """SpeechBrain's would turn each batch norm into one that runs only on GPUs."""
        if self.device_type != "cpu" or not self.distributed_launch:
            return super()._wrap_distributed()
        for name, module in self.modules.items():
            if any(weight.requires_grad for weight in module.parameters()):
                unused: Any = {"find_unused_parameters": self.find_unused_parameters}
                self.modules[name] = DistributedDataParallel(module, **unused)
        return None

    def _epochs_left(self) -> Iterator[int]:
        epochs = self.hparams.number_of_epochs
        if self.progress.epoch - (self.progress.step == 0) > epochs:
            raise InputError(f"{self.checkpoints.folder} holds a run of more than {epochs} epochs")
        epochs = min(epochs, self.debug_epochs) if self.debug else epochs
        while not (self.test_only or self.progress.is_over(epochs, self.hparams.patience)):
            if self._optimizer_step_limit_exceeded and self.progress.step == 0:
                return
            yield self.progress.epoch

    def _fit_train(self, train_set: Examples, epoch: int) -> None:
        self.step, self._read_at = self.progress.step, time.perf_counter()
        self._unread_losses: list[Tensor] = []
        self.on_stage_start(sb.Stage.TRAIN, epoch)
        self.modules.train()
        self.zero_grad(set_to_none=True)
        with self.profiler or nullcontext():
            for batch in self._training_batches(train_set, epoch):
                self.step += 1
                self._unread_losses.append(self.fit_batch(batch).detach().reshape(()))
                self.progress.step = self.step
                self._after_batch()
        self._read_losses()
        self._gather_recoverables()  # a stop from here on goes back to this point
        self.on_stage_end(sb.Stage.TRAIN, self.progress.loss_sum / self.step, epoch)

    def _training_batches(self, train_set: Examples, epoch: int) -> Iterator[Batch]:
        hparams, progress = self.hparams, self.progress
        rank, count = processes.place()
        plan = training_plan(
            len(train_set),
            hparams.batch_size,
            hparams.seed,
            epoch,
            rank,
            count,
            hparams.least_steps,
            train_set.sizes,
        )
        plan = plan[: self.debug_batches] if self.debug else plan
        self._last_step = len(plan)
        examples, augment = train_set.augmentation or (train_set, None)
        for batch in progress_bar(
            examples.batches(plan[progress.step :], epoch),
            desc=f"Epoch {epoch}",
            total=len(plan),
            initial=progress.step,
            leave=False,
            disable=not processes.is_main(),
        ):
            if self._optimizer_step_limit_exceeded:
                return
            seed_all(hparams.seed, epoch, progress.step, rank, on_gpu=self.device_type == "cuda")
            if hparams.lr_schedule == "triangle" and not getattr(hparams, "lr_annealing", None):
                epochs_done = epoch - 1 + (progress.step + 0.5) / len(plan)
                self._scale_learning_rates(triangle(epochs_done / hparams.number_of_epochs))
            progress.audio_seconds += float(train_set.seconds[batch.rows].sum()) * count
            yield augment(batch) if augment else batch

    def _scale_learning_rates(self, share: float) -> None:
        for optimizer in self._optimizers().values():
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * share

    def _should_step(self) -> bool:
        return self.step % self.grad_accumulation_factor == 0 or self.step == self._last_step

    def _after_batch(self) -> None:
        if self.step % STEPS_BETWEEN_READINGS == 0:
            self._read_losses()
        if self._should_step():
            self._confer()
        if self.profiler:
            self.profiler.step()
            if self.profiler.step_num > self.tot_prof_steps:
                sys.exit()

    def _confer(self) -> None:
        """After a step, every process acts on what any has to tell. One message carries it all."""
        alarm, backbone = self.alarm, self.model.backbone
        own = alarm.is_save_due(self.step), alarm.told_to_stop, backbone.speed_up_failure()
        dues, stops, failures = zip(*processes.gathered(own), strict=True)
        if failure := next(filter(None, failures), None):
            backbone.train_plainly()
            if processes.is_main():
                logger.warning("Training goes on without CUDA graphs or compiling: %s", failure)
        if any(dues) or any(stops):
            self._read_losses()
            self._gather_recoverables()
            if any(stops):
                self._save_and_exit()
            self._save_checkpoint()

    def _read_losses(self) -> None:
        own = torch.stack(self._unread_losses).sum().item() if self._unread_losses else 0.0
        self._unread_losses.clear()
        self.progress.loss_sum += float(np.mean(processes.gathered(own)))
        self.progress.seconds += time.perf_counter() - self._read_at
        self._read_at = time.perf_counter()
        self.avg_train_loss = self.progress.loss_sum / self.step
        if not math.isfinite(self.progress.loss_sum):
            raise InputError(
                f"The loss stopped being finite by step {self.step} of epoch "
                f"{self.progress.epoch}. Try a lower --lr, or --precision=fp32."
            )

    def _fit_valid(self, valid_set: Examples, epoch: int) -> None:
        scores = self._score(valid_set, sb.Stage.VALID, epoch)
        self.progress = self.progress.after_epoch(scores.loss, scores.accuracy, scores.slu_f1)
        summary = self.progress.history[-1]
        is_brief = summary["seconds"] < LEAST_SECONDS_SHOWN
        entities = "" if scores.slu_f1 is None else f", dev SLU-F1 {scores.slu_f1:.1%}"
        logger.info(EPOCH_LINE.format(**summary, entities=entities), extra={FILE_ONLY: is_brief})
        if self.progress.best_epoch == epoch:
            self.best_weights = changing_weights(self.model)
        self._gather_recoverables()
        self._save_checkpoint()

    def _score(self, examples: Examples, stage: sb.Stage, epoch: int | None = None) -> Scores:
        def evaluate_batch(batch: Batch) -> Tensor:
            if stage == sb.Stage.VALID and self.alarm.told_to_stop and processes.is_main():
                self._save_and_exit()
            self.step += 1
            return self.evaluate_batch(batch, stage)

        self.step = 0
        seed_all(self.hparams.seed, epoch or 0, on_gpu=self.device_type == "cuda")
        self.on_stage_start(stage, epoch)
        # Without DDP's wrappers, which would wait for processes that have fewer batches.
        wrapped = dict(self.modules.eval())
        self.modules.update({k: v for k, v in self.recoverables.items() if k in wrapped})
        self.modules["model"] = self.model
        self.scores = self._scores_of(examples, evaluate_batch, stage)
        self.modules.update(wrapped)
        if stage == sb.Stage.VALID and not math.isfinite(self.scores.loss):
            raise InputError("The dev loss is not finite. Try a lower --lr, or --precision=fp32.")
        self.on_stage_end(stage, self.scores.loss, epoch)
        if writer := getattr(self.hparams.train_logger, "writer", None):
            writer.flush()  # TensorBoard's would lose its last lines when the process ends
        return self.scores

    def _scores_of(
        self, examples: Examples, evaluate_batch: Callable[[Batch], Tensor], stage: sb.Stage
    ) -> Scores:
        return score(self.model, examples, evaluate_batch, for_rejection=stage == sb.Stage.TEST)
