"""A user's own train.py, and the settings that it reads."""

import ast
from pathlib import Path

from slurpfood_prep.errors import InputError

HOLDERS = ("hparams", "settings")


def keys_read_by(script: Path) -> set[str]:
    """The keys that it, or a module beside it that it imports, takes from `hparams`."""
    keys: set[str] = set()
    waiting, seen = [script], set()
    while waiting:
        if (path := waiting.pop()) in seen or not path.is_file():
            continue
        seen.add(path)
        for node in ast.walk(_parsed(path)):
            keys.update(_keys_in(node))
            waiting += [script.parent / f"{name.replace('.', '/')}.py" for name in _imports(node)]
    return keys - {"get"}


def _parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise InputError(f"{path} is not valid Python: {error}") from error


def _keys_in(node: ast.AST) -> list[str]:
    """
    >>> [_keys_in(ast.parse(code).body[0].value) for code in ("self.hparams.a", "hparams['b']")]
    [['a'], ['b']]
    """
    match node:
        case (
            ast.Attribute(holder, key)
            | ast.Subscript(holder, ast.Constant(str(key)))
            | ast.Call(ast.Attribute(holder, "get"), [ast.Constant(str(key)), *_])
            | ast.Call(ast.Name("getattr" | "hasattr"), [holder, ast.Constant(str(key)), *_])
            | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [holder])
        ) if ast.unparse(holder).endswith(HOLDERS):
            return [key]
    return []


def _imports(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(str(module), names):
            return [module, *(f"{module}.{alias.name}" for alias in names)]
    return []
