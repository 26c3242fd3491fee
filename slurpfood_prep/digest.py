"""What a file holds, in a few characters, whatever its name."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from slurpfood_prep.errors import InputError
from slurpfood_prep.stretches import Stretch

Fact = TypeVar("Fact")


def content_digest(path: str | Path) -> str:
    """A digest of a file's bytes and, for a stretch of a recording, of its bounds."""
    stretch = Stretch.of(path)
    try:
        whole = _file_digest(stretch.file)
    except OSError as error:
        raise InputError(f"{stretch.file}: {error.strerror}") from error
    if not stretch.unit:
        return whole
    return hashlib.sha256((whole + stretch.fragment).encode()).hexdigest()[:32]


def once_per_file(read: Callable[[str], Fact]) -> Callable[[str], Fact]:
    """Remember what `read` finds in a file, until the file changes."""
    known: dict[tuple[str, int, int, int], Fact] = {}

    @functools.wraps(read)
    def remembered(file: str) -> Fact:
        try:
            status = os.stat(file)  # noqa: PTH116 (a Path for every clip of every step is slow)
        except (OSError, ValueError):
            return read(file)  # which says what is wrong in its own way
        state = (file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if state not in known:
            known[state] = read(file)
        return known[state]

    return remembered


@once_per_file
def _file_digest(file: str) -> str:
    with Path(file).open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:32]
