"""Files that appear whole or not at all."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from slurpfood_prep.errors import InputError

UNFINISHED = ".unfinished-"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which replaces `path` if the block succeeds."""
    draft = _draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    """In UTF-8. The bytes of a file name that is not are escaped, as JSON would escape them."""
    path.write_text(text, "utf-8", errors="backslashreplace")


def write_json(content: Any, path: Path) -> None:
    with atomic_file(path) as draft:
        write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", draft)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from error


def read_stored(path: Path, known_format: int) -> dict[str, Any]:
    """A JSON file that slurpfood wrote, unless its `format` is another."""
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != known_format:
        raise InputError(f"{path} is not in format {known_format}. A newer slurpfood may read it.")
    return content


def nearest_existing(path: Path) -> Path:
    """The path itself or, until that is made, the closest folder above it that exists."""
    return next(filter(Path.exists, [path, *path.absolute().parents]))


def require_folder(path: Path) -> None:
    if not path.is_dir():
        cause = "is a file, but a folder is needed" if path.exists() else "there is no such folder"
        raise InputError(f"{path}: {cause}")


def _draft_beside(path: Path) -> Path:
    require_folder(nearest_existing(path.parent))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{UNFINISHED}{uuid.uuid4().hex[:12]}{path.suffix}")
