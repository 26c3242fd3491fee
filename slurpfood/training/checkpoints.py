"""Checkpoints that survive a kill, a full disk or damage, which SpeechBrain's own do not."""

import logging
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import atomic_file

logger = logging.getLogger(__name__)

NAME = re.compile(r"epoch-\d{4,}-step-\d{7,}\.pt")  # a copy under another name is the user's
DAMAGE = (RuntimeError, OSError, EOFError, ValueError, BadZipFile, UnpicklingError, zlib.error)


class Checkpoints:
    """One whole file for each checkpoint. An old one goes only once a new one is on the disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, state: dict[str, Any], epoch: int, step: int) -> None:
        path = self.folder / f"epoch-{epoch:04}-step-{step:07}.pt"
        _write(state, path)
        for later in self._paths():
            if later > path:  # damaged, or the run would have gone on from it
                later.unlink()
        self.keep_only(2)

    def newest(self) -> dict[str, Any] | None:
        """The latest checkpoint that is whole."""
        for path in reversed(self._paths()):
            if state := _read(path):
                return state
            before = "the checkpoint before it is used" if path > self._paths()[0] else "it is lost"
            logger.warning("%s is damaged, so %s", path, before)
        return None

    def last_is_damaged(self) -> bool:
        return any(_read(path) is None for path in self._paths()[-1:])

    def tidy(self, can_go_on: bool) -> None:
        """Keep only a finished run's best weights and, if it `can_go_on`, its last state."""
        *earlier, path = self._paths()
        if not (state := _read(path)):
            return
        for older in earlier:
            older.unlink()
        last, best = state["weights"], state["best_weights"]
        if not can_go_on:
            for optimizer in state["optimizers"].values():
                optimizer["state"] = {}
        elif not all(torch.equal(last[name], best[name]) for name in last):
            return
        with suppress(InputError):  # on a full disk, the larger one stays
            _write(state | {"weights": best}, path)  # shared tensors are stored once

    def keep_only(self, count: int) -> None:
        for path in self._paths()[::-1][count:]:
            path.unlink()

    def bytes_held(self) -> int:
        return sum(path.stat().st_size for path in self._paths())

    def _paths(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.pt") if NAME.fullmatch(path.name))


def _write(state: dict[str, Any], path: Path) -> None:
    try:
        with atomic_file(path) as draft, draft.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"{path} could not be written: {error.__context__ or error}. "
            "Earlier checkpoints are intact, so make room and run the same command again."
        ) from error


def _read(path: Path) -> dict[str, Any] | None:
    """A checkpoint, unless it is damaged. torch writes a checksum of each part, but checks none."""
    with suppress(*DAMAGE), ZipFile(path) as archive:
        if archive.testzip() is None:
            return torch.load(path, map_location="cpu", weights_only=True)
    return None
