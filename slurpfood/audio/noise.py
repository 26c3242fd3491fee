"""Background noise, simulated or recorded."""

import math
from pathlib import Path

import numpy as np
from scipy import fft

from slurpfood.audio import MAX_SECONDS, SAMPLE_RATE, load_audio
from slurpfood.audio.filters import BAND_EDGES_HZ, equalised
from slurpfood_prep.headers import extent
from slurpfood_prep.stretches import Stretch

SPREAD_DB = 6
SWELL_SECONDS = 0.25
LOWEST_HZ = 20


def coloured(white: np.ndarray, slope: float) -> np.ndarray:
    """White noise at unit variance, made pink by a `slope` of 1 and brown by one of 2."""
    hertz = fft.rfftfreq(len(white), 1 / SAMPLE_RATE).clip(min=LOWEST_HZ)
    noise = fft.irfft(fft.rfft(white) / hertz ** (slope / 2), len(white))
    return noise / noise.std()


def simulated_noise(samples: int, random: np.random.Generator) -> np.ndarray:
    """Noise between white and brown, with an uneven spectrum and a level that swells and falls."""
    octaves = np.arange(len(BAND_EDGES_HZ))
    gains_db = random.uniform(-6, 0) * octaves + random.normal(0, SPREAD_DB, len(octaves))
    seconds = np.arange(samples) / SAMPLE_RATE
    turns = np.arange(0, seconds[-1] + SWELL_SECONDS, SWELL_SECONDS)
    swell_db = np.interp(seconds, turns, random.normal(0, random.uniform(0, SPREAD_DB), len(turns)))
    return equalised(random.normal(size=samples), gains_db) * 10 ** (swell_db / 20)


def recorded_noise(path: Path, samples: int, random: np.random.Generator) -> np.ndarray:
    """A stretch of a recording of any length, from anywhere in it. A short one is looped."""
    _, length, rate = extent(Stretch(str(path)))
    if length <= MAX_SECONDS * rate:
        noise = load_audio(path)
    else:
        frames = math.ceil(samples * rate / SAMPLE_RATE)
        start = int(random.integers(length - frames + 1))
        noise = load_audio(str(Stretch(str(path), "samples", start, start + frames)))
    return np.resize(np.roll(noise, random.integers(len(noise))), samples)


def with_noise(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Their sum, at a ratio of their powers over the whole clip."""
    if not noise.any():
        return speech
    mixed = speech + noise * speech.std() / noise.std() * 10 ** (-snr_db / 20)
    return mixed.astype(speech.dtype)
