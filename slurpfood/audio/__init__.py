"""Sound before any model hears it: loading, finding the speech, and rooms and noise."""

from slurpfood.audio.loading import (
    FRAME_SAMPLES,
    SAMPLE_RATE,
    Transform,
    as_clip,
    at_fixed_level,
    decode,
    frames_of,
    load_audio,
)
from slurpfood_prep.headers import MAX_SECONDS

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
