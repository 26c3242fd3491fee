"""Layers of settings merged into one, in which each setting takes effect or is refused."""

import difflib
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from ruamel.yaml import CommentedMap

from slurpfood.config.conditions import Condition, conditions_in, with_conditions_applied
from slurpfood.config.recipes import METHODS
from slurpfood.config.yaml_layers import (
    NAMING_KEY,
    Layer,
    as_text,
    is_condition,
    is_plain,
    read_layer,
    resolved,
    with_objects_named,
)
from slurpfood.paths import RECIPES
from slurpfood_prep.errors import InputError

COUNT_OR_WORD = {
    "layer": ["last", "weighted"],
    "frozen_layers": ["half", "all"],
    "intents": ["all"],
}
BY_HARDWARE = ("device", "precision", "distributed_backend")
# Left empty, one of these would become a folder called None.
NEEDED_NAMES = ("experiment", "output_folder", "cache_folder", "data_folder")


def merge(
    base: CommentedMap, layers: Mapping[str, Layer], fixed: Layer, own_keys: Collection[str]
) -> dict[str, Any]:
    """Change `base` by each of `layers` in turn, and return the run options among them.

    `fixed` holds the recipe, the encoder and the script, which were chosen first and so cannot be
    changed. `own_keys` are those that the user's script reads.
    """
    defaults = dict(base)
    written = {"base": defaults, **layers}
    flat = with_conditions_applied(written, fixed)
    final = {key: value for layer in flat.values() for key, value in layer.items()}
    conditions = [one for origin, layer in layers.items() for one in conditions_in(layer, origin)]
    switches = {condition.key for condition in conditions} & final.keys()
    read = _with_references({*defaults, *fixed, "backbone", *switches, *own_keys}, final)

    run_options = {}
    for origin, layer in flat.items():
        for key, value in layer.items():
            if key not in read and _is_spare(key, written[origin]):
                base[key] = value
            # A reference or a condition may read a run option, which is one all the same.
            elif key not in read or (key not in base and _is_run_option(key, written[origin])):
                run_options[key] = _run_option(key, value, origin, read)
            else:
                _check_kind(key, value, base.get(key, value), f"In {origin}, ")
                base[key] = value
    base.update({key: value for key, value in run_options.items() if key in read} | dict(fixed))
    for key in list(filter(is_condition, base)):
        del base[key]

    base.update(with_objects_named(base))
    _check_values(base, defaults)
    for condition in conditions:
        _check_condition(condition, {**base}, fixed, layers[condition.origin])
    return run_options


def _references(value: Any) -> set[str]:
    return set() if is_plain(value) else set(re.findall(r"<(\w+)", as_text(value)))


def _with_references(keys: set[str], settings: Layer) -> set[str]:
    """`keys`, what their values refer to, and so on."""
    new = keys
    while new := {key for known in new for key in _references(settings.get(known))} - keys:
        keys |= new
    return keys


def _is_spare(key: str, layer: Layer) -> bool:
    """A file may hold what only its other blocks use. An encoder's file serves every recipe."""
    return _is_for_any_recipe(key, layer) or key in _references(dict(layer))


def _is_for_any_recipe(key: str, layer: Layer) -> bool:
    return "backbone" in layer and key in _keys_of_all_recipes()


@cache
def _keys_of_all_recipes() -> set[str]:
    return {key for base in RECIPES.glob("*/base.yaml") for key in read_layer(base)}


@cache
def _run_defaults() -> dict[str, Any]:
    from speechbrain.utils.run_opts import RunOptions  # imports torch, so only when needed

    return RunOptions().as_dict()


def _is_run_option(key: str, layer: Layer) -> bool:
    return key != "recipe" and "backbone" not in layer and key in _run_defaults()


def _run_option(key: str, value: Any, origin: str, settings: Collection[str]) -> Any:
    defaults = _run_defaults()
    if key not in defaults:
        raise InputError(f"In {origin}, {_no_setting(key, [*settings, *defaults])}")
    if not is_plain(value):
        raise InputError(f"In {origin}, {key} is a run option, so it takes a plain value")
    _check_kind(key, value, defaults[key], f"In {origin}, ")
    return [value] if key.endswith("_keys") and isinstance(value, str) else value


def _no_setting(key: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(key), sorted(known), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"{key!r} is not a setting of this experiment.{hint}"


def _check_kind(key: str, value: Any, earlier: Any, where: str = "") -> None:
    if not is_plain(value):
        return
    wrong = f"{where}{key} is {value!r}, but must"
    if isinstance(earlier, bool):
        if not isinstance(value, bool):
            raise InputError(f"{wrong} be true or false")
    elif isinstance(value, bool):
        raise InputError(f"{wrong} not be true or false")
    elif isinstance(earlier, int | float) and isinstance(value, str) and key not in COUNT_OR_WORD:
        raise InputError(f"{wrong} be a number")


def _check_values(merged: Layer, defaults: Layer) -> None:
    """Refuse an empty name, and an object where the recipe reads a plain value."""
    for key in NEEDED_NAMES:
        is_needed = key != "data_folder" or not merged.get("manifests")
        if is_needed and merged[key] in (None, ""):
            raise InputError(f"{key} is empty. Give it a name, or leave it out.")
    computed = [
        key
        for key, default in defaults.items()
        if is_plain(default) and not (isinstance(default, list) or NAMING_KEY.fullmatch(key))
        if not (is_plain(merged[key]) or key in METHODS)
    ]
    values = resolved(merged) if computed else {}
    for key in computed:
        if key not in values:
            example = str(defaults[key]).lower().replace("none", "null")
            raise InputError(f"{key} takes a plain value, such as {example}, and not an object")
        _check_kind(key, values[key], defaults[key])


def _check_condition(condition: Condition, merged: Layer, fixed: Layer, layer: Layer) -> None:
    key, value = condition.key, condition.value
    for choice in {*fixed, "script", "code_folder"} & condition.block.keys():
        raise InputError(f"In {condition.origin}, {choice} cannot be set inside a `when` block")
    if key in merged:
        try:
            _check_kind(key, value, merged[key] if is_plain(merged[key]) else value)
        except InputError as error:
            raise condition.never_holds(error) from error
        if isinstance(value, str) and value not in COUNT_OR_WORD.get(key, [value]):
            raise condition.never_holds(f"{key} is a count or {' or '.join(COUNT_OR_WORD[key])}")
    elif not _is_for_any_recipe(key, layer):
        if key not in _run_defaults():
            raise condition.never_holds(_no_setting(key, merged))
        # Any other run option changes only by being given, and then its block counts.
        if key in BY_HARDWARE or value == _run_defaults()[key]:
            raise condition.never_holds(f"{key} is not given. Add a line `{key}: ...`.")
