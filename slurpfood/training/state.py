"""What a checkpoint holds of the model and of the objects that YAML names."""

import random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from slurpfood.encoders.architecture import TORCHS_OWN


def seed_all(*place: int, on_gpu: bool = False) -> None:
    """Make every generator depend on a place in the run alone, so none needs saving."""
    seed = hash(place) % 2**32
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if on_gpu:
        torch.cuda.manual_seed(seed)


def changing_weights(model: nn.Module) -> dict[str, Tensor]:
    """All that training can change. Frozen weights need no place in a checkpoint."""
    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    state = model.state_dict()
    return {name: state[name].to("cpu", copy=True) for name in state if name not in frozen}


def state_of(thing: object) -> dict[str, Any]:
    """A copy of the numbers and tensors that a loss, a scheduler or a logger keeps.

    SpeechBrain's own hooks for saving leave some out, and a user's small class has none.
    """
    state: dict[str, Any] = {"values": {}, "arrays": {}}
    for name, value in getattr(thing, "__dict__", {}).items():
        if isinstance(value, np.ndarray):
            state["arrays"][name] = torch.tensor(value)
        elif name not in TORCHS_OWN and not isinstance(value, str) and _is_data(value):
            state["values"][name] = _copied(value, "cpu")
    if isinstance(thing, nn.Module):
        state["weights"] = _copied(thing.state_dict(), "cpu")
    return state


def restore(thing: object, state: dict[str, Any], device: str) -> None:
    """Give `thing` a `state_of` it. Tensors go where its own are, or else to `device`."""
    for name, value in state["values"].items():
        own = getattr(thing, name, None)
        value = _copied(value, getattr(own, "device", device))
        if isinstance(own, dict) and isinstance(value, dict):  # it may be a defaultdict
            own.clear()
            own.update(value)
        else:
            setattr(thing, name, value)
    for name, value in state["arrays"].items():
        setattr(thing, name, value.numpy())
    if isinstance(thing, nn.Module):
        thing.load_state_dict(state["weights"])


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple | set | dict):
        return all(map(_is_data, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float | np.number | Tensor)


def _copied(value: Any, device: Any) -> Any:
    if isinstance(value, dict):
        return {_copied(key, device): _copied(item, device) for key, item in value.items()}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(_copied(item, device) for item in value)
    if isinstance(value, Tensor):
        return value.detach().to(device, copy=True)
    return value.item() if isinstance(value, np.number) else value
