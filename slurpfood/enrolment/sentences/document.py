"""YAML in which every part knows its line, and `on`, `off` and `no` are words."""

import json
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self

import yaml

from slurpfood_prep import tables
from slurpfood_prep.errors import InputError

MOST_BYTES = 500_000
NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)
NULLS = ("null", "Null", "NULL", "~")  # YAML's words for a value that is left out
CONSTANTS = {"true": True, "false": False}
QUOTES_HINT = 'A template that starts with [ or {, or holds ": ", needs quotes around it'


def read_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: is too large. The limit is {MOST_BYTES:,} bytes.")
    return tables.read_text(path)


@dataclass(frozen=True)
class Part:
    """A scalar, a list or a mapping. Asking for what it is not is a mistake on its line."""

    node: yaml.Node
    file: Path
    name: str = "the file"

    @classmethod
    def parse(cls, text: str, file: Path) -> Self:
        try:
            # Text that is pasted from a web page has no-break spaces.
            node = yaml.compose(text.replace("\xa0", " "), yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            if error.context_mark and "block" not in (error.context or ""):
                mark = error.context_mark  # where the quote or bracket was opened
            line = mark.line + 1 if mark else 1
            problem = f"is not valid YAML: {error.problem}. {QUOTES_HINT}."
            raise InputError(f"{file}: line {line}: {problem}") from error
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(f"{file}: line {line}: {error.reason}") from error
        if node is None:
            raise InputError(f"{file}: is empty")
        return cls(node, file)

    @property
    def line(self) -> int:
        return self.node.start_mark.line + 1

    @property
    def is_text(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def is_blank(self) -> bool:
        is_unquoted = isinstance(self.node, yaml.ScalarNode) and not self.node.style
        return not self.node.value or (is_unquoted and self.node.value in NULLS)

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file}: line {self.line}: {problem}")

    def text(self) -> str:
        if not self.is_text:
            self.fail(f"{self.name} must be text. {QUOTES_HINT}.")
        if not self.node.value.strip():
            self.fail(f"{self.name} is empty")
        return unicodedata.normalize("NFC", self.node.value.strip())

    def value(self) -> Any:
        """A number, true or false if it is written so without quotes; text; or a tuple of them."""
        if isinstance(self.node, yaml.SequenceNode):
            return tuple(item._scalar() for item in self.items())
        return self._scalar()

    def number(self, whole: bool = False) -> Any:
        text = self.text()
        if not NUMBER.fullmatch(text) or (whole and "." in text):
            self.fail(f"{self.name} must be a {'whole ' * whole}number, not {text!r}")
        return json.loads(text)

    def items(self) -> list["Part"]:
        if not isinstance(self.node, yaml.SequenceNode):
            self.fail(f"{self.name} must be a list, with a dash before each entry")
        if not self.node.value:
            self.fail(f"{self.name} is empty")
        return [Part(node, self.file, f"an entry of {self.name}") for node in self.node.value]

    def fields(
        self, required: Collection[str] = (), optional: Collection[str] | None = None
    ) -> dict[str, "Part"]:
        """A mapping's parts, but for optional ones left empty. By default any key will do."""
        if not isinstance(self.node, yaml.MappingNode):
            example = next(iter(required or optional or ["name"]))
            self.fail(f"{self.name} must hold lines such as `{example}: ...`")
        parts: dict[str, Part] = {}
        for key_node, node in self.node.value:
            key = Part(key_node, self.file, "a key")
            if (name := key.text()) in parts:
                key.fail(f"`{name}` is given twice in {self.name}")
            if optional is not None and name not in (known := [*required, *optional]):
                key.fail(f"`{name}` is not a key of {self.name}, which takes {', '.join(known)}")
            parts[name] = Part(node, self.file, f"`{name}`")
        if missing := [name for name in required if name not in parts]:
            self.fail(f"{self.name} lacks `{missing[0]}`")
        blank = [name for name in optional or () if name in parts and parts[name].is_blank]
        return {name: part for name, part in parts.items() if name not in blank}

    def _scalar(self) -> Any:
        text = self.text()
        if self.node.style:  # type: ignore[attr-defined]
            return text
        return json.loads(text) if NUMBER.fullmatch(text) else CONSTANTS.get(text.lower(), text)


def named_in(block: dict[str, Part], key: str) -> dict[str, Part]:
    """The parts of a mapping that a block may leave out."""
    return block[key].fields() if key in block else {}
