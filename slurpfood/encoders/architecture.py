"""Any `nn.Module`'s shape as JSON, so that a saved model rebuilds it without YAML or pickles.

No constructor runs, and a description can name only layers, and classes that the user has imported.
"""

import inspect
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slurpfood.encoders.class_names import class_name, class_named
from slurpfood_prep.errors import InputError

NAMED_VALUES = {
    **{f"F.{name}": value for name, value in vars(F).items() if callable(value) and name.islower()},
    **{f"torch.{name}": getattr(torch, name) for name in ("tanh", "sigmoid", "exp", "log", "abs")},
    **{str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)},
}
TORCHS_OWN = vars(nn.Module())


def describe(module: nn.Module) -> dict[str, Any]:
    """All of `module` but the values in its `state_dict`.

    >>> rebuild(describe(nn.Sequential(nn.Linear(3, 2), nn.Tanh())))[0]
    Linear(in_features=3, out_features=2, bias=True)
    """
    name = class_name(type(module))
    if "<locals>" in name or module._forward_hooks or module._forward_pre_hooks:
        raise InputError(f"{name} cannot be saved: it has hooks, or is defined inside a function")
    try:
        state = module.__getstate__()
    except RuntimeError as error:
        raise InputError(f"{name} cannot be saved: {error}") from error
    unsaved = {key: module._buffers[key] for key in module._non_persistent_buffers_set}
    own = {key: value for key, value in dict(state).items() if key not in TORCHS_OWN}  # type: ignore[call-overload]
    # A wrapper may offer a method of one of its parts as its own, under the same name.
    borrowed = {
        key: part
        for key, value in own.items()
        for part, child in module._modules.items()
        if inspect.ismethod(value) and value == getattr(child, key, None)
    }
    own = {key: value for key, value in own.items() if key not in borrowed}
    return {
        "class": name,
        "methods": borrowed,
        "attributes": {key: _encoded(value, module, key) for key, value in own.items()},
        "constants": {key: _encoded(value, module, key) for key, value in unsaved.items()},
        "parameters": {key: _layout(value) for key, value in module._parameters.items()},
        "buffers": {k: _layout(value) for k, value in module._buffers.items() if k not in unsaved},
        "modules": {
            key: None if child is None else describe(child)
            for key, child in module._modules.items()
        },
    }


def rebuild(description: dict[str, Any]) -> nn.Module:
    """The module that was described, with zeros until its state is loaded."""
    module = object.__new__(class_named(description["class"], nn.Module))
    nn.Module.__init__(module)
    for key, layout in description["parameters"].items():
        weight = layout and nn.Parameter(_zeros(layout), layout["trained"])
        module.register_parameter(key, weight)
    for key, layout in description["buffers"].items():
        module.register_buffer(key, layout and _zeros(layout))
    for key, value in description["constants"].items():
        module.register_buffer(key, _decoded(value, module), persistent=False)
    for key, child in description["modules"].items():
        module._modules[key] = child and rebuild(child)
    own = {key: _decoded(value, module) for key, value in description["attributes"].items()}
    own |= {
        key: getattr(module._modules[part], key) for key, part in description["methods"].items()
    }
    module.__setstate__(vars(module) | own)
    return module


def _layout(tensor: Tensor | None) -> dict[str, Any] | None:
    if tensor is None:
        return None
    return {"shape": [*tensor.shape], "dtype": str(tensor.dtype), "trained": tensor.requires_grad}


def _zeros(layout: dict[str, Any]) -> Tensor:
    return torch.zeros(layout["shape"], dtype=NAMED_VALUES[layout["dtype"]])


def _encoded(value: Any, owner: nn.Module, key: str) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic():
            return value.item()
        case list():
            return [_encoded(item, owner, key) for item in value]
        case tuple():
            return {"tuple": _encoded(list(value), owner, key)}
        case dict():
            return {"dict": _encoded([list(pair) for pair in value.items()], owner, key)}
        case torch.device():
            return "cpu"
        case type() if issubclass(value, nn.Module):
            return {"class": class_name(value)}
        case _ if is_dataclass(type(value)) and hasattr(value, "__dict__"):
            fields = _encoded(vars(value), owner, key)
            return {"dataclass": class_name(type(value)), "fields": fields}
    for kind, known in {"own": owner._parameters | owner._modules, "named": NAMED_VALUES}.items():
        if name := next((name for name, item in known.items() if item is value), None):
            return {kind: name}
    if isinstance(value, Tensor):
        return {"tensor": value.tolist(), "dtype": str(value.dtype)}
    raise InputError(
        f"{class_name(type(owner))} cannot be saved: its attribute {key!r} holds a "
        f"{type(value).__name__}. Keep to numbers, words, tensors and modules, and make the rest "
        "methods."
    )


def _decoded(value: Any, owner: nn.Module) -> Any:
    match value:
        case list():
            return [_decoded(item, owner) for item in value]
        case {"tuple": items}:
            return tuple(_decoded(items, owner))
        case {"dict": pairs}:
            return dict(_decoded(pairs, owner))
        case {"class": name}:
            return class_named(name, nn.Module)
        case {"dataclass": name, "fields": fields}:
            if not is_dataclass(kind := class_named(name, object)):
                raise TypeError(f"{name} is not a dataclass")
            record = object.__new__(kind)
            vars(record).update(_decoded(fields, owner))
            return record
        case {"own": name}:
            return (owner._parameters | owner._modules)[name]
        case {"named": name}:
            return NAMED_VALUES[name]
        case {"tensor": numbers, "dtype": dtype}:
            return torch.tensor(numbers, dtype=NAMED_VALUES[dtype])
    return value
