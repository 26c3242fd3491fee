"""Finding the speech in a clip by its loudness, with no model and in any language."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

from slurpfood.audio import SAMPLE_RATE

FRAME_SAMPLES = SAMPLE_RATE // 50
MARGIN_FRAMES = 5
LONGEST_GAP_FRAMES = 10  # sounds closer than this belong together, as across a plosive
ALWAYS_SPEECH_DB = 18  # below the loudest frame
NEVER_SPEECH_DB = 35
DIGITAL_SILENCE_DB = 65
ABOVE_NOISE_DB = 8
LEAST_SHARE = 0.12  # of the strongest stretch; a weaker one is a click or a breath


@dataclass(frozen=True)
class SpeechOnly:
    """A `view` for the cache: the speech with a short margin, and no long pause inside it.

    >>> word = np.sin(np.arange(8000, dtype=np.float32))
    >>> len(SpeechOnly()(np.pad(word, 48_000))) / SAMPLE_RATE
    0.7
    """

    version: int = 1  # part of the cache's key: raise it if the result changes

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        frames = frames_of(clip)
        speech = np.pad(_is_speech(loudness_db(frames)), MARGIN_FRAMES)
        frames = np.pad(frames, ((MARGIN_FRAMES, MARGIN_FRAMES), (0, 0)))
        return frames[binary_dilation(speech, iterations=MARGIN_FRAMES)].ravel()


def frames_of(clip: np.ndarray) -> np.ndarray:
    return clip[: len(clip) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)


def loudness_db(frames: np.ndarray) -> np.ndarray:
    """Each frame's power, relative to the loudest."""
    levels = 10 * np.log10(frames.var(axis=1) + 1e-12)
    return levels - levels.max()


def _is_speech(levels: np.ndarray) -> np.ndarray:
    noise = np.percentile(levels[levels > -DIGITAL_SILENCE_DB], 10)
    excess = levels - np.clip(noise + ABOVE_NOISE_DB, -NEVER_SPEECH_DB, -ALWAYS_SPEECH_DB)
    loud = np.flatnonzero(excess > 0)
    stretches = np.split(loud, np.flatnonzero(np.diff(loud) > LONGEST_GAP_FRAMES) + 1)
    strengths = [excess[stretch].sum() for stretch in stretches]
    speech = np.zeros(len(levels), bool)
    for stretch, strength in zip(stretches, strengths, strict=True):
        speech[stretch[0] : stretch[-1] + 1] = strength >= LEAST_SHARE * max(strengths)
    return speech
