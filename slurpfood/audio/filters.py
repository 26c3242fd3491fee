"""What a microphone or a line does to the spectrum."""

import numpy as np
from scipy import fft, signal

from slurpfood.audio import SAMPLE_RATE

BAND_EDGES_HZ = np.geomspace(62.5, SAMPLE_RATE / 2, 8)
BAND_PASS_ORDER = 4


def equalised(samples: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    """With a gain at each of `BAND_EDGES_HZ`, and no delay."""
    length = fft.next_fast_len(len(samples), real=True)
    curve_db = np.interp(fft.rfftfreq(length, 1 / SAMPLE_RATE), BAND_EDGES_HZ, gains_db)
    return fft.irfft(fft.rfft(samples, length) * 10 ** (curve_db / 20), length)[: len(samples)]


def band_passed(samples: np.ndarray, lowest_hz: float, highest_hz: float) -> np.ndarray:
    band = lowest_hz, highest_hz
    sections = signal.butter(BAND_PASS_ORDER, band, "band", fs=SAMPLE_RATE, output="sos")
    return signal.sosfilt(sections, samples)
