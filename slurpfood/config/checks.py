"""Checks on single settings, so that a wrong value fails before any work is done."""

from collections.abc import Mapping
from typing import Any

from slurpfood_prep.errors import InputError


def one_of(settings: Mapping[str, Any], **choices: list[Any]) -> None:
    for key, allowed in choices.items():
        if settings[key] not in allowed:
            raise _wrong(settings, key, " or ".join(map(str, allowed)))


def whole_numbers(settings: Mapping[str, Any], **least: int) -> None:
    for key, lowest in least.items():
        if type(settings[key]) is not int or settings[key] < lowest:
            raise _wrong(settings, key, f"a whole number, {lowest} or more")


def positive(settings: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if type(settings[key]) not in (int, float) or not settings[key] > 0:
            raise _wrong(settings, key, "a number above 0")


def not_negative(settings: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if type(settings[key]) not in (int, float) or not settings[key] >= 0:
            raise _wrong(settings, key, "a number, 0 or more")


def counts(settings: Mapping[str, Any], key: str) -> list[int]:
    values = names(settings[key])
    if not values or not all(value.isdecimal() and int(value) > 0 for value in values):
        raise _wrong(settings, key, "counts, such as [1,3,7]")
    return [int(value) for value in values]


def names(value: Any) -> list[str] | None:
    """A list as people type one: `[1, 3]`, `1,3` or `3`."""
    if isinstance(value, list):
        return list(map(str, value))
    return None if value is None else [part.strip() for part in str(value).split(",")]


def _wrong(settings: Mapping[str, Any], key: str, wanted: str) -> InputError:
    return InputError(f"{key} is {settings[key]!r}, but must be {wanted}")
