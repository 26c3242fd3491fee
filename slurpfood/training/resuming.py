"""Saving a Brain and going on from there, with the same result however often that happens."""

import logging
import sys
from dataclasses import asdict
from typing import Any

import speechbrain as sb
from torch import Tensor, nn

from slurpfood.models.intent import IntentModel
from slurpfood.training import processes
from slurpfood.training.checkpoints import Checkpoints
from slurpfood.training.progress import Progress
from slurpfood.training.state import changing_weights, restore, state_of
from slurpfood.training.stopping import EXIT_STATUS, Alarm

logger = logging.getLogger(__name__)

RECOVERED_SETTINGS = ("loss", "lr_annealing", "train_logger")


class CheckpointedBrain(sb.Brain):
    """A Brain with our `Checkpoints` in place of SpeechBrain's `Checkpointer`.

    Attributes
    ----------
    model : IntentModel
        `modules["model"]`, without any DDP wrapper.
    recoverables : dict
        The other objects whose numbers and tensors a checkpoint holds, for each process. Add your
        own before `fit`.
    progress : Progress
    """

    optimizer_step: int

    def __init__(
        self,
        modules: dict[str, Any],
        opt_class: Any,
        hparams: dict[str, Any],
        run_opts: dict[str, Any],
        checkpoints: Checkpoints,
    ) -> None:
        if isinstance(hparams["loss"], nn.Module):  # it may have weights of its own
            modules = modules | {"loss": hparams["loss"]}
        super().__init__(modules, opt_class, hparams, run_opts)
        self.model: IntentModel = modules["model"]
        self.checkpoints = checkpoints
        self.recoverables = {key: hparams.get(key) for key in RECOVERED_SETTINGS} | modules
        del self.recoverables["model"]
        self.progress = Progress()
        self.best_weights: dict[str, Tensor] = {}
        self.alarm = Alarm(self.ckpt_interval_minutes, self.ckpt_interval_steps)
        self._recoverables_by_rank: list[dict[str, Any]] = []

    def on_fit_start(self) -> None:
        """Wrap the modules, make the optimizers, and go on from the newest checkpoint."""
        super().on_fit_start()
        self.hparams.loss = getattr(self.modules, "loss", self.hparams.loss)
        if not (state := self.checkpoints.newest()):
            return
        self.progress = Progress(**state["progress"])
        self.model.load_state_dict(state["weights"], strict=False)
        self.best_weights, self.optimizer_step = state["best_weights"], state["optimizer_step"]
        for name, optimizer in self._optimizers().items():
            optimizer.load_state_dict(state["optimizers"][name])
        self.scaler.load_state_dict(state["scaler"])
        for name, own in state["recoverables"][processes.place()[0]].items():
            restore(self.recoverables[name], own, self.device)
        logger.info("Going on from epoch %d, step %d", self.progress.epoch, self.progress.step)

    def _gather_recoverables(self) -> None:
        """All processes must call this before a save."""
        own = {name: state_of(thing) for name, thing in self.recoverables.items()}
        self._recoverables_by_rank = processes.gathered(own)

    def _save_checkpoint(self) -> None:
        if processes.is_main():
            state = {
                "progress": asdict(self.progress),
                "weights": changing_weights(self.model),
                "best_weights": self.best_weights,
                "optimizers": {name: own.state_dict() for name, own in self._optimizers().items()},
                "optimizer_step": self.optimizer_step,
                "scaler": self.scaler.state_dict(),
                "recoverables": self._recoverables_by_rank,
            }
            self.checkpoints.save(state, self.progress.epoch, self.progress.step)
        self.alarm.restart()

    def _save_and_exit(self) -> None:
        self._save_checkpoint()
        logger.info("Saved and stopped. The same command will go on from here.")
        sys.exit(EXIT_STATUS)

    def _optimizers(self) -> dict[str, Any]:
        return self.optimizers_dict or {"opt_class": self.optimizer}
