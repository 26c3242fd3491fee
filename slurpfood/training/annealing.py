"""Calls any of SpeechBrain's schedulers when and how its own recipes do.

They share no interface, so the names of their arguments show when and how to call each.
"""

import inspect
from typing import Any

from speechbrain.nnet.schedulers import update_learning_rate
from torch.optim import Optimizer

from slurpfood_prep.errors import InputError

AFTER_A_STEP = {"opt", "optimizer", "num_updates"}
AFTER_AN_EPOCH = {"metric_value", "current_loss", "current_epoch", "epoch", "optim_list"}


def check_scheduler(scheduler: Any) -> None:
    if scheduler is None:
        return
    names = _arguments(scheduler) if callable(scheduler) else set()
    if not names or not (names <= AFTER_A_STEP or names <= AFTER_AN_EPOCH):
        raise InputError(
            "lr_annealing must be made with !new:, and be called as SpeechBrain's schedulers are: "
            "with (opt) after each step, or with (metric_value) or (current_epoch) after each epoch"
        )


def anneal_after_step(scheduler: Any, optimizer: Optimizer, steps_done: int) -> None:
    if hasattr(scheduler, "on_batch_end"):
        scheduler.on_batch_end(optimizer)
    elif scheduler and (names := _arguments(scheduler)) <= AFTER_A_STEP:
        scheduler(**{name: steps_done if name == "num_updates" else optimizer for name in names})


def anneal_after_epoch(scheduler: Any, optimizer: Optimizer, epoch: int, dev_loss: float) -> None:
    if scheduler and (names := _arguments(scheduler)) <= AFTER_AN_EPOCH:
        values = {"metric_value": dev_loss, "current_loss": dev_loss, "optim_list": [optimizer]}
        _, new_lr = scheduler(**{name: values.get(name, epoch) for name in names})
        update_learning_rate(optimizer, new_lr)


def _arguments(scheduler: Any) -> set[str]:
    parameters = inspect.signature(scheduler).parameters
    return {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
