"""Files and folders that appear whole or not at all."""

import json
import shutil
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


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty draft folder, which replaces `path` if the block succeeds."""
    draft, replaced = _draft_beside(path), _draft_beside(path)
    draft.mkdir()
    try:
        yield draft
        if path.exists():
            path.rename(replaced)
        draft.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_json(content: Any, path: Path) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from error


def _draft_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{UNFINISHED}{uuid.uuid4().hex[:12]}{path.suffix}")
