"""Sound before any model hears it: loading, finding the speech, and rooms and noise."""

from slurpfood.audio.loading import Transform, decode, load_audio
from slurpfood.runtime.clips import FRAME_SAMPLES, SAMPLE_RATE, as_clip, at_fixed_level, frames_of
from slurpfood_prep.lengths import MAX_SECONDS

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
