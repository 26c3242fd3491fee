"""Checkpoints that survive a kill or a full disk, which SpeechBrain's own do not."""

import logging
import os
import pickle
from pathlib import Path
from typing import Any

import torch

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import atomic_file

logger = logging.getLogger(__name__)


class Checkpoints:
    """One whole file for each checkpoint. An old one goes only once a new one is on the disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, state: dict[str, Any], epoch: int, step: int) -> None:
        path = self.folder / f"epoch-{epoch:04}-step-{step:07}.pt"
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
        for later in self._paths():
            if later > path:  # damaged, or the run would have gone on from it
                later.unlink()
        self.keep_only(2)

    def newest(self) -> dict[str, Any] | None:
        """The latest checkpoint that can be read."""
        for path in reversed(self._paths()):
            try:
                return torch.load(path, map_location="cpu", weights_only=True)
            except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
                logger.warning("%s is damaged, so the checkpoint before it is used", path)
        return None

    def keep_only(self, count: int) -> None:
        for path in self._paths()[:-count]:
            path.unlink()

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("epoch-*.pt"))
