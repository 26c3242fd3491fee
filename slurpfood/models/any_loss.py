"""Whichever loss a YAML file names, and the manifest's columns that it asks for."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from slurpfood.models.losses import nll_loss, top_k_loss
from slurpfood_prep.errors import InputError

Loss = Callable[..., Tensor]

LIBRARIES = ("torch.", "speechbrain.")  # their optional `weight` or `length` names no column


def loss_of(hparams: Mapping[str, Any]) -> Loss:
    """The callable that `loss` is or names."""
    loss = hparams["loss"]
    if isinstance(loss, str):
        return partial(top_k_loss, k=hparams["top_k"]) if loss == "topk" else nll_loss
    if inspect.isclass(getattr(loss, "func", loss)):
        raise InputError("loss names a class, so write !new: in place of !name:")
    if not callable(loss):
        raise InputError(f"loss must be callable, and a {type(loss).__name__} is not")
    return loss


def columns_taken(loss: Loss, columns: Collection[str]) -> list[str]:
    """The columns that `loss` names after `(log_probabilities, targets)`.

    >>> columns_taken(lambda log_probabilities, targets, speaker, eta=1: 0, ["ID", "speaker"])
    ['speaker']
    """
    signature = inspect.signature(loss.forward if isinstance(loss, nn.Module) else loss)
    is_from_a_library = getattr(loss, "func", loss).__module__.startswith(LIBRARIES)
    taken = [
        parameter.name
        for parameter in list(signature.parameters.values())[2:]
        if parameter.name in columns and parameter.name not in getattr(loss, "keywords", {})
        if parameter.default is parameter.empty or not is_from_a_library
    ]
    try:
        signature.bind(None, None, **dict.fromkeys(taken))
    except TypeError as error:
        raise InputError(
            f"loss must take (log_probabilities, targets), and may name columns of train.csv "
            f"({', '.join(columns)}): {error}"
        ) from error
    return taken
