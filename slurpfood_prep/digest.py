"""The one digest, SHA-256: of text, of bytes, and of what a file holds whatever its name."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from slurpfood_prep.errors import InputError
from slurpfood_prep.stretches import Stretch

CONTENT_DIGITS = 32

Fact = TypeVar("Fact")


def digest(content: str | bytes, length: int = 64) -> str:
    """The first `length` hexadecimal digits.

    >>> digest("", 8)
    'e3b0c442'
    """
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:length]


def file_digest(path: str | Path) -> str:
    """`digest` of a file's bytes, as they are now."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(path: str | Path) -> str:
    """A short digest of a file and, for a stretch of one, of its bounds. The file is read once."""
    stretch = Stretch.of(path)
    try:
        whole = _known_digest(stretch.file)[:CONTENT_DIGITS]
    except OSError as error:
        raise InputError(f"{stretch.file}: {error.strerror}") from error
    return digest(whole + stretch.fragment, CONTENT_DIGITS) if stretch.unit else whole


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


_known_digest = once_per_file(file_digest)
