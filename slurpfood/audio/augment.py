"""Rooms and noise, so that close-talking recordings sound as they would from a distance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal

from slurpfood.audio import SAMPLE_RATE, as_clip
from slurpfood.audio.noise import recorded_noise, simulated_noise, with_noise
from slurpfood.audio.rooms import measured_response, simulated_response
from slurpfood_prep.audio_files import audio_files
from slurpfood_prep.digest import content_digest, digest
from slurpfood_prep.errors import InputError, refuse

SIMULATED_ROOMS = 200


@dataclass(frozen=True)
class Distant:
    """A `Transform`: one repeatable way to hear each clip in a room with noise.

    Parameters
    ----------
    copy : int
        With the clip's own samples, it decides the room, the noise and its level.
    snr_db : pair of float
        The lowest and highest ratio of speech to noise.
    rooms, noises : tuple of Path
        Impulse responses and noise recordings. Where there are none, they are simulated.
    contents : str
        A digest of those files, which stands for them in the cache's key.

    Examples
    --------
    >>> clip = np.sin(np.arange(8000, dtype=np.float32) / 5)
    >>> np.array_equal(Distant(0)(clip), Distant(0)(clip))
    True
    >>> np.array_equal(Distant(0)(clip), Distant(1)(clip))
    False
    """

    copy: int
    snr_db: tuple[float, float] = (5.0, 30.0)
    rooms: tuple[Path, ...] = field(default=(), repr=False)
    noises: tuple[Path, ...] = field(default=(), repr=False)
    contents: str = ""

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        random = random_for(clip, self.copy)
        speech = in_room(clip, self.rooms, random)
        noise = some_noise(len(clip), self.noises, random)
        return as_clip(with_noise(speech, noise, random.uniform(*self.snr_db)))


def random_for(clip: np.ndarray, copy: int = 0) -> np.random.Generator:
    """A generator that depends on the clip's samples, and not on its name or its place."""
    return np.random.default_rng([copy, int(digest(clip.tobytes(), 16), base=16)])


def in_room(clip: np.ndarray, rooms: Sequence[Path], random: np.random.Generator) -> np.ndarray:
    """The clip at its own length, in one of these rooms or, if there are none, a simulated one."""
    if rooms:
        response = measured_response(rooms[int(random.integers(len(rooms)))])
    else:
        response = simulated_response(int(random.integers(SIMULATED_ROOMS)))
    return signal.fftconvolve(clip, response)[: len(clip)]


def some_noise(samples: int, noises: Sequence[Path], random: np.random.Generator) -> np.ndarray:
    """From one of these recordings or, if there are none, simulated."""
    if noises:
        return recorded_noise(noises[int(random.integers(len(noises)))], samples, random)
    return simulated_noise(samples, random)


def distant_copies(
    copies: int,
    snr_db: tuple[float, float],
    rooms_folder: str | Path | None = None,
    noise_folder: str | Path | None = None,
) -> list[Distant]:
    """That many different transforms, after checking every file in the user's folders."""
    if type(copies) is not int or copies < 1:
        raise InputError(f"augment_copies must be a whole number from 1 up, not {copies!r}")
    try:
        lowest, highest = sorted(map(float, snr_db))
    except (TypeError, ValueError):
        raise InputError(f"snr_db must be two numbers, such as [5, 30], not {snr_db!r}") from None
    rooms, noises = room_files(rooms_folder), noise_files(noise_folder)
    contents = digest(repr([list(map(content_digest, paths)) for paths in (rooms, noises)]), 32)
    return [Distant(copy, (lowest, highest), rooms, noises, contents) for copy in range(copies)]


def room_files(folder: str | Path | None) -> tuple[Path, ...]:
    return _checked_files(folder, measured_response)


def noise_files(folder: str | Path | None) -> tuple[Path, ...]:
    one_second = partial(recorded_noise, samples=SAMPLE_RATE, random=np.random.default_rng(0))
    return _checked_files(folder, one_second)


def _checked_files(folder: str | Path | None, read: Callable[[Path], object]) -> tuple[Path, ...]:
    if folder is None:
        return ()
    paths, problems = tuple(audio_files(Path(str(folder)).expanduser())), []
    if not paths:
        raise InputError(f"{folder}: holds no audio files")
    for path in paths:
        try:
            read(path)
        except InputError as error:
            problems.append(str(error))
    refuse(f"Some audio in {folder} cannot be used", problems)
    return paths
