"""The sequence that is matched: a front end's frames of the speech, made fewer."""

import torch
from torch import Tensor

from slurpfood.audio import Transform
from slurpfood.audio.speech import SpeechOnly

EDGE_FRAMES = 3  # of the margin around the speech, which the encoder needs and matching does not
FRAMES_PER_STEP = 2


def padded_speech(after: Transform | None = None) -> SpeechOnly:
    """What the front end hears. A clip that was cut tight gets a margin for `as_steps` to drop."""
    return SpeechOnly(after, full_margins=True)


def as_steps(frames: Tensor) -> Tensor:
    """A front end's frames without their edges, averaged in twos: a quarter of DTW's work."""
    if len(frames) > 2 * EDGE_FRAMES:
        frames = frames[EDGE_FRAMES:-EDGE_FRAMES]
    return torch.avg_pool1d(frames.T, FRAMES_PER_STEP, ceil_mode=True).T.contiguous()
