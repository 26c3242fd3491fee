"""Tensors on disk under a size limit, in a folder that any number of jobs can share.

An entry is one file that appears whole, so no locks are needed. It carries a checksum, as a crash
or a failing disk can leave a file of the right size with blocks of zeros in it.
"""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save
from torch import Tensor

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import atomic_file, read_json, write_json

SUFFIX = ".safetensors"
ENTRY = re.compile(rf"[0-9a-f]{{32}}-[0-9a-f]+/[0-9a-f]{{32}}\{SUFFIX}")  # nothing else is evicted
DEFAULT_LIMIT_GB = 50
# Room is made this share of the limit at a time, as it takes a walk over the whole store.
EVICTION_STEP = 0.05


class FeatureStore:
    """Entries by keys of the form `group/name`. Past the limit, the longest unused are deleted.

    The folder remembers `limit_gb`, so that a job that names none never shrinks another's cache.
    """

    def __init__(self, folder: Path, limit_gb: float | None = None) -> None:
        self.folder = folder
        self._limit_file = folder / "limit_gb.json"
        self._free_bytes = 0
        if limit_gb is not None:
            with suppress(OSError):  # a cache that cannot be written can still be read
                write_json(limit_gb, self._limit_file)

    def read(self, key: str) -> Tensor | None:
        """The entry, unless it is missing or damaged."""
        try:
            entry = load(Path(self._path(key)).read_bytes())
            is_whole = entry["crc32"].item() == zlib.crc32(entry["features"].data)
        except (OSError, SafetensorError, KeyError):
            return None
        return torch.from_numpy(entry["features"]) if is_whole else None

    def write(self, key: str, features: Tensor) -> None:
        array = features.contiguous().numpy()
        content = save({"features": array, "crc32": np.array([zlib.crc32(array.data)], np.int64)})
        try:
            if len(content) > self._free_bytes:
                self._make_room()
            if len(content) <= self._free_bytes:
                with atomic_file(Path(self._path(key))) as draft:
                    self._free_bytes -= draft.write_bytes(content)
        except OSError as error:
            raise InputError(
                f"The cache in {self.folder} cannot be written: {error.strerror}. "
                "Make room, or choose another cache_folder."
            ) from error

    def renew(self, key: str) -> bool:
        """Put an entry at the back of the queue for eviction, and say whether it exists."""
        try:
            os.utime(self._path(key))
        except FileNotFoundError:
            return False
        except OSError:  # another user's, or on a read-only mount
            return os.access(self._path(key), os.R_OK)
        return True

    def growth(self, new_bytes: float) -> float:
        """How much more of the disk the store takes once so much is added, given its limit."""
        if not new_bytes:
            return 0
        room = self._limit_bytes() - sum(size for _, size, _ in self._entries())
        return max(0, min(new_bytes, room))

    def _path(self, key: str) -> str:
        return f"{self.folder}/{key}{SUFFIX}"

    def _limit_bytes(self) -> float:
        is_set = self._limit_file.exists()
        return 1e9 * (read_json(self._limit_file) if is_set else DEFAULT_LIMIT_GB)

    def _entries(self) -> list[tuple[int, int, Path]]:
        """Each entry's last use, size and path."""
        entries = []
        for entry in self.folder.glob(f"*/*{SUFFIX}"):
            if ENTRY.fullmatch(f"{entry.parent.name}/{entry.name}"):
                with suppress(FileNotFoundError):  # another job evicted it
                    status = entry.stat()
                    entries.append((status.st_mtime_ns, status.st_size, entry))
        return entries

    def _make_room(self) -> None:
        limit, entries = self._limit_bytes(), self._entries()
        self._free_bytes = int(limit * EVICTION_STEP)
        excess = sum(size for _, size, _ in entries) + self._free_bytes - limit
        for _, size, entry in sorted(entries):
            if excess <= 0:
                break
            entry.unlink(missing_ok=True)
            excess -= size
