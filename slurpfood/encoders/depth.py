"""Which of an encoder's layers are used, and which of those are frozen."""

from typing import Literal

from slurpfood_prep.errors import InputError

LayerChoice = int | Literal["last", "weighted"]
Freezing = int | Literal["half", "all"]


def used_and_frozen(layer: LayerChoice, frozen_layers: Freezing, layers: int) -> tuple[int, int]:
    """Both as counts from the bottom, for an encoder of so many `layers`.

    >>> used_and_frozen(9, "half", layers=12)
    (9, 4)
    """
    used = _count("layer", layer, range(1, layers + 1), last=layers, weighted=layers)
    return used, _count("frozen_layers", frozen_layers, range(used + 1), half=used // 2, all=used)


def halfway(used: int, frozen: int) -> int | None:
    """How many trained layers lie below the middle, unless the top is frozen or is the only one.

    >>> halfway(12, frozen=0), halfway(12, frozen=9), halfway(12, frozen=12)
    (6, 0, None)
    """
    return None if used in (1, frozen) else max(used // 2 - frozen, 0)


def _count(key: str, value: int | str, allowed: range, **words: int) -> int:
    if isinstance(value, str) and value in words:
        return words[value]
    if not isinstance(value, int) or value not in allowed:
        raise InputError(
            f"{key} is {value!r}, but must be {', '.join(words)} "
            f"or from {allowed[0]} to {allowed[-1]} for this encoder"
        )
    return value
