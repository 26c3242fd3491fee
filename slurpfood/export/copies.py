"""A script, and the definitions that it needs, as a few files that import nothing of ours."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from slurpfood.export.sources import LOGGER, Module, Name, Sources, Statement
from slurpfood_prep.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATES = "slurpfood.export.templates"
# What needs one of these needs the rest of slurpfood, too.
NEVER_COPIED = (
    *("slurpfood.config.experiment", "slurpfood.encoders.base", "slurpfood.encoders.packed"),
    *("slurpfood.features", "slurpfood.runs", "slurpfood.training.brain"),
    "slurpfood_prep.decoding",
)
DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("([^"]+)"\)')


class File(NamedTuple):
    """An exported module. It takes what is needed of `modules`, unless an earlier file has."""

    name: str
    docstring: str
    modules: tuple[str, ...]


class Copies:
    """The code that `script` and some dotted names need, dealt into `files` and train.py.

    A file also takes whatever its definitions need and no earlier file has, so imports point one
    way. The user's own definitions, from `folders`, go in custom.py.
    """

    def __init__(
        self, script: str, names: Iterable[str], files: Sequence[File], folders: Sequence[Path]
    ) -> None:
        packages = [PACKAGE, PACKAGE.with_name("slurpfood_prep")]
        self.sources = Sources(packages, folders, f"{TEMPLATES}.utils")
        self._named = {
            name: self.sources.find(name.split("."))
            for name in names
            if self.sources.path_of(name.split(".")[0])
        }
        for dotted, (name, _) in self._named.items():
            for statement in self.sources.needed_by([name]):
                if statement.module.is_within(NEVER_COPIED):
                    module = statement.module.name
                    raise InputError(f"Only slurpfood can run {dotted}, which needs {module}")
        roots = [Name(script, "__main__"), *(name for name, _ in self._named.values())]
        self.statements = self.sources.needed_by(roots)
        users = {
            one.module.name for one in self.statements if self.sources.is_users(one.module.name)
        }
        self.files = [
            *files,
            File("custom", "The parts that the hyperparameter files add to the recipe.", (*users,)),
            File("train", "", ("slurpfood",)),
        ]
        self._homes: dict[Statement, File] = {}
        for file in self.files:
            own = [one for one in self.statements if one.module.is_within(file.modules)]
            needed = self.sources.needed_by([name for one in own for name in one.names])
            self._homes = dict.fromkeys([*own, *needed], file) | self._homes
        self._files_by_name = {n: file.name for one, file in self._homes.items() for n in one.names}
        self._names = _distinct_names(self.statements)

    @property
    def libraries(self) -> set[str]:
        """The top-level modules that the copies import."""
        return {library for statement in self.statements for library in statement.libraries}

    def renamed(self, dotted: str) -> str:
        """What a YAML tag must say in place of `dotted`."""
        if dotted not in self._named:
            return dotted
        name, attributes = self._named[dotted]
        return ".".join([self._files_by_name[name], self._names[name], *attributes])

    def write(self, folder: Path) -> None:
        for file in self.files:
            if own := [one for one in self.statements if self._homes[one] is file]:
                (folder / f"{file.name}.py").write_text(self._text(file, own), "utf-8")
        for statement in self.statements:
            for name in DATA_FILE.findall(statement.code(self._names)):
                (folder / name).write_bytes(statement.module.path.with_name(name).read_bytes())

    def _text(self, file: File, own: list[Statement]) -> str:
        modules = _needed_first(own)
        own = sorted(own, key=lambda one: (modules.index(one.module), one.node.lineno))
        preamble = {line for statement in own for line in statement.preamble}
        imports = (preamble - {LOGGER}) | {
            f"from {self._files_by_name[target]} import {self._names[target]}"
            for statement in own
            for target, *_ in statement.references
            if self._files_by_name[target] != file.name
        }
        parts = [
            f'"""{file.docstring or modules[-1].docstring}\n"""',
            "\n".join(sorted(imports, key=lambda line: ("__future__" not in line, line))),
            *(preamble & {LOGGER}),
        ]
        for earlier, statement in zip([None, *own], own, strict=False):
            follows_on = earlier and earlier.node.end_lineno == statement.node.lineno - 1
            parts.append("\n" * (not follows_on) + statement.code(self._names))
        return "\n".join(parts) + "\n"


def _needed_first(statements: Sequence[Statement]) -> list[Module]:
    """Their modules, each after those that it refers to."""
    modules = {statement.module.name: statement.module for statement in statements}
    order: list[Module] = []

    def visit(name: str) -> None:
        if module := modules.pop(name, None):
            own = (statement for statement in statements if statement.module is module)
            for other in sorted({one.target.module for each in own for one in each.references}):
                visit(other)
            order.append(module)

    for name in sorted(modules):
        visit(name)
    return order


def _distinct_names(statements: Sequence[Statement]) -> dict[Name, str]:
    """Each definition's own name or, where that would clash, its module's name joined to it."""
    names = dict.fromkeys(name for statement in statements for name in statement.names)
    counts = Counter(name for _, name in names)
    for statement in statements:
        counts.update(name for (_, name), _, local in statement.references if name in local)
        counts.update(statement.module.preamble.keys() & counts.keys())

    def distinct(module: str, name: str) -> str:
        if counts[name] == 1:
            return name
        joined = f"{module.rpartition('.')[2]}_{name.lstrip('_')}"
        return joined.upper() if name.isupper() else joined

    return {name: distinct(*name) for name in names}
