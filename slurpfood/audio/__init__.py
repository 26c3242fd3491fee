"""Sound before any model hears it: loading, finding the speech, and rooms and noise."""

from collections.abc import Callable

import numpy as np

from slurpfood.runtime.clips import FRAME_SAMPLES, SAMPLE_RATE, as_clip, at_fixed_level, frames_of
from slurpfood.runtime.loading import decode, load_audio
from slurpfood_prep.lengths import MAX_SECONDS

# A change to a clip that is the same every time, so that its `repr` can be part of a cache's key.
Transform = Callable[[np.ndarray], np.ndarray]

__all__ = [
    "FRAME_SAMPLES",
    "MAX_SECONDS",
    "SAMPLE_RATE",
    "Transform",
    "as_clip",
    "at_fixed_level",
    "decode",
    "frames_of",
    "load_audio",
]
