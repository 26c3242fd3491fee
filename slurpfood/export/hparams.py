"""An experiment as one of SpeechBrain's whole YAML files, or the reason why it cannot be one."""

import re
from collections.abc import Callable, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

import jinja2
from ruamel.yaml import YAML, CommentedMap, CommentedSeq

from slurpfood.config.conditions import conditions_in
from slurpfood.config.experiment import Experiment, find_yaml
from slurpfood.config.recipes import CHECKS
from slurpfood.config.yaml_layers import command_line_layer, is_plain, read_layer, resolved
from slurpfood.paths import HPARAMS, RECIPES
from slurpfood_prep.errors import InputError, refuse

TEMPLATES = Path(__file__).with_name("templates")
TAGGED_NAME = re.compile(r"(!(?:new|name|apply|applyref|module):)([\w.]+)")

# Each recipe's plainest experiment, and the encoders that SpeechBrain can run it with.
PLAIN = {"slurp_ood": "original", "kshot": "kshot"}
WRAPPERS = {
    "slurp_ood": {
        "wavlm": "WavLM",
        "wav2vec2": "Wav2Vec2",
        "hubert": "HuBERT",
        "whisper": "Whisper",
    },
    "kshot": {"phones": ""},
}
# These name a result, or say where things are or how fast it comes.
NO_EFFECT = {
    *("experiment", "recipe", "encoder", "code_folder"),
    *("cache_folder", "cache_limit_gb", "cuda_graphs"),
}


class ExportedHparams:
    """One experiment's file. Its tags name our modules until `text` renames them.

    Attributes
    ----------
    experiment : Experiment
    notes : list of str
        Where the exported experiment differs from ours.
    """

    def __init__(self, name: str, settings: Sequence[str]) -> None:
        self.notes: list[str] = []
        self.experiment = Experiment.from_arguments([name, *settings])
        own = read_layer(find_yaml(name, HPARAMS, "experiment"))
        self._given = {*own, *command_line_layer(settings)}
        if self.experiment.recipe == "kshot" and not {"encoder", "backbone"} & self._given:
            self.experiment = Experiment.from_arguments([name, *settings, "--encoder=phones"])
            self.notes.append(
                f"{self.experiment.name} is exported with the paper's system, phones, "
                "as only slurpfood can match frames."
            )
        self._values = _without_comments(_yaml().load(self.experiment.text))
        CHECKS[self.experiment.recipe](resolved(self._values))
        self._values.update(self.experiment.run_options)
        self._written: set[str] = set()
        self._draft = self._rendered()

    @property
    def dotted_names(self) -> list[str]:
        return [name for _, name in TAGGED_NAME.findall(self._draft)]

    def text(self, renamed: Callable[[str], str]) -> str:
        return TAGGED_NAME.sub(lambda found: found[1] + renamed(found[2]), self._draft)

    def _rendered(self) -> str:
        recipe, values = self.experiment.recipe, self._values
        wrappers, encoder = WRAPPERS.get(recipe, {}), values["encoder"]
        if not wrappers:
            raise InputError(f"{self.experiment.name}: only slurpfood can run the {recipe} recipe")
        if encoder not in wrappers:
            raise InputError(
                f"{self.experiment.name}: only slurpfood can run encoder: {encoder}. "
                f"SpeechBrain can run this recipe with {', '.join(wrappers)}."
            )
        if not is_plain(values["data_folder"]) and "slurpfood." in self._line("data_folder"):
            values["data_folder"] = _yaml().load("!PLACEHOLDER")  # the corpus ships with us
        template = jinja2.Template(
            (TEMPLATES / recipe / "hparams.yaml.jinja").read_text("utf-8"),
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        name, wrapper = self.experiment.name, wrappers[encoder]
        text = template.render(name=name, wrapper=wrapper, setting=self._setting, names=self._list)
        options = [key for key in self.experiment.run_options if key not in self._written]
        text += "".join(f"{self._setting(key)}\n" for key in options)
        refuse(f"{name}: only slurpfood can run these settings", self._left_behind())
        if values.get("speech_only"):
            self.notes.append("Recordings are heard whole, as with --speech_only=false.")
        if values.get("fea_augment") and values["frozen_layers"] != "all":
            self.notes.append("fea_augment changes the encoder's output, not its front end's.")
        return text

    def _setting(self, key: str, default: str = "") -> str:
        """A setting's lines, after those of the settings that it refers to."""
        if key in self._written:
            return f"# {key} is set above."
        self._written.add(key)
        takes_default = self._values.get(key) is None or (
            key == "output_folder" and key not in self._given
        )
        line = f"{key}: {default or 'null'}" if takes_default else self._line(key)
        line = line.replace("<encoder>", self._values["encoder"])  # there it is an object
        if key == "output_folder":
            for method in ("loss", "pooling"):
                if not is_plain(self._values.get(method)):
                    line = line.replace(f"<{method}>", "own")
        needed = dict.fromkeys(re.findall(r"<(\w+)", line))
        earlier = (self._setting(one) for one in needed if one not in self._written)
        return "\n".join([*earlier, line])

    def _list(self, key: str) -> str:
        """`_setting` for a list, which may have been typed as `1,3` or `3`."""
        if isinstance(value := self._values[key], str | int):
            parts = [part.strip() for part in str(value).split(",")]
            self._values[key] = [part if "_" in key else int(part) for part in parts]
        if isinstance(value := self._values[key], list):
            self._values[key] = CommentedSeq(value)
            self._values[key].fa.set_flow_style()
        return self._setting(key)

    def _line(self, key: str) -> str:
        return _dumped(key, self._values[key])

    def _left_behind(self) -> list[str]:
        """The settings that would change our run, and that the exported script does not read."""
        recipe, values = self.experiment.recipe, self._values
        plain = Experiment.from_arguments([PLAIN[recipe], f"--encoder={values['encoder']}"])
        defaults = _without_comments(_yaml().load(plain.text))
        base = read_layer(RECIPES / recipe / "base.yaml")
        switches = {condition.key for condition in conditions_in(base, "base")}  # already applied
        changed = [
            key
            for key in defaults.keys() - self._written - switches - NO_EFFECT
            if self._line(key) != _dumped(key, defaults[key])
        ]
        if "speech_only" in changed:
            changed.remove("speech_only")
        elif "speech_only" in self._given:
            changed.append("speech_only")
        changed += [key for key in ("backbone", "sources") if key in self._written]
        changed += ["layer"] * (values["layer"] == "weighted")
        changed += [key for key in self._written & values.keys() if "!include" in self._line(key)]
        return [self._line(key).splitlines()[0] for key in sorted(changed)]


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.boolean_representation = ["False", "True"]  # type: ignore[attr-defined]  # their yamllint
    yaml.indent(mapping=4, sequence=6, offset=4)
    return yaml


def _dumped(key: str, value: Any) -> str:
    text = StringIO()
    _yaml().dump({key: value}, text)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _without_comments(node: Any) -> Any:
    """Ours speak of slurpfood, and stick to whichever setting comes before them."""
    if isinstance(node, CommentedMap | CommentedSeq):
        node.ca.items.clear()
        node.ca.comment, node.ca.end = None, []
        for child in node.values() if isinstance(node, dict) else node:
            _without_comments(child)
    return node
