"""The settings of an explanation: the shipped YAML, the user's own, then the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from slurpfood.config import checks
from slurpfood.config.yaml_layers import command_line_layer, read_layer
from slurpfood.paths import RECIPES, user_cache
from slurpfood.runs.findings import METHODS
from slurpfood_prep.errors import InputError
from slurpfood_prep.text import bare_word

DEFAULTS = RECIPES / "slurp_ood" / "explain.yaml"


@dataclass(frozen=True)
class Settings:
    """The keys of `recipes/slurp_ood/explain.yaml`, checked. `clips` is None for all."""

    method: str
    most_steps: int
    clips: int | None
    seed: int
    aligner_source: str
    cache_folder: str
    device: str | None
    stopwords: frozenset[str]

    @classmethod
    def from_arguments(cls, arguments: Sequence[str] = ()) -> Self:
        """Read `["--key=value", ...]`.

        >>> Settings.from_arguments(["--clips=300"]).clips
        300
        """
        values, changes = dict(read_layer(DEFAULTS)), command_line_layer(arguments)
        if file := changes.pop("settings_file", None):
            changes = {**read_layer(Path(str(file))), **changes}
        for key in changes.keys() - values.keys():
            raise InputError(f"{key!r} is not a setting. They are: {', '.join(values)}.")
        values |= changes

        checks.one_of(values, method=["auto", *METHODS])
        checks.whole_numbers(values, most_steps=2, seed=0)
        if values["clips"] == "all":
            values["clips"] = None
        else:
            checks.whole_numbers(values, clips=1)
        stopwords = values["stopwords"] or ""
        text = " ".join(map(str, stopwords)) if isinstance(stopwords, list) else str(stopwords)
        values["stopwords"] = frozenset(map(bare_word, text.replace(",", " ").split())) - {""}
        values["cache_folder"] = values["cache_folder"] or user_cache()
        return cls(**values)
