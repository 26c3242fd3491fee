"""The mechanics that a recipe's Brain inherits: batches, resuming, and choosing the best epoch."""

import logging
import math
import random
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from torch import Tensor
from tqdm import tqdm

from slurpfood.console import progress_bar
from slurpfood.models.intent import IntentModel
from slurpfood.training import processes
from slurpfood.training.batching import scoring_plan, training_plan
from slurpfood.training.checkpoints import Checkpoints
from slurpfood.training.examples import Batch, Examples
from slurpfood.training.progress import Progress, triangle
from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
MINUTES_BETWEEN_SAVES = 10
# Reading a loss waits for the GPU, so losses are read this many steps at a time.
STEPS_BETWEEN_READINGS = 50


class ResumableBrain(sb.Brain):
    """A Brain that ends with the same weights however often it is stopped and started.

    Batches and random numbers depend only on the seed, the epoch and the step. A subclass writes
    `compute_forward`, which returns a score for each label, and `compute_objectives`.
    """

    optimizer_step: int

    def __init__(
        self,
        model: IntentModel,
        hparams: dict[str, Any],
        run_opts: dict[str, Any],
        checkpoints: Checkpoints,
    ) -> None:
        super().__init__({"model": model}, self._make_optimizer, hparams, run_opts)
        self.model, self.checkpoints = model, checkpoints
        self.progress = Progress()
        self.best_weights: dict[str, Tensor] = {}
        self.unread_losses: list[Tensor] = []
        self.told_to_stop = False

    def train_on(self, train: Examples, dev: Examples) -> None:
        """Go on from the newest checkpoint to the last epoch, then keep the best on `dev`."""
        self.on_fit_start()
        self._resume()
        if self.hparams.cuda_graphs:
            self.model.backbone.speed_up_training(DTYPES[self.precision])
        earlier_handler = signal.signal(signal.SIGTERM, self._stop_soon)
        try:
            for epoch in self._epochs_left():
                self._fit_train(self._training_batches(train), epoch, enable=False)
                self._validate(dev)
        finally:
            signal.signal(signal.SIGTERM, earlier_handler)
        if not (self.best_weights and self.optimizer_step):
            raise InputError(f"{self.checkpoints.folder} holds no trained epoch to score")
        self.model.load_state_dict(self.best_weights, strict=False)

    def log_probabilities(self, examples: Examples) -> Tensor:
        """`[rows, labels]` in the manifest's order. The processes share the rows out."""
        plan = scoring_plan(examples.seconds, examples.scoring_batch_size, *processes.place())
        # Without its DDP wrapper, which would wait for processes that have fewer batches.
        wrapped, self.modules["model"] = self.modules["model"], self.model.eval()
        scores = torch.zeros(len(examples), len(self.model.labels), device=self.device)
        with torch.no_grad(), self.evaluation_ctx:
            for batch in self._shown(examples.batches(plan), "Scoring", len(plan)):
                scores[batch.rows] = self.compute_forward(batch, sb.Stage.TEST).float()
                if self.told_to_stop and processes.is_main():
                    self._save_and_exit()
        self.modules["model"] = wrapped
        return torch.stack(processes.gathered(scores.cpu())).sum(0)

    def fit_batch(self, batch: Batch) -> Tensor:
        """SpeechBrain's step, less its two waits for the GPU."""
        should_step = self.step % self.grad_accumulation_factor == 0 or self.step == self.last_step
        with self.no_sync(not should_step):
            with self.training_ctx:
                scores = self.compute_forward(batch, sb.Stage.TRAIN)
                loss = self.compute_objectives(scores, batch, sb.Stage.TRAIN)
            self.scaler.scale(loss / self.grad_accumulation_factor).backward()
        self.unread_losses.append(loss.detach())
        self.progress.step = self.step
        if self.step % STEPS_BETWEEN_READINGS == 0:
            self._read_losses()
        if should_step:
            self.optimizers_step()
            self._confer()
        return loss

    def update_average(self, loss: Tensor, avg_loss: float) -> float:
        return self.progress.loss_sum / self.step

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        self.step = self.progress.step
        self.read_at = time.perf_counter()

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int | None = None) -> None:
        self._read_losses()

    def _make_optimizer(self, weights: Iterator[Tensor]) -> torch.optim.Optimizer:
        try:
            return self.hparams.opt_class([weight for weight in weights if weight.requires_grad])
        except (TypeError, ValueError) as error:
            raise InputError(f"opt_class cannot be built: {error}") from error

    def _changing_state(self) -> dict[str, Tensor]:
        """All that training can change. Frozen weights need no place in a checkpoint."""
        frozen = {name for name, w in self.model.named_parameters() if not w.requires_grad}
        state = self.model.state_dict()
        return {name: state[name].to("cpu", copy=True) for name in state if name not in frozen}

    def _epochs_left(self) -> Iterator[int]:
        epochs = self.hparams.number_of_epochs
        if self.progress.epoch - (self.progress.step == 0) > epochs:
            raise InputError(f"{self.checkpoints.folder} holds a run of more than {epochs} epochs")
        epochs = min(epochs, self.debug_epochs) if self.debug else epochs
        while not (self.test_only or self.progress.is_over(epochs, self.hparams.patience)):
            if self._optimizer_step_limit_exceeded and self.progress.step == 0:
                return
            yield self.progress.epoch

    def _training_batches(self, train: Examples) -> Iterator[Batch]:
        hparams, progress = self.hparams, self.progress
        rank, count = processes.place()
        plan = training_plan(
            len(train), hparams.batch_size, hparams.seed, progress.epoch, rank, count
        )
        self.last_step = len(plan)
        batches = train.batches(plan[progress.step :], progress.epoch)
        for batch in self._shown(batches, f"Epoch {progress.epoch}", len(plan), progress.step):
            self._seed(hash((hparams.seed, progress.epoch, progress.step, rank)) % 2**32)
            if hparams.lr_schedule == "triangle":
                epochs_done = progress.epoch - 1 + (progress.step + 0.5) / len(plan)
                share = triangle(epochs_done / hparams.number_of_epochs)
                self.optimizer.param_groups[0]["lr"] = hparams.lr * share
            progress.audio_seconds += float(train.seconds[batch.rows].sum()) * count
            yield batch

    def _shown(self, batches: Iterator[Batch], name: str, total: int, done: int = 0) -> tqdm:
        hidden = not processes.is_main()
        return progress_bar(
            batches, desc=name, total=total, initial=done, leave=False, disable=hidden
        )

    def _seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device_type == "cuda":
            torch.cuda.manual_seed(seed)

    def _read_losses(self) -> None:
        own = torch.stack(self.unread_losses).sum().item() if self.unread_losses else 0.0
        self.unread_losses.clear()
        self.progress.loss_sum += float(np.mean(processes.gathered(own)))
        self.progress.seconds += time.perf_counter() - self.read_at
        self.read_at = time.perf_counter()
        if not math.isfinite(self.progress.loss_sum):
            raise InputError(
                f"The loss stopped being finite by step {self.step} of epoch "
                f"{self.progress.epoch}. Try a lower --lr, or --precision=fp32."
            )

    def _validate(self, dev: Examples) -> None:
        scores = self.log_probabilities(dev)
        loss = torch.nn.functional.nll_loss(scores, dev.targets).item()
        if not math.isfinite(loss):
            raise InputError("The dev loss is not finite. Try a lower --lr, or --precision=fp32.")
        accuracy = (scores.argmax(1) == dev.targets).double().mean().item()
        self.progress = self.progress.after_epoch(loss, accuracy)
        row = self.progress.history[-1]
        logger.info(
            "Epoch {epoch}: train loss {train_loss:.3f}, dev loss {dev_loss:.3f}, "
            "dev accuracy {dev_accuracy:.1%} ({seconds:.1f} s)".format(**row)
        )
        if self.progress.best_epoch == row["epoch"]:
            self.best_weights = self._changing_state()
        self._save()

    def _stop_soon(self, *_: Any) -> None:
        self.told_to_stop = True

    def _confer(self) -> None:
        """After a step, every process acts on what any has to tell. One message carries it all."""
        own = self._is_save_due(), self.told_to_stop, self.model.backbone.speed_up_failure()
        dues, stops, failures = zip(*processes.gathered(own), strict=True)
        if failure := next(filter(None, failures), None):
            self.model.backbone.train_plainly()
            if processes.is_main():
                logger.warning("Training goes on without CUDA graphs or compiling: %s", failure)
        self._save_if(any(dues), any(stops))

    def _is_save_due(self) -> bool:
        minutes = self.ckpt_interval_minutes or MINUTES_BETWEEN_SAVES
        if time.monotonic() - self.saved_at > 60 * minutes:
            return True
        return self.ckpt_interval_steps > 0 and self.step % self.ckpt_interval_steps == 0

    def _save_if(self, due: bool, stop: bool) -> None:
        if due or stop:
            self._read_losses()
        if stop:
            self._save_and_exit()
        if due:
            self._save()

    def _save_and_exit(self) -> None:
        self._save()
        logger.info("Saved and stopped. The same command will go on from here.")
        sys.exit(128 + signal.SIGTERM)

    def _save(self) -> None:
        if processes.is_main():
            state = {
                "progress": asdict(self.progress),
                "weights": self._changing_state(),
                "best_weights": self.best_weights,
                "optimizer": self.optimizer.state_dict(),
                "optimizer_step": self.optimizer_step,
                "scaler": self.scaler.state_dict(),
            }
            self.checkpoints.save(state, self.progress.epoch, self.progress.step)
        self.saved_at = time.monotonic()

    def _resume(self) -> None:
        self.saved_at = time.monotonic()
        state = self.checkpoints.newest()
        if state is None:
            return
        self.progress = Progress(**state["progress"])
        self.model.load_state_dict(state["weights"], strict=False)
        self.best_weights = state["best_weights"]
        self.optimizer.load_state_dict(state["optimizer"])
        self.optimizer_step = state["optimizer_step"]
        self.scaler.load_state_dict(state["scaler"])
        logger.info("Going on from epoch %d, step %d", self.progress.epoch, self.progress.step)
