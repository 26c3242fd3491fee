"""Recordings that hold nothing to recognise."""

import numpy as np

from .clips import FRAME_SAMPLES, SAMPLE_RATE, frames_of

LOWEST_HZ = 150  # hum and rumble lie below
SWELL_FRAMES = 5
LEAST_SWELL_DB = 7
FEWEST_FRAMES = 25  # a shorter clip may be one syllable, cut tight


def is_stationary(clip: np.ndarray) -> bool:
    """Whether a clip stays at one level, as silence, hum and hiss do and speech does not."""
    spectra = np.abs(np.fft.rfft(frames_of(clip) * np.hanning(FRAME_SAMPLES))) ** 2 + 1e-20
    audible = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE) >= LOWEST_HZ
    mirrored = np.pad(spectra[:, audible].sum(axis=1), SWELL_FRAMES // 2, "symmetric")
    power = np.convolve(mirrored, np.ones(SWELL_FRAMES), "valid")
    swells = power.max() >= power.min() * 10 ** (LEAST_SWELL_DB / 10)
    return not clip.any() or bool(len(power) >= FEWEST_FRAMES and not swells)
