"""Finding the speech in a clip, with no model and in any language."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft
from scipy.ndimage import binary_dilation, uniform_filter1d

from slurpfood.audio import SAMPLE_RATE

FRAME_SAMPLES = SAMPLE_RATE // 50
MARGIN_FRAMES = 5
LONGEST_GAP_FRAMES = 10  # sounds closer than this belong together, as across a plosive
LONGEST_CLICK_FRAMES = 3
STEADY_FRAMES = 25  # this long at one low level is the room, not the voice
LOWEST_HZ = 150  # hum and rumble lie below

# In decibels below the loudest frame:
ALWAYS_SPEECH = 18
NEVER_SPEECH = 35
DIGITAL_SILENCE = 65
# In decibels above the noise:
CLEAR_OF_NOISE = 8
WITHIN_NOISE = 4
LEAST_SWELL = 7

LEAST_SHARE = 0.12  # of the strongest stretch; a weaker one is a breath or a rustle
SWELL_FRAMES = 5


@dataclass(frozen=True)
class SpeechOnly:
    """A `view` for the cache: the speech with a short margin, and no long pause inside it.

    >>> word = np.sin(np.arange(8000, dtype=np.float32))
    >>> len(SpeechOnly()(np.pad(word, 48_000))) / SAMPLE_RATE
    0.7
    """

    version: int = 2  # part of the cache's key: raise it if the result changes

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        frames = _frames(clip)
        speech = np.pad(_is_speech(_levels(frames)), MARGIN_FRAMES)
        frames = np.pad(frames, ((MARGIN_FRAMES, MARGIN_FRAMES), (0, 0)))
        return frames[binary_dilation(speech, iterations=MARGIN_FRAMES)].ravel()


@dataclass(frozen=True)
class OtherVoice(SpeechOnly):
    """The speech played faster or slower, as if from a shorter or a longer throat."""

    speed: float = 1.0

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return soxr.resample(super().__call__(clip), SAMPLE_RATE * self.speed, SAMPLE_RATE)


def is_steady(clip: np.ndarray) -> bool:
    """Whether a clip stays at one level, as silence, hum and hiss do and speech does not."""
    power = uniform_filter1d(10 ** (_levels(_frames(clip)) / 10), size=SWELL_FRAMES)
    lasts = len(power) >= STEADY_FRAMES  # a syllable, cut tight, can be steady too
    return not clip.any() or bool(lasts and power.max() < power.min() * 10 ** (LEAST_SWELL / 10))


def _frames(clip: np.ndarray) -> np.ndarray:
    return clip[: len(clip) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)


def _levels(frames: np.ndarray) -> np.ndarray:
    """Each frame's power in decibels, where the loudest is 0."""
    spectra = np.abs(fft.rfft(frames * np.hanning(FRAME_SAMPLES))) ** 2
    audible = fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE) >= LOWEST_HZ
    levels = 10 * np.log10(spectra[:, audible].sum(axis=1) + 1e-12)
    return levels - levels.max()


def _is_speech(levels: np.ndarray) -> np.ndarray:
    threshold = _threshold(levels)
    loud = np.flatnonzero(levels > threshold)
    stretches = np.split(loud, np.flatnonzero(np.diff(loud) > LONGEST_GAP_FRAMES) + 1)
    clicks = [stretch for stretch in stretches if stretch[-1] - stretch[0] < LONGEST_CLICK_FRAMES]
    if 0 < len(clicks) < len(stretches):  # a click can be louder than the voice, so start again
        levels = levels.copy()
        levels[np.concatenate(clicks)] = -np.inf
        return _is_speech(levels - levels.max())

    strengths = [np.sum(levels[stretch] - threshold) for stretch in stretches]
    speech = np.zeros(len(levels), bool)
    for stretch, strength in zip(stretches, strengths, strict=True):
        speech[stretch[0] : stretch[-1] + 1] = strength >= LEAST_SHARE * max(strengths)
    return speech


def _threshold(levels: np.ndarray) -> float:
    heard = levels[levels > -DIGITAL_SILENCE]
    noise = np.percentile(heard, 10)
    threshold = np.clip(noise + CLEAR_OF_NOISE, -NEVER_SPEECH, -ALWAYS_SPEECH)
    if np.sum(heard < noise + WITHIN_NOISE) >= STEADY_FRAMES:
        return max(threshold, min(noise + WITHIN_NOISE, -WITHIN_NOISE))
    return threshold
