"""The one audio loader: any file in, 16 kHz mono out, the same in training and inference."""

from pathlib import Path

import numpy as np

from slurpfood_prep.decoding import read_samples
from slurpfood_prep.stretches import Stretch

from .clips import at_fixed_level, to_mono_16k


def load_audio(path: str | Path) -> np.ndarray:
    """What every model hears of a file: 16 kHz mono float32, with no offset, at a fixed level.

    `path` may name a stretch of a file, as in `talk.wav#t=1.5,4`.

    Raises
    ------
    InputError
        If the file is not audio, or is empty, cut off, non-finite, too short or too long.
    """
    return at_fixed_level(decode(path))


def decode(path: str | Path) -> np.ndarray:
    """A file's samples as 16 kHz mono float32, at the level at which they were recorded."""
    return to_mono_16k(read_samples(Stretch.of(path)), path)
