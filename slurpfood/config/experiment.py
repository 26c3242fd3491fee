"""An experiment: its recipe's base YAML, its encoder's, its own and the command line, in one."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import hyperpyyaml
from ruamel.yaml import YAML

from slurpfood.config.conditions import Condition, conditions_in
from slurpfood.config.merging import merge
from slurpfood.config.recipes import CHECKS
from slurpfood.config.scripts import keys_read_by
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
        Where the user's own modules may be: beside their YAML files and script, in
        `code_folder`, or in the current folder.
    script : Path
        The train.py that runs it.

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
    script: Path

    @classmethod
    def from_arguments(cls, arguments: Sequence[str], script: str | None = None) -> Self:
        """Read `[name or path, "--key=value", ...]`. Later layers win.

        `script` is the train.py that is running. Any key that it takes from `hparams` is a setting.
        """
        if not arguments or arguments[0].startswith("-"):
            raise InputError(USAGE)
        path = find_yaml(arguments[0], HPARAMS, "experiment")
        own, typed = read_layer(path), command_line_layer(arguments[1:])
        merged = read_layer(_base_of(own, path))
        merged["experiment"] = path.stem
        layers: dict[str, Layer] = {}

        encoder = Path(str({**merged, **own, **typed}["encoder"]))
        if "backbone" not in {**merged, **own}:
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

        fixed, given = {"encoder": encoder.stem, "recipe": own["recipe"]}, {**own, **typed}
        shipped_script = RECIPES / own["recipe"] / "train.py"
        runner = _find_beside(script or given.get("script") or shipped_script, path, "script")
        if runner != shipped_script:
            fixed["script"] = str(runner)
        folders = [path.parent.resolve(), encoder.parent.resolve(), runner.parent, Path.cwd()]
        if given.get("code_folder"):
            folders.insert(0, _find_beside(given["code_folder"], path, "code_folder"))
            fixed["code_folder"] = str(folders[0])
        own_keys = keys_read_by(runner) if "script" in fixed else set()
        run_options = merge(merged, layers, fixed, own_keys)
        name, text = merged["experiment"], as_text(merged)
        experiment = cls(name, own["recipe"], text, run_options, tuple(folders), runner)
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

    def check(self) -> None:
        """Refuse a value that the recipe does not take."""
        CHECKS[self.recipe](self.settings)

    def save(self, folder: Path) -> None:
        """Leave the merged settings beside a run's results."""
        with OwnFiles(folder, "hyperparams").rewritten() as draft:
            (draft / "hyperparams.yaml").write_text(self.text, "utf-8")

    def load(self) -> dict[str, Any]:
        """Build every object, fetching pretrained models if need be."""
        settings = self.settings
        try:
            with importable(self.code_folders):
                hparams = settings | hyperpyyaml.load_hyperpyyaml(self.text)
        except (ImportError, TypeError) as error:
            raise InputError(f"{self.name}: its YAML cannot be built: {error}") from error
        if not hasattr(hparams["backbone"], "front_end_batch"):
            raise InputError(
                f"{settings['encoder']}: its backbone is not a subclass of Backbone. For a lobe "
                "or an adapter, see docs/encoders.md."
            )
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
            self.check()
            try:
                CHECKS[self.recipe](self.settings | {key: value})
            except InputError as error:
                raise condition.never_holds(error) from error


@contextmanager
def importable(folders: Iterable[Path]) -> Iterator[None]:
    """Let the user's modules in these folders be imported, after any that are installed."""
    added = [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]
    sys.path.extend(added)
    try:
        yield
    finally:
        sys.path[:] = [place for place in sys.path if place not in added]


def find_yaml(name: str, shipped: Path, kind: str, beside: Path = Path()) -> Path:
    candidates = [Path(name).expanduser(), beside.parent / name, shipped / f"{name}.yaml"]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    names = ", ".join(sorted(path.stem for path in shipped.glob("*.yaml")))
    raise InputError(f"There is no {kind} {name!r}. Give a YAML file or one of: {names}.")


def _find_beside(name: object, experiment: Path, key: str) -> Path:
    for place in (experiment.parent / Path(str(name)).expanduser(), Path(str(name))):
        if place.exists():
            return place.resolve()
    raise InputError(f"{key} is {name}, which is neither here nor beside {experiment}")


def _bases() -> dict[str, Path]:
    return {base.parent.name: base for base in sorted(RECIPES.glob("*/base.yaml"))}


def _base_of(experiment: Layer, path: Path) -> Path:
    bases = _bases()
    if str(experiment.get("recipe")) not in bases:
        raise InputError(f"{path} needs a line `recipe: NAME`, with one of: {', '.join(bases)}")
    return bases[experiment["recipe"]]
