"""The sequence that is matched: an encoder's frames of the speech, made fewer and whitened."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

EDGE_FRAMES = 3  # of the margin around the speech, which the encoder needs and matching does not
FRAMES_PER_STEP = 2
LEAST_LENGTH = 1e-12

Encoder = Callable[[np.ndarray], np.ndarray]  # from one clip to `[frames, width]`
Pair = tuple[np.ndarray, np.ndarray]  # two sequences that say the same


class Whitening(NamedTuple):
    """Centres steps, applies a linear map, and sets their length to 1."""

    mean: np.ndarray
    projection: np.ndarray

    def __call__(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        steps = normalised((np.concatenate(clips) - self.mean) @ self.projection.T)
        return np.split(steps, np.cumsum([len(clip) for clip in clips[:-1]], dtype=int))


def remembering(encoder: Encoder, clips: int | None) -> Encoder:
    """For several models that hear the same sound: the last few `clips` are not encoded again."""
    once = lru_cache(clips)(lambda samples: encoder(np.frombuffer(samples, np.float32).copy()))
    return lambda clip: once(clip.astype(np.float32).tobytes())


def as_steps(frames: np.ndarray) -> np.ndarray:
    """An encoder's frames without their edges, averaged in twos: a quarter of DTW's work."""
    return in_twos(frames[EDGE_FRAMES:-EDGE_FRAMES] if len(frames) > 2 * EDGE_FRAMES else frames)


def in_twos(frames: np.ndarray) -> np.ndarray:
    """The mean of each pair. An odd one at the end is paired with itself."""
    firsts = np.arange(0, len(frames), FRAMES_PER_STEP)
    return (frames[firsts] + frames[np.minimum(firsts + 1, len(frames) - 1)]) / 2


def normalised(steps: np.ndarray) -> np.ndarray:
    return steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(min=LEAST_LENGTH)
