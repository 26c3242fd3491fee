"""From a clip's frames to one vector. Both methods are weighted means over the real frames."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Pooling:
    """The mean of a clip's frames, or the mean of its segments' means.

    Parameters
    ----------
    method : "mean" or "segmented"
    segment_frames : int
        The length of a segment. Each starts half of that after the last, until one reaches the
        clip's end. That one may be shorter, so the tail is kept.
    normalise : bool
        First bring each clip to zero mean and unit variance, over time and features together.

    Examples
    --------
    >>> frames = torch.tensor([[[1.0], [3.0], [8.0], [99.0]]])
    >>> Pooling("segmented", 2, normalise=False)(frames, torch.tensor([3]))
    tensor([[3.7500]])
    """

    method: str = "mean"
    segment_frames: int = 120
    normalise: bool = True

    def __call__(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Pool `[clips, steps, width]` in float32. `lengths` is on the CPU."""
        shares = np.zeros((2, *frames.shape[:2], 1), np.float32)
        for clip, length in enumerate(lengths.tolist()):
            segment = self.segment_frames if self.method == "segmented" else length
            shares[0, clip, :length] = _frame_shares(length, segment)
            shares[1, clip, :length] = 1 / length
        weighted, even = torch.from_numpy(shares).to(frames.device, non_blocking=True)
        frames = frames.float()
        if lengths.min() < frames.shape[1]:
            frames = frames.where(even > 0, 0)
        if not self.normalise:
            return (frames * weighted).sum(1)
        centred = frames - (frames.mean(2, keepdim=True) * even).sum(1, keepdim=True)
        variance = (centred.square().mean(2, keepdim=True) * even).sum(1)
        return (centred * weighted).sum(1) * (variance + NORM_EPSILON).rsqrt()


@lru_cache(maxsize=4096)
def _frame_shares(length: int, segment: int) -> np.ndarray:
    stride = max(segment // 2, 1)
    starts = range(0, max(length - segment, 0) + stride, stride)
    shares = np.zeros((length, 1))
    for start in starts:
        shares[start : start + segment] += 1 / min(segment, length - start)
    return shares / len(starts)
