"""A recording as it might have been: in hiss, in a room, on a cheap recorder, or in another voice.

Each is a `view` for the cache, and makes the same copy of the same clip every time.
"""

import zlib
from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft, signal

from slurpfood.audio import SAMPLE_RATE, at_fixed_level, frames_of

HISS_DB = (15, 25)  # below the loudest frame
HISS_SLOPE = (0, 2)  # from white to brown
REVERBERATION_SECONDS = (0.3, 0.7)
REVERBERATION_DB = (-3, 6)  # above the direct sound
LOWEST_PASSED_HZ = (100, 500)
HIGHEST_PASSED_HZ = (2500, 5000)
CLIPPED_AT = (0.1, 0.6)  # of the peak


@dataclass(frozen=True)
class InHiss:
    def __call__(self, clip: np.ndarray) -> np.ndarray:
        random = _random_for(clip)
        hertz = fft.rfftfreq(len(clip), 1 / SAMPLE_RATE).clip(min=20)
        white = fft.rfft(random.normal(size=len(clip)))
        hiss = fft.irfft(white / hertz ** (random.uniform(*HISS_SLOPE) / 2), len(clip))
        level = frames_of(clip).std(axis=1).max() * 10 ** (-random.uniform(*HISS_DB) / 20)
        return at_fixed_level(clip + level * hiss / hiss.std())


@dataclass(frozen=True)
class InRoom:
    def __call__(self, clip: np.ndarray) -> np.ndarray:
        random = _random_for(clip)
        length = int(SAMPLE_RATE * random.uniform(*REVERBERATION_SECONDS))
        echoes = random.normal(size=length) * np.geomspace(1, 1e-3, length)
        echoes *= 10 ** (random.uniform(*REVERBERATION_DB) / 20) / np.linalg.norm(echoes)
        return at_fixed_level(signal.fftconvolve(clip, np.r_[1, echoes]))


@dataclass(frozen=True)
class OnCheapRecorder:
    """Through a narrow band, and too loud."""

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        random = _random_for(clip)
        band = random.uniform(*LOWEST_PASSED_HZ), random.uniform(*HIGHEST_PASSED_HZ)
        narrow = signal.sosfilt(signal.butter(4, band, "band", fs=SAMPLE_RATE, output="sos"), clip)
        limit = np.abs(narrow).max() * random.uniform(*CLIPPED_AT)
        return at_fixed_level(narrow.clip(-limit, limit))


@dataclass(frozen=True)
class InOtherVoice:
    """Played faster or slower, as if from a shorter or a longer throat."""

    speed: float = 1.0

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return soxr.resample(clip, SAMPLE_RATE * self.speed, SAMPLE_RATE)


FLAWS = (InHiss(), InRoom(), OnCheapRecorder())
VOICES = (InOtherVoice(speed=1.15), InOtherVoice(speed=0.87))


def _random_for(clip: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(clip.tobytes()))
