"""Transforms that each change one thing about a short command, for few-shot classifiers."""

import zlib
from dataclasses import dataclass

import numpy as np
import soxr
from scipy import signal

from slurpfood.audio import SAMPLE_RATE, Transform, at_fixed_level, frames_of
from slurpfood.audio.filters import band_passed
from slurpfood.audio.noise import coloured
from slurpfood.audio.rooms import diffuse_response

NOISE_DB = (15, 25)  # below the loudest frame, as pauses can be most of a command's clip
NOISE_SLOPE = (0, 2)
RT60_SECONDS = (0.3, 0.7)
ECHOES_DB = (-3, 6)
LOWEST_PASSED_HZ = (100, 500)
HIGHEST_PASSED_HZ = (2500, 5000)
CLIPPED_AT = (0.1, 0.6)  # of the peak


@dataclass(frozen=True)
class AddNoise:
    def __call__(self, clip: np.ndarray) -> np.ndarray:
        random = random_for(clip)
        noise = coloured(random.normal(size=len(clip)), random.uniform(*NOISE_SLOPE))
        level = frames_of(clip).std(axis=1).max() * 10 ** (-random.uniform(*NOISE_DB) / 20)
        return at_fixed_level(clip + level * noise)


@dataclass(frozen=True)
class AddReverb:
    def __call__(self, clip: np.ndarray) -> np.ndarray:
        response = diffuse_response(RT60_SECONDS, ECHOES_DB, random_for(clip))
        return at_fixed_level(signal.fftconvolve(clip, response))


@dataclass(frozen=True)
class CheapRecorder:
    """Through a narrow band, and too loud."""

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        random = random_for(clip)
        band = random.uniform(*LOWEST_PASSED_HZ), random.uniform(*HIGHEST_PASSED_HZ)
        narrow = band_passed(clip, *band)
        limit = np.abs(narrow).max() * random.uniform(*CLIPPED_AT)
        return at_fixed_level(narrow.clip(-limit, limit))


@dataclass(frozen=True)
class SpeedPerturb:
    """Played faster or slower, as if from a shorter or a longer throat."""

    speed: float = 1.0

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return soxr.resample(clip, SAMPLE_RATE * self.speed, SAMPLE_RATE)


DEGRADATIONS: tuple[Transform, ...] = (AddNoise(), AddReverb(), CheapRecorder())


def random_for(clip: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(clip.tobytes()))
