"""An experiment: its recipe's base YAML, its encoder's, its own and the command line, in one."""

import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import hyperpyyaml
from ruamel.yaml import YAML

from slurpfood.config.conditions import Condition, conditions_in
from slurpfood.config.merging import merge
from slurpfood.config.yaml_layers import (
    Layer,
    as_text,
    command_line_layer,
    plain_values,
    read_layer,
)
from slurpfood.paths import ENCODERS, HPARAMS, RECIPES
from slurpfood_prep.errors import InputError
from slurpfood_prep.own_files import OwnFiles

USAGE = "Name an experiment, as in: python train.py hparams/quickstart.yaml [--key=value ...]"


@dataclass(frozen=True)
class Experiment:
    """Settings that have been merged and checked. Nothing is built until `load`.

    Attributes
    ----------
    name, recipe : str
    text : str
        One flat HyperPyYAML file that needs no other.
    run_options : dict
        The SpeechBrain run options that were given, such as `device`.
    code_folders : tuple of Path
        Where the user's own modules may be: beside their YAML files.

    Examples
    --------
    >>> Experiment.from_arguments(["oov", "--encoder=whisper"]).settings["encoder_source"]
    'openai/whisper-tiny'
    """

    name: str
    recipe: str
    text: str
    run_options: dict[str, Any]
    code_folders: tuple[Path, ...]

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        """Read `[name or path, "--key=value", ...]`. Later layers win."""
        if not arguments or arguments[0].startswith("-"):
            raise InputError(USAGE)
        path = find_yaml(arguments[0], HPARAMS, "experiment")
        own, typed = read_layer(path), command_line_layer(arguments[1:])
        merged = read_layer(_base_of(own, path))
        merged["experiment"] = path.stem
        layers: dict[str, Layer] = {}

        encoder = Path(str({**merged, **own, **typed}["encoder"]))
        if "backbone" not in own:
            encoder = find_yaml(str(encoder), ENCODERS, "encoder", beside=path)
            layers[str(encoder)] = read_layer(encoder)
            if "backbone" not in layers[str(encoder)]:
                raise InputError(f"{encoder} is not an encoder's file: it defines no `backbone`")
            if layers[str(encoder)].get("encoder", encoder.stem) != encoder.stem:
                raise InputError(f"{encoder} is an encoder's file, so it cannot choose another")
        elif "encoder" in typed:
            raise InputError(f"{path} defines its own backbone, so --encoder cannot replace it")
        layers |= {str(path): own, "the command line": typed}
        for origin, layer in layers.items():
            if layer.get("recipe", own["recipe"]) != own["recipe"]:
                raise InputError(f"{path} chooses the recipe, which {origin} cannot change")

        run_options = merge(merged, layers, {"encoder": encoder.stem, "recipe": own["recipe"]})
        folders = (path.parent.resolve(), encoder.parent.resolve())
        experiment = cls(merged["experiment"], own["recipe"], as_text(merged), run_options, folders)
        for origin, layer in layers.items():
            for condition in conditions_in(layer, origin):
                if condition.key in merged and merged[condition.key] != condition.value:
                    experiment._check_can_hold(condition)
        return experiment

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The plain values, with references filled in."""
        try:
            return plain_values(self.text)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    @property
    def definitions(self) -> dict[str, str]:
        """The YAML of each setting that is an object, on one line and without comments."""
        objects = {k: v for k, v in YAML().load(self.text).items() if k not in self.settings}
        return {
            key: " ".join(line.split("#")[0].strip() for line in as_text(node).splitlines()).strip()
            for key, node in objects.items()
        }

    def save(self, folder: Path) -> None:
        """Leave the merged settings beside a run's results."""
        with OwnFiles(folder, "hyperparams").rewritten() as draft:
            (draft / "hyperparams.yaml").write_text(self.text, "utf-8")

    def load(self) -> dict[str, Any]:
        """Build every object, fetching pretrained models if need be."""
        from slurpfood.encoders.base import Backbone  # imports torch

        sys.path.extend(str(folder) for folder in self.code_folders if str(folder) not in sys.path)
        settings = self.settings
        try:
            hparams = settings | hyperpyyaml.load_hyperpyyaml(self.text)
        except (ImportError, TypeError) as error:
            raise InputError(f"{self.name}: its YAML cannot be built: {error}") from error
        if not isinstance(hparams["backbone"], Backbone):
            raise InputError(f"{settings['encoder']}: its backbone is not a subclass of Backbone")
        return hparams

    def _check_can_hold(self, condition: Condition) -> None:
        """Refuse a condition on a value that its setting never has, such as a misspelt one."""
        key, value = condition.key, condition.value
        if key == "recipe":
            if str(value) not in _bases():
                raise condition.never_holds(f"the recipes are {', '.join(_bases())}")
        elif key == "encoder":
            folders = (ENCODERS, Path(), *self.code_folders)
            files = (file for folder in folders for file in folder.glob("*.y*ml"))
            if value not in {file.stem for file in files}:
                raise condition.never_holds(f"no {value}.yaml is shipped, or is beside that file")
        elif not isinstance(value, bool):
            check = recipe_check(self.recipe)
            check(self.settings)
            try:
                check(self.settings | {key: value})
            except InputError as error:
                raise condition.never_holds(error) from error


def launch(arguments: Sequence[str]) -> None:
    """Hand an experiment to the train.py of the recipe that it names."""
    if asked := {"--help", "-h"}.intersection(arguments):
        named = [argument for argument in arguments if argument not in asked]
        print(USAGE, Experiment.from_arguments(named).text if named else "", sep="\n\n", end="")
        return
    script = str(RECIPES / Experiment.from_arguments(arguments).recipe / "train.py")
    callers_arguments, sys.argv = sys.argv, [script, *arguments]
    try:
        runpy.run_path(script, run_name="__main__")
    finally:
        sys.argv = callers_arguments


@cache
def recipe_check(recipe: str) -> Callable[[dict[str, Any]], None]:
    """The function with which a recipe refuses wrong values. Finding it imports torch."""
    return runpy.run_path(str(RECIPES / recipe / "train.py")).get("check", lambda settings: None)


def find_yaml(name: str, shipped: Path, kind: str, beside: Path = Path()) -> Path:
    candidates = [Path(name).expanduser(), beside.parent / name, shipped / f"{name}.yaml"]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    names = ", ".join(sorted(path.stem for path in shipped.glob("*.yaml")))
    raise InputError(f"There is no {kind} {name!r}. Give a YAML file or one of: {names}.")


def _bases() -> dict[str, Path]:
    return {base.parent.name: base for base in sorted(RECIPES.glob("*/base.yaml"))}


def _base_of(experiment: Layer, path: Path) -> Path:
    bases = _bases()
    if str(experiment.get("recipe")) not in bases:
        raise InputError(f"{path} needs a line `recipe: NAME`, with one of: {', '.join(bases)}")
    return bases[experiment["recipe"]]
