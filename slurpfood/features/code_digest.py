"""A digest of the code behind a result, so that an edit never passes for the same system.

It covers some modules and all that their import statements lead to, short of installed libraries.
Nothing is imported. Comments, docstrings, layout and the files' places do not count.
"""

import ast
import functools
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import NamedTuple

from slurpfood_prep.digest import digest

OUR_PACKAGES = {"slurpfood", "slurpfood_prep"}
LIBRARIES = sys.stdlib_module_names | {
    "numpy",
    "speechbrain",
    "torch",
    "torchaudio",
    "transformers",
}
# These fetch, store, refuse and show, and cannot change a feature or a score.
PLUMBING = re.compile(
    r"slurpfood$"
    r"|slurpfood\.(console|paths|report|config\.checks|encoders\.hub|kshot\.heat_map)\b"
    r"|slurpfood\.(features\.code_digest|runs\.(disk|folder|provenance))\b"
    r"|slurpfood_prep\.(download|errors|files|locks|own_files|space)\b"
)
YAML_IMPORT = re.compile(r"!(?:new|name|apply|applyref|module):([\w.]+)")
SCRIPT = "__main__"


class Module(NamedTuple):
    name: str
    file: Path


def code_digest(roots: Iterable[Module], folders: Sequence[Path] = ()) -> str:
    """The digest of `roots` and their imports, which may also lie in `folders`."""
    waiting = list(roots)
    followed = OUR_PACKAGES | {_top(root.name) for root in waiting}
    digests: dict[Module, str] = {}
    while waiting:
        module = waiting.pop()
        if module in digests or PLUMBING.match(module.name):
            continue
        digests[module], imports = _read(module, module.file.read_bytes())
        for name in imports:
            found = modules_named(name, [*folders, module.file.parent])
            waiting += [imported for imported in found if _counts(imported, followed)]
    listing = sorted({(module.name, own) for module, own in digests.items()})
    return digest(repr(listing), 16)


def modules_named(name: str, folders: Sequence[Path] = ()) -> Iterator[Module]:
    """The modules that importing a dotted name runs. The name may end in a class or function."""
    if _top(name) in LIBRARIES:
        return
    places, parts = [*_places_of(_top(name)), *folders], name.split(".")
    for depth, part in enumerate(parts, start=1):
        endings = [f"{part}/__init__.py", *(part + suffix for suffix in all_suffixes())]
        files = (place / ending for place in places for ending in endings)
        if file := next(filter(Path.is_file, files), None):
            yield Module(".".join(parts[:depth]), file)
            if file.stem != "__init__":
                return
        places = [file.parent] if file else [place / part for place in places]


def modules_in_yaml(text: str, folders: Sequence[Path]) -> Iterator[Module]:
    """The modules that HyperPyYAML's tags name."""
    for name in YAML_IMPORT.findall(text):
        yield from modules_named(name, folders)


def modules_behind(*things: object) -> set[Module]:
    """The modules that define these objects, and the objects and functions that they hold.

    What they hold of other installed packages, such as a tokenizer, is passed over.
    """
    followed = OUR_PACKAGES | {_top(name) for thing in things for name in _defined_in(thing)}
    given, seen = set(map(id, things)), {}
    modules, waiting = set[Module](), list(things)
    while waiting:
        thing = waiting.pop()
        if id(thing) in seen or isinstance(thing, str | int | float):
            continue
        seen[id(thing)] = thing
        if isinstance(thing, list | tuple | dict):
            waiting += thing.values() if isinstance(thing, dict) else thing
        elif isinstance(thing, functools.partial):
            waiting += [thing.func, thing.args, thing.keywords]
        found = [module for name in _defined_in(thing) for module in loaded_module(name)]
        own = [module for module in found if _counts(module, followed)]
        modules.update(own)
        if (own or id(thing) in given) and not inspect.isclass(thing):
            waiting += getattr(thing, "__dict__", {}).values()
    return modules


def loaded_module(name: str) -> Iterator[Module]:
    """The module that is running under this name, unless it is a library's or has no file."""
    if name == SCRIPT or _top(name) not in LIBRARIES:
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file).is_file():
            yield Module(name, Path(file))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _counts(module: Module, followed: set[str]) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(module.file.parts)
    return _top(module.name) in followed or not is_installed


def _defined_in(thing: object) -> list[str]:
    if inspect.isroutine(thing):
        return [getattr(thing, "__module__", None) or "builtins"]
    return [kind.__module__ for kind in (thing if inspect.isclass(thing) else type(thing)).__mro__]


def _places_of(top: str) -> list[Path]:
    """The folders in which Python would find a top-level module or package."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            paths = spec.submodule_search_locations or filter(None, [spec.origin])
            return [Path(path).parent for path in paths]
    return []


@functools.cache
def _read(module: Module, source: bytes) -> tuple[str, set[str]]:
    """A digest of what a module does, and the names that it imports anywhere in its text."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # compiled, or broken and never imported
        return digest(source), set()
    package = module.name if module.file.stem == "__init__" else module.name.rpartition(".")[0]
    imports = {name for node in ast.walk(tree) for name in _imported(node, package) if name}
    return digest(repr(_bare_syntax(tree))), imports


def _imported(node: ast.AST, package: str) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(name, names, level):
            with suppress(ImportError):
                origin = importlib.util.resolve_name("." * level + (name or ""), package)
                return [f"{origin}.{alias.name}" for alias in names]
        case ast.Call(
            ast.Name("import_module") | ast.Attribute(attr="import_module"),
            [ast.Constant(str(name)), *_],
        ):
            return [name]
    return []


def _bare_syntax(node: object) -> object:
    """A syntax tree without docstrings, or the empty fields in which Python's versions differ."""
    match node:
        case ast.Expr(ast.Constant(str())):
            return None
        case ast.Constant(value):
            return repr(value)
        case ast.AST():
            fields = ((name, _bare_syntax(value)) for name, value in ast.iter_fields(node))
            return type(node).__name__, [field for field in fields if field[1]]
        case list():
            kept = (item for item in node if not isinstance(item, ast.Expr) or _bare_syntax(item))
            return list(map(_bare_syntax, kept))
    return node
