"""Blocks headed `when key=value:`, whose settings count if the merged `key` has that value."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from slurpfood.config.yaml_layers import (
    CONDITION,
    Layer,
    is_condition,
    is_plain,
    resolved,
    yaml_value,
)
from slurpfood_prep.errors import InputError


class Condition(NamedTuple):
    origin: str
    key: str
    value: Any
    block: Layer

    def never_holds(self, cause: object) -> InputError:
        return InputError(f"In {self.origin}, `when {self.key}={self.value}` never holds: {cause}")


def conditions_in(layer: Layer, origin: str) -> Iterator[Condition]:
    """Those of a layer, and those inside their blocks."""
    for condition in _outermost(layer, origin):
        yield condition
        yield from conditions_in(condition.block, origin)


def with_conditions_applied(layers: Mapping[str, Layer], fixed: Layer) -> dict[str, Layer]:
    """Each layer, flat. One block may set the value that another tests."""
    conditions = [one for origin, layer in layers.items() for one in conditions_in(layer, origin)]
    flat = {origin: _flattened(layer, origin, {}) for origin, layer in layers.items()}
    for _ in range(len(conditions) + 1):
        final = {key: value for layer in (*flat.values(), fixed) for key, value in layer.items()}
        if not all(is_plain(final.get(condition.key)) for condition in conditions):
            final = resolved(final)
        earlier = flat
        flat = {origin: _flattened(layer, origin, final) for origin, layer in layers.items()}
        if flat == earlier:
            return flat
    origins = dict.fromkeys(origin for origin in layers if flat[origin] != earlier[origin])
    raise InputError(f"In {' and '.join(origins)}, a `when` block undoes its own condition")


def _flattened(layer: Layer, origin: str, final: Layer) -> Layer:
    flat = {key: value for key, value in layer.items() if not is_condition(key)}
    for condition in _outermost(layer, origin):
        if condition.key in final and final[condition.key] == condition.value:
            flat |= _flattened(condition.block, origin, final)
    return flat


def _outermost(layer: Layer, origin: str) -> Iterator[Condition]:
    for heading, block in layer.items():
        if match := CONDITION.fullmatch(str(heading)):
            yield Condition(
                origin, match[1], yaml_value(match[2], f"In {origin}, {heading}"), block
            )
