"""Long pauses, which would outweigh the speech in a mean over a clip's frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slurpfood.audio import SAMPLE_RATE

FRAME_SAMPLES = SAMPLE_RATE // 50
LONG_PAUSE_FRAMES = 40
KEPT_FRAMES = 4  # of a long pause, on each side that has speech
CLICK_FRAMES = 2

# In decibels below the loudest frame:
ALWAYS_SOUND = 12
ALWAYS_PAUSE = 40
# In decibels above the noise:
CLEAR_OF_NOISE = 5


@dataclass(frozen=True)
class ShortPauses:
    """A `view` for the cache: the clip without its long pauses, and `then` any other view.

    >>> word = np.sin(np.arange(8000, dtype=np.float32))
    >>> [len(ShortPauses()(np.pad(word, pause))) for pause in (3200, 48_000)]
    [14400, 10560]
    """

    then: Callable[[np.ndarray], np.ndarray] | None = None
    version: int = 1  # part of the cache's key: raise it if the result changes

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        shortened = clip[kept_samples(clip)]
        return self.then(shortened) if self.then else shortened


def kept_samples(clip: np.ndarray) -> np.ndarray:
    """A mask that leaves out all but the edges of each pause of 0.8 s or more."""
    quiet = _quiet_frames(clip)
    starts, ends = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2).T
    kept = np.ones(len(clip), bool)
    for start, end in zip(starts, ends, strict=True):
        if end - start >= LONG_PAUSE_FRAMES:
            first = (start + KEPT_FRAMES) * FRAME_SAMPLES if start else 0
            last = (end - KEPT_FRAMES) * FRAME_SAMPLES if end < len(quiet) else len(clip)
            kept[first:last] = False
    return kept


def _quiet_frames(clip: np.ndarray) -> np.ndarray:
    frames = clip[: len(clip) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    power = np.pad(frames.var(axis=1), CLICK_FRAMES, mode="reflect")
    power = np.median(sliding_window_view(power, 2 * CLICK_FRAMES + 1), axis=1)
    levels = 10 * np.log10((power + 1e-20) / (power.max() + 1e-20))
    noise = np.percentile(levels, 10)
    return levels < np.clip(noise + CLEAR_OF_NOISE, -ALWAYS_PAUSE, -ALWAYS_SOUND)
