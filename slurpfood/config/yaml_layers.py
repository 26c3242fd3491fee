"""Settings as layers of flat YAML: the files, and the command line as one more."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from io import StringIO
from pathlib import Path
from typing import Any

import hyperpyyaml
from ruamel.yaml import YAML, CommentedMap, YAMLError
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from slurpfood_prep.errors import InputError

# The values of these keys are names, so `007` and `a #b` stay as typed.
NAMING_KEY = re.compile(r"encoder|manifests|script|.*_(folder|source|file)")
OBJECT_TAGS = ("!new:", "!name:", "!apply:")
CONDITION = re.compile(r"when (\w+)=(.+)")

Layer = Mapping[str, Any]


def read_layer(path: Path) -> CommentedMap:
    try:
        layer = _yaml().load(path.read_text("utf-8-sig"))
    except (YAMLError, UnicodeError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(layer, CommentedMap):
        raise InputError(f"{path} must hold lines of the form `key: value`")
    _check_block(layer, path)
    return layer


def command_line_layer(arguments: Sequence[str]) -> dict[str, Any]:
    """Read `--key=value`, `--key value ...` and `--flag`.

    >>> command_line_layer(["--lr=1e-4", "--output_folder", "007", "--debug"])
    {'lr': 0.0001, 'output_folder': '007', 'debug': True}
    """
    words: dict[str, list[str]] = {}
    open_key = None
    for argument in arguments:
        if argument.startswith("--"):
            key, equals, value = argument[2:].partition("=")
            words[key] = [value] if equals else []
            open_key = None if equals else key
        elif open_key:
            words[open_key].append(argument)
        else:
            raise InputError(f"Unexpected {argument!r}. Settings are written --key=value.")
    return {key: _value(key, values) for key, values in words.items()}


def resolved(settings: Layer) -> dict[str, Any]:
    """The plain values with references filled in, before every placeholder has been given."""
    known = {key: "" if _tag(value) == "!PLACEHOLDER" else value for key, value in settings.items()}
    return plain_values(as_text(known | with_objects_named(known)))


def with_objects_named(settings: Layer) -> dict[str, Any]:
    """The names that are made from an object's key, as in `results/<loss>`, with its class there.

    >>> settings = _yaml().load("loss: !name:mine.focal\\noutput_folder: !ref runs/<loss>")
    >>> print(as_text(with_objects_named(settings)), end="")
    output_folder: !ref runs/focal
    """

    def named(reference: re.Match[str]) -> str:
        tag = _tag(settings.get(reference[1])) or ""
        return re.split("[.:]", tag)[-1] if tag.startswith(OBJECT_TAGS) else reference[0]

    return {
        key: TaggedScalar(re.sub(r"<(\w+)>", named, value.value), tag="!ref")
        for key, value in settings.items()
        if NAMING_KEY.fullmatch(str(key)) and _tag(value) == "!ref"
    }


def plain_values(text: str) -> dict[str, Any]:
    """The numbers, words and lists of them, with references filled in, as JSON would hold them."""
    try:
        settings = YAML().load(hyperpyyaml.resolve_references(text))
    except ValueError as error:
        cause = str(error).replace("is a !PLACEHOLDER and must be replaced", "must be given")
        raise InputError(cause) from error
    return json.loads(json.dumps({k: value for k, value in settings.items() if is_plain(value)}))


def is_plain(value: Any) -> bool:
    if _tag(value):
        return False
    if isinstance(value, list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | int | float)


def is_tagged(value: Any) -> bool:
    return bool(_tag(value))


def is_condition(key: Any) -> bool:
    return bool(CONDITION.fullmatch(str(key)))


def as_text(settings: Any) -> str:
    text = StringIO()
    _yaml().dump(settings, text)
    return text.getvalue()


def yaml_value(word: str, shown_as: str) -> Any:
    try:
        return _yaml().load(word)
    except YAMLError as error:
        raise InputError(f"{shown_as} is not a YAML value") from error


def _check_block(block: Layer, path: Path) -> None:
    for key, value in block.items():
        if NAMING_KEY.fullmatch(str(key)) and isinstance(value, int | float | date):
            raise InputError(f"In {path}, {key} is a name, so put its value in quotes")
        if is_condition(key):
            if not isinstance(value, Mapping):
                raise InputError(f"In {path}, `{key}:` must head indented lines of `key: value`")
            _check_block(value, path)


def _tag(value: Any) -> str | None:
    return getattr(getattr(value, "tag", None), "value", None)


def _value(key: str, words: list[str]) -> Any:
    if len(words) != 1:
        if NAMING_KEY.fullmatch(key):
            raise InputError(f"--{key} takes one name. Put one that has spaces in quotes.")
        return [_value(key, [word]) for word in words] or True
    (word,) = words
    if not word:  # often a shell variable that was never set
        raise InputError(f"--{key}= has no value")
    if NAMING_KEY.fullmatch(key) and word != "null":
        return SingleQuotedScalarString(word)
    return yaml_value(word, f"--{key}={word}")


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    return yaml
