"""Python modules read as text: their definitions, and what each of those refers to."""

import ast
import re
import site
import sys
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from slurpfood_prep.errors import InputError

# Each file needs its own, just as it needs its own imports.
LOGGER = "logger = logging.getLogger(__name__)"
FOR_OUR_LINTERS = re.compile(r"  # (noqa|type: ignore|fmt: skip).*")


class Name(NamedTuple):
    """Something that a module defines at its top level."""

    module: str
    name: str


class Reference(NamedTuple):
    """A place that means `target`, such as `oov.hold_out`, and the local names around it."""

    target: Name
    node: ast.expr
    local_names: frozenset[str]


@dataclass(eq=False)
class Statement:
    """A top-level statement, with the definitions and the lines of preamble that it needs."""

    module: "Module"
    node: ast.stmt
    references: list[Reference] = field(default_factory=list)
    preamble: set[str] = field(default_factory=set)
    libraries: set[str] = field(default_factory=set)

    @property
    def names(self) -> list[Name]:
        return [Name(self.module.name, name) for name in sorted(_bound_by(self.node))]

    def code(self, names: dict[Name, str]) -> str:
        """Its text and the comment above it, with each definition called as `names` says."""
        lines = self.module.lines
        first = min(node.lineno for node in [self.node, *getattr(self.node, "decorator_list", [])])
        while first > 1 and lines[first - 2].startswith(b"#"):
            first -= 1
        edited = dict(enumerate(lines[first - 1 : self.node.end_lineno], first))
        for target, node, _ in sorted(self.references, key=lambda one: -one.node.col_offset):
            if (spelt := ast.unparse(node)) != names[target]:
                line, start = edited[node.lineno], node.col_offset
                edited[node.lineno] = (
                    line[:start] + names[target].encode() + line[start + len(spelt.encode()) :]
                )
        for inner in ast.walk(self.node):
            if isinstance(inner, ast.stmt) and self.module.imports_a_source(inner):
                for number in range(inner.lineno, (inner.end_lineno or 0) + 1):
                    del edited[number]
        code = FOR_OUR_LINTERS.sub("", b"\n".join(edited.values()).decode())
        if isinstance(self.node, ast.FunctionDef | ast.ClassDef):
            new = names[self.names[0]]
            code = re.sub(rf"(?m)^(def|class) {self.node.name}\b", rf"\1 {new}", code, count=1)
        return code


class Module:
    """One file. `imported` has the dotted name behind each name that it takes from a source."""

    def __init__(self, name: str, path: Path, sources: "Sources") -> None:
        self.name, self.path, self.sources = name, path, sources
        try:
            with tokenize.open(path) as file:
                text = file.read()
            tree = ast.parse(text, path)
        except (SyntaxError, UnicodeError) as error:
            raise InputError(f"{path} is not valid Python: {error}") from error
        self.lines, self.docstring = text.encode().split(b"\n"), ast.get_docstring(tree) or ""
        self.imported: dict[str, str] = {}
        self.preamble: dict[str, set[str]] = {}
        self.statements: list[Statement] = []
        for node in filter(self.imports_a_source, ast.walk(tree)):
            self.imported |= self._bindings(node)
        for node in tree.body[bool(self.docstring) :]:
            if ast.unparse(node) == LOGGER:
                self.preamble["logger"] = {"import logging", LOGGER}
            elif not isinstance(node, ast.Import | ast.ImportFrom):
                self.statements.append(Statement(self, node))
            elif not self.imports_a_source(node):
                for bound in self._bindings(node):
                    self.preamble.setdefault(bound, set()).add(ast.unparse(node))
        self.defined = {name for statement in self.statements for _, name in statement.names}

    def is_within(self, packages: Sequence[str]) -> bool:
        return any(f"{self.name}.".startswith(f"{package}.") for package in packages)

    def imports_a_source(self, node: ast.AST) -> bool:
        return any(
            self.sources.path_of(name.split(".")[0]) for name in self._bindings(node).values()
        )

    def trace(self, statement: Statement) -> None:
        """Fill in what a statement needs."""
        for node, local_names in _global_reads(statement.node, frozenset()):
            first, *others = ast.unparse(node).split(".")
            statement.preamble |= self.preamble.get(first, set())
            if first in self.defined or first in self.imported:
                target, unused = self.sources.find([*self.name.split("."), first, *others], self)
                for _ in unused:
                    node = node.value  # type: ignore[attr-defined]
                statement.references.append(Reference(target, node, local_names))
        statement.preamble |= self.preamble.get("annotations", set())  # from __future__
        nodes = [*ast.walk(statement.node), *ast.parse("\n".join(statement.preamble)).body]
        statement.libraries = {
            name.split(".")[0]
            for node in nodes
            if not self.imports_a_source(node)
            for name in self._bindings(node).values()
        }

    def _bindings(self, node: ast.AST) -> dict[str, str]:
        if isinstance(node, ast.Import):
            plain = [alias.name.split(".")[0] for alias in node.names if not alias.asname]
            renamed = {alias.asname: alias.name for alias in node.names if alias.asname}
            return renamed | {name: name for name in plain}
        if not isinstance(node, ast.ImportFrom):
            return {}
        if node.names[0].name == "*":
            raise InputError(f"{self.path}: to be exported, it must import by name, not by *")
        package = self.name if self.path.stem == "__init__" else self.name.rpartition(".")[0]
        origin = resolve_name("." * node.level + (node.module or ""), package)
        return {alias.asname or alias.name: f"{origin}.{alias.name}" for alias in node.names}


class Sources:
    """The modules whose code is copied: those of `packages`, and the user's own in `folders`.

    A definition of the module `stand_ins` replaces its namesake in slurpfood_prep.
    """

    def __init__(self, packages: Sequence[Path], folders: Sequence[Path], stand_ins: str) -> None:
        self.parents = {package.name: [package.parent] for package in packages}
        self.folders, self.stand_ins = folders, stand_ins
        self._modules: dict[str, Module] = {}

    def path_of(self, module: str) -> Path | None:
        parts = module.split(".")
        if parts[0] not in self.parents and _is_installed(parts[0]):
            return None
        places = [folder.joinpath(*parts) for folder in self.parents.get(parts[0], self.folders)]
        files = (f for place in places for f in (place / "__init__.py", place.with_suffix(".py")))
        # One of our folders may have no __init__.py, but a user's `data/` is no package.
        folders = (place for place in places if parts[0] in self.parents and place.is_dir())
        return next(filter(Path.is_file, files), None) or next(folders, None)

    def is_users(self, module: str) -> bool:
        return module.split(".")[0] not in self.parents

    def module(self, name: str) -> Module:
        if name not in self._modules:
            if not (path := self.path_of(name)) or path.is_dir():
                raise InputError(f"There is no module {name} to copy")
            self._modules[name] = Module(name, path, self)
        return self._modules[name]

    def find(self, parts: list[str], within: Module | None = None) -> tuple[Name, list[str]]:
        """The definition behind a dotted name, and the attributes that follow it."""
        depth = within.name.count(".") + 1 if within else 1
        while not within and depth < len(parts) and self.path_of(".".join(parts[: depth + 1])):
            depth += 1
        module = within or self.module(".".join(parts[:depth]))
        name, *attributes = parts[depth:] or [""]
        if name in module.imported and name not in module.defined:
            return self.find([*module.imported[name].split("."), *attributes])
        if name not in module.defined:
            raise InputError(
                f"{'.'.join(parts)} cannot be copied: {module.path} does not define it"
            )
        if module.name.startswith("slurpfood_prep") and name in self.module(self.stand_ins).defined:
            return Name(self.stand_ins, name), attributes
        return Name(module.name, name), attributes

    def needed_by(self, names: Sequence[Name]) -> list[Statement]:
        """The statements that define `names`, and all that they need in turn."""
        found: dict[Statement, None] = {}
        waiting = list(dict.fromkeys(names))
        for wanted in waiting:
            module = self.module(wanted.module)
            for statement in module.statements:
                if statement not in found and self._serves(statement, wanted):
                    found[statement] = None
                    if not statement.references:
                        module.trace(statement)
                    waiting += {one.target: None for one in statement.references}
        return list(found)

    @staticmethod
    def _serves(statement: Statement, wanted: Name) -> bool:
        """A statement that defines nothing may set something up, so it comes with its module."""
        if isinstance(statement.node, ast.If) and "__main__" in ast.unparse(statement.node.test):
            return wanted.name == "__main__"
        return wanted in statement.names or not statement.names


@cache
def _is_installed(package: str) -> bool:
    """If so, a user's folder of that name, such as a checkout of SpeechBrain, is not copied."""
    if package == "speechbrain" or package in sys.stdlib_module_names:
        return True
    spec = PathFinder.find_spec(package, [*site.getsitepackages(), site.getusersitepackages()])
    return bool(spec and spec.origin)


def _bound_by(node: ast.AST) -> set[str]:
    """The names that a statement gives a value in its own scope."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
            return {name}
        case ast.alias(name, other):
            return {other or name.split(".")[0]}
        case ast.Lambda() | ast.comprehension():
            return set()
    return set().union(*map(_bound_by, ast.iter_child_nodes(node)))


def _global_reads(
    node: ast.AST, local_names: frozenset[str]
) -> Iterator[tuple[ast.expr, frozenset[str]]]:
    """Each dotted name under `node` whose first part is not local."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    if isinstance(root, ast.Name) and isinstance(node, ast.expr):
        if root.id not in local_names:
            yield node, local_names
        return
    inner = local_names | _local_names(node)
    body = getattr(node, "body", None)
    for child in ast.iter_child_nodes(node):
        if isinstance(node, ast.ClassDef) and isinstance(child, ast.Assign | ast.AnnAssign):
            yield from _global_reads(child, local_names | _bound_by(child))
        elif isinstance(node, ast.FunctionDef) and child not in (body or []):
            yield from _global_reads(child, local_names)  # defaults and annotations
        else:
            yield from _global_reads(child, inner)


def _local_names(node: ast.AST) -> set[str]:
    if loops := getattr(node, "generators", None):
        return set().union(*(_bound_by(loop.target) for loop in loops))
    if not isinstance(node, ast.FunctionDef | ast.Lambda):
        return set()
    inside = list(ast.walk(node))
    names = {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)}
    names = names.union(*map(_bound_by, node.body if isinstance(node.body, list) else []))
    imported = (_bound_by(one) for one in inside if isinstance(one, ast.alias))
    return names.difference(
        *imported, *(one.names for one in inside if isinstance(one, ast.Global))
    )
