"""The steps of a robustness curve: each recording in a room, and in noise at several levels."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from slurpfood.audio import as_clip
from slurpfood.audio.augment import in_room, noise_files, random_for, room_files, some_noise
from slurpfood.audio.noise import with_noise
from slurpfood.features.code_digest import code_digest, modules_named
from slurpfood_prep.digest import content_digest, digest
from slurpfood_prep.errors import InputError

CLEAN = "test"
DEFAULT_SNR_DB = (20.0, 10.0, 5.0, 0.0)
MOST_DB = 100  # either way; beyond it, the fainter sound is lost in rounding
MOST_SILENT_DRAWS = 100
SEED = 2**16  # apart from those of `augment`'s copies, which training has heard


class Noise:
    """A clip's room and noise depend on its samples alone. So all levels and models share them."""

    def __init__(
        self, snr_db: Sequence[str], noise_folder: Path | None, rooms_folder: Path | None
    ) -> None:
        levels = _levels(snr_db) or (DEFAULT_SNR_DB if noise_folder else ())
        self._noise_folder = noise_folder
        self._noises, self._rooms = noise_files(noise_folder), room_files(rooms_folder)
        self.snr_db: dict[str, float | None] = {f"{CLEAN}_rooms": None} if self._rooms else {}
        self.snr_db |= {f"{CLEAN}_snr_{level:g}": level for level in levels}

        sounds = [noise_folder.resolve().name if noise_folder else "simulated noise"] * bool(levels)
        self.name = " and ".join(["rooms"] * bool(self._rooms) + sounds)
        files = [list(map(content_digest, paths)) for paths in (self._rooms, self._noises)]
        simulator = code_digest(modules_named(__name__)) if self.snr_db else ""
        self.digest = digest(repr([files, simulator]), 16)

    def about(self, test: str) -> dict[str, Any]:
        """What `results.json` says of one noisy test."""
        level = self.snr_db[test]
        return {"added_to": CLEAN, "name": self.name, "snr_db": level, "digest": self.digest}

    def copies(self, clip: np.ndarray) -> list[np.ndarray]:
        """The clip as each test of `snr_db` hears it."""
        if not self.snr_db:
            return []
        random = random_for(clip, SEED)
        speech = in_room(clip, self._rooms, random) if self._rooms else clip
        noise = self._audible_noise(len(clip), random)
        levels = self.snr_db.values()
        return [as_clip(speech if db is None else with_noise(speech, noise, db)) for db in levels]

    def _audible_noise(self, samples: int, random: np.random.Generator) -> np.ndarray:
        """Recordings of noise are often padded with silence, which no gain brings to a level."""
        for _ in range(MOST_SILENT_DRAWS):
            if (noise := some_noise(samples, self._noises, random)).any():
                return noise
        raise InputError(f"{self._noise_folder}: its recordings are silent, so they add no noise")


def _levels(typed: Sequence[str]) -> list[float]:
    """The levels, from the quietest noise to the loudest.

    >>> _levels(["[0, 20]", "-5"])
    [20.0, 0.0, -5.0]
    """
    words = [word for text in typed for word in text.strip("[]").replace(",", " ").split()]
    try:
        levels = {float(word) + 0 for word in words}
    except ValueError:
        levels = {math.nan}
    if (typed and not levels) or not all(abs(level) <= MOST_DB for level in levels):
        raise InputError(
            f"--snr_db is {','.join(typed)!r}, but must be decibels from -{MOST_DB} to {MOST_DB}, "
            "such as 20,10,0"
        )
    return sorted(levels, reverse=True)
