"""A sweep's file: experiments by encoders by methods by seeds, expanded into checked runs."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product, starmap
from pathlib import Path
from typing import Any, Self

from slurpfood.config.experiment import Experiment, find_yaml
from slurpfood.config.yaml_layers import as_text, command_line_layer, is_tagged, read_layer
from slurpfood.paths import HPARAMS
from slurpfood.sweep.run import PlannedRun
from slurpfood_prep.errors import InputError, refuse

# Each axis, and the setting that its entries give.
AXES = {"experiments": "experiment", "encoders": "encoder", "methods": "method", "seeds": "seed"}
KEYS = [*AXES, "settings", "slurm", "output_folder"]
MOST_RUNS = 1000  # Slurm's usual limit for an array

Settings = dict[str, Any]


@dataclass
class Sweep:
    folder: Path
    runs: list[PlannedRun]
    slurm: Settings

    @classmethod
    def from_arguments(cls, name: str, arguments: Sequence[str] = ()) -> Self:
        """Read a sweep, by name or path, with the `--key=value` arguments that change it.

        >>> sweep = Sweep.from_arguments("table2", ["--encoder=whisper", "--seeds=[1,2,3]"])
        >>> len(sweep.runs), sweep.runs[0].name
        (63, 'non_oov/whisper/baseline/seed_1')
        """
        path = find_yaml(name, HPARAMS / "sweeps", "sweep")
        file, typed = read_layer(path), _settings(command_line_layer(arguments), "Settings")
        if "recipe" in file:
            raise InputError(f"{path} is one experiment. Run it with `slurpfood train {name}`.")
        unknown = [str(key) for key in file if key not in KEYS]
        refuse(f"{path} may hold only {', '.join(KEYS)}. These may belong under settings", unknown)
        output = typed.pop("output_folder", file.get("output_folder", f"results/{path.stem}"))
        if not (isinstance(output, str) and output.strip()):
            raise InputError(f"{path}: output_folder must name a folder, or be left out")
        folder = Path(output).expanduser()
        slurm = _settings(file.get("slurm"), f"{path}: slurm")
        for key in [key for key in typed if key.startswith("slurm_")]:
            slurm[key.removeprefix("slurm_")] = typed.pop(key)

        axes = [_axis(axis, file, typed, path) for axis in AXES]
        experiments, _, methods, _ = axes
        if "" in experiments:
            raise InputError(f"{path} needs a line such as `experiments: [non_oov, oov]`")
        if (count := math.prod(map(len, axes))) > MOST_RUNS:
            raise InputError(f"{path} makes {count:,} runs. The limit is {MOST_RUNS:,}.")
        overridden = sorted({key for method in methods.values() for key in method} & {*typed})
        refuse(f"The methods of {path} differ in these, so they cannot be set for all", overridden)

        shared = _settings(file.get("settings"), f"{path}: settings")
        runs = []
        for entries in product(*(axis.items() for axis in axes)):
            settings = shared | {key: value for _, own in entries for key, value in own.items()}
            runs.append(_plan([name for name, _ in entries], settings | typed, folder, path))
        return cls(folder, runs, slurm)


def _axis(axis: str, file: Settings, typed: Settings, path: Path) -> dict[str, Settings]:
    """An axis's entries by name. The command line's choice, taken out of `typed`, comes first."""
    setting, listed = AXES[axis], file.get(axis)
    described = {}
    if isinstance(listed, dict):
        described = {str(k): _settings(own, f"{path}: {k}") for k, own in listed.items()}
    chosen = typed.pop(axis, typed.pop(setting, listed))
    if not chosen and chosen != 0:
        return {"": {}}  # each experiment's own
    if isinstance(chosen, str):
        words = [word.strip() for word in chosen.split(",")]
        chosen = [int(word) if word.isdecimal() else word for word in words]

    entries: dict[str, Settings] = {}
    for value in chosen if isinstance(chosen, list | dict) else [chosen]:
        name = re.sub(r"(.*[/\\])?(.*)\.ya?ml", r"\2", str(value))
        if not re.fullmatch(r"\w[\w.+-]*", name) or name.casefold() in map(str.casefold, entries):
            raise InputError(
                f"{path}: {axis} need distinct names that suit a folder, not {value!r}"
            )
        if axis == "methods" and name not in described:
            known = f" It has {', '.join(described)}." if described else ""
            raise InputError(f"{path}: no method is described as `{name}: {{key: value}}`.{known}")
        implied = {} if axis == "methods" else {setting: value}
        entries[name] = implied | described.get(str(value), {})
    return entries


def _settings(mapping: Any, origin: str) -> Settings:
    """Plain values as JSON would hold them, and objects as they were written."""
    try:
        return {
            str(key): value if is_tagged(value) else json.loads(json.dumps(value))
            for key, value in {**(mapping or {})}.items()
        }
    except TypeError:
        raise InputError(
            f"{origin} must be plain values or objects, as in {{key: value}}"
        ) from None


def _plan(names: list[str], settings: Settings, folder: Path, path: Path) -> PlannedRun:
    experiment_name, encoder, method, seed = names
    if "output_folder" in settings:
        raise InputError(f"{path}: put output_folder at the top; the sweep gives each run its own")
    for key in {"experiment", "encoder", "script"} & {*settings}:
        if (beside := path.parent / str(settings[key])).is_file():
            settings[key] = str(beside)
    if any(map(is_tagged, settings.values())):
        settings.setdefault("code_folder", str(path.parent.resolve()))
    arguments = [str(settings.pop("experiment")), *starmap(_argument, settings.items())]
    try:
        if not (encoder and seed):
            own = Experiment.from_arguments([*arguments, "--output_folder=."]).settings
            encoder, seed = encoder or own["encoder"], seed or own["seed"]
        name = "/".join(filter(None, [experiment_name, encoder, method, f"seed_{seed}"]))
        return PlannedRun(folder, name, ", ".join(filter(None, [encoder, method])), arguments)
    except InputError as error:
        cause = str(error).removeprefix("In the command line, ")  # which is how a run gets them all
        raise InputError(f"{path}, run {'/'.join(filter(None, names))}: {cause}") from error


def _argument(key: str, value: Any) -> str:
    """A setting as one would type it: in quotes only if it would be misread without.

    >>> _argument("loss", "topk"), _argument("test_speakers", ["007"]), _argument("lists", "a: b")
    ('--loss=topk', '--test_speakers=["007"]', '--lists="a: b"')
    """
    if is_tagged(value):
        return f"--{key}=" + as_text(value).removesuffix("...\n").strip()
    with suppress(InputError):
        if isinstance(value, str) and command_line_layer([f"--{key}={value}"]) == {key: value}:
            return f"--{key}={value}"
    return f"--{key}={json.dumps(value, ensure_ascii=False)}"
