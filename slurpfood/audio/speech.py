"""The speech finder, on the detector that silero-vad installs."""

from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from slurpfood.audio import Transform
from slurpfood.runtime.speech import SpeechFinder

# Found by its path, since importing silero_vad would set torch to one thread.
DETECTOR = distribution("silero-vad")
DETECTOR_FILE = "silero_vad/data/silero_vad_16k_sequence.onnx"
FINDER = SpeechFinder(Path(str(DETECTOR.locate_file(DETECTOR_FILE))))


@dataclass(frozen=True)
class SpeechOnly:
    """A `Transform`: the speech with a short margin, at the level that models hear.

    Parameters
    ----------
    after : callable, optional
        Another transform, which comes first.
    full_margins : bool
        Where the speech touches an end of the clip, make up its margin with silence.
    """

    after: Transform | None = None
    full_margins: bool = False
    detector: str = field(default=f"silero-vad {DETECTOR.version}", init=False)

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return FINDER.speech_only(self.after(clip) if self.after else clip, self.full_margins)


def speech_mask(clip: np.ndarray) -> np.ndarray:
    """Which samples may be speech. There are always some.

    >>> bool(speech_mask(np.zeros(16_000)).all())
    True
    """
    return FINDER.speech_mask(clip)


def has_speech(clip: np.ndarray) -> bool:
    """Whether anyone speaks in a clip.

    >>> has_speech(np.sin(np.arange(16_000) / 8))
    False
    """
    return FINDER.has_speech(clip)
