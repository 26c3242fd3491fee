"""Rooms and noise, so that close-talking recordings sound as they would from a distance."""

import functools
import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import fft, signal

from slurpfood.audio import MAX_SECONDS, SAMPLE_RATE, as_clip, decode, load_audio
from slurpfood_prep.digest import content_digest
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.headers import extent
from slurpfood_prep.recordings import audio_files
from slurpfood_prep.stretches import Stretch

SIMULATED_ROOMS = 200
SMALLEST_ROOM_METRES = (3, 3, 2.4)
LARGEST_ROOM_METRES = (10, 8, 4)
REVERBERATION_SECONDS = (0.2, 0.9)
DISTANCE_METRES = (0.5, 4)
WALL_CLEARANCE_METRES = 0.3
MOST_REFLECTIONS = 50
LEAD_IN_SAMPLES = 40  # kept before the direct sound, which is not a single sample
MICROPHONE_SPREAD_DB = 3
NOISE_SPREAD_DB = 6
NOISE_SWELL_SECONDS = 0.25
BAND_EDGES_HZ = np.geomspace(62.5, SAMPLE_RATE / 2, 8)


@dataclass(frozen=True)
class Distant:
    """One repeatable way to hear each clip in a room with noise: a `view` for the cache.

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
        content = int.from_bytes(hashlib.sha256(clip.tobytes()).digest()[:8])
        draw = np.random.default_rng([self.copy, content])
        speech = signal.fftconvolve(clip, self._room(draw))[: len(clip)]
        noise = self._noise(len(clip), draw)
        if noise.any():
            speech += noise * speech.std() / noise.std() * 10 ** (-draw.uniform(*self.snr_db) / 20)
        return as_clip(speech)

    def _room(self, draw: np.random.Generator) -> np.ndarray:
        if not self.rooms:
            return _simulated_room(int(draw.integers(SIMULATED_ROOMS)))
        return _from_direct_sound(decode(self.rooms[draw.integers(len(self.rooms))]))

    def _noise(self, samples: int, draw: np.random.Generator) -> np.ndarray:
        if not self.noises:
            return _simulated_noise(samples, draw)
        noise = _excerpt(self.noises[draw.integers(len(self.noises))], samples, draw)
        return np.resize(np.roll(noise, draw.integers(len(noise))), samples)


def distant_views(
    copies: int,
    snr_db: tuple[float, float],
    rooms_folder: str | Path | None = None,
    noise_folder: str | Path | None = None,
) -> list[Distant]:
    """`copies` different views, after checking every file in the user's folders."""
    if type(copies) is not int or copies < 1:
        raise InputError(f"augment_copies must be a whole number from 1 up, not {copies!r}")
    try:
        lowest, highest = sorted(map(float, snr_db))
    except (TypeError, ValueError):
        raise InputError(f"snr_db must be two numbers, such as [5, 30], not {snr_db!r}") from None
    rooms, noises = _recordings(rooms_folder, are_rooms=True), _recordings(noise_folder)
    digests = [[content_digest(path) for path in paths] for paths in (rooms, noises)]
    contents = hashlib.sha256(repr(digests).encode()).hexdigest()[:32]
    return [Distant(copy, (lowest, highest), rooms, noises, contents) for copy in range(copies)]


def _recordings(folder: str | Path | None, are_rooms: bool = False) -> tuple[Path, ...]:
    if folder is None:
        return ()
    paths, problems = tuple(audio_files(Path(str(folder)).expanduser())), []
    if not paths:
        raise InputError(f"{folder}: holds no audio files")
    for path in paths:
        try:
            if not are_rooms:
                _excerpt(path, SAMPLE_RATE, np.random.default_rng(0))
            elif not decode(path).any():
                raise InputError(f"{path}: is silent, so it is no impulse response")
        except InputError as error:
            problems.append(str(error))
    refuse(f"Some audio in {folder} cannot be used", problems)
    return paths


def _excerpt(path: Path, samples: int, draw: np.random.Generator) -> np.ndarray:
    """A short recording whole, or a stretch of a long one."""
    _, length, rate = extent(Stretch(str(path)))
    if length <= MAX_SECONDS * rate:
        return load_audio(path)
    frames = math.ceil(samples * rate / SAMPLE_RATE)
    start = int(draw.integers(length - frames + 1))
    return load_audio(str(Stretch(str(path), "samples", start, start + frames)))


@functools.cache
def _simulated_room(number: int) -> np.ndarray:
    """A box of random size and absorption by the image method, through an uneven microphone."""
    import pyroomacoustics

    draw = np.random.default_rng(number)
    size = draw.uniform(SMALLEST_ROOM_METRES, LARGEST_ROOM_METRES)
    absorption, order = pyroomacoustics.inverse_sabine(draw.uniform(*REVERBERATION_SECONDS), size)
    room = pyroomacoustics.ShoeBox(
        size,
        fs=SAMPLE_RATE,
        materials=pyroomacoustics.Material(absorption),
        max_order=min(order, MOST_REFLECTIONS),
    )
    speaker, aim = draw.uniform(WALL_CLEARANCE_METRES, size - WALL_CLEARANCE_METRES, (2, 3))
    distance = np.exp(draw.uniform(*np.log(DISTANCE_METRES)))
    room.add_source(speaker)
    room.add_microphone(
        speaker + (aim - speaker) * min(1, distance / np.linalg.norm(aim - speaker))
    )
    room.compute_rir()
    gains_db = draw.normal(0, MICROPHONE_SPREAD_DB, len(BAND_EDGES_HZ))
    return _from_direct_sound(_coloured(room.rir[0][0], gains_db)).astype(np.float32)


def _simulated_noise(samples: int, draw: np.random.Generator) -> np.ndarray:
    """Noise between white and brown, with a random colour and a level that swells and falls."""
    octaves = np.arange(len(BAND_EDGES_HZ))
    gains_db = draw.uniform(-6, 0) * octaves + draw.normal(0, NOISE_SPREAD_DB, len(octaves))
    seconds = np.arange(samples) / SAMPLE_RATE
    turns = np.arange(0, seconds[-1] + NOISE_SWELL_SECONDS, NOISE_SWELL_SECONDS)
    swell_db = np.interp(
        seconds, turns, draw.normal(0, draw.uniform(0, NOISE_SPREAD_DB), len(turns))
    )
    return _coloured(draw.normal(size=samples), gains_db) * 10 ** (swell_db / 20)


def _coloured(samples: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    length = fft.next_fast_len(len(samples), real=True)
    curve_db = np.interp(fft.rfftfreq(length, 1 / SAMPLE_RATE), BAND_EDGES_HZ, gains_db)
    return fft.irfft(fft.rfft(samples, length) * 10 ** (curve_db / 20), length)[: len(samples)]


def _from_direct_sound(response: np.ndarray) -> np.ndarray:
    """Drop the time of flight, which would push the end of the speech out of the clip."""
    arrival = np.argmax(np.abs(response) >= np.abs(response).max() / 2)
    return response[max(0, arrival - LEAD_IN_SAMPLES) :]
