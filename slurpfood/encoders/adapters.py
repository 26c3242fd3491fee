"""Small trained modules, such as SpeechBrain's LoRA, around linear layers that then stay frozen."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from torch import nn

from slurpfood.encoders import architecture
from slurpfood.encoders.class_names import class_named
from slurpfood_prep.errors import InputError

Adapter = Callable[[nn.Module], nn.Module] | str | None
Patterns = Sequence[str] | str | None

LORA = "speechbrain.nnet.adapters.LoRA"
LORA_RANK, LORA_ALPHA = 8, 16


def insert_adapters(
    encoder: nn.Module, linears: Sequence[str], adapter: Adapter, patterns: Patterns
) -> list[str]:
    """Freeze `encoder`, wrap those of its `linears` that match `patterns`, and name them."""
    if adapter is None:
        raise InputError("adapter_layers has no effect without an adapter, such as --adapter=lora")
    if adapter == "lora":
        adapter = partial(class_named(LORA, nn.Module), rank=LORA_RANK, alpha=LORA_ALPHA)
    if not callable(adapter) or isinstance(adapter, nn.Module):
        raise InputError(f"adapter must be lora, or a class such as !name:{LORA}")
    if not linears:
        raise InputError("An adapter goes on the layers above frozen_layers, and none is left")
    names = _matching(linears, patterns)
    encoder.requires_grad_(False)
    for name in names:
        try:
            wrapped = adapter(encoder.get_submodule(name))
        except (TypeError, ValueError) as error:
            raise InputError(f"adapter cannot be built around a linear layer: {error}") from error
        architecture.describe(wrapped)  # one that cannot be saved is refused before it is trained
        encoder.set_submodule(name, wrapped.eval())
    return names


def describe_adapters(encoder: nn.Module, names: Sequence[str]) -> dict[str, Any]:
    return {name: architecture.describe(encoder.get_submodule(name)) for name in names}


def rebuild_adapters(encoder: nn.Module, descriptions: Mapping[str, Any]) -> list[str]:
    encoder.requires_grad_(False)
    for name, description in descriptions.items():
        encoder.set_submodule(name, architecture.rebuild(description))
    return list(descriptions)


def _matching(names: Sequence[str], patterns: Patterns) -> list[str]:
    wanted = (
        list(map(str, patterns)) if isinstance(patterns, list | tuple) else [str(patterns or "*")]
    )
    for pattern in wanted:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(
                f"In adapter_layers, {pattern!r} matches no linear layer that can be adapted. "
                f"They have names such as {', '.join(names[-6:])}."
            )
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in wanted)]
