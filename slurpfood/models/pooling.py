"""From a clip's frames to one vector.

Each module takes `[clips, steps, width]` and the clips' lengths in frames, which are on the CPU.
Frames past a clip's length never count.
"""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slurpfood.models.scaling import standardising_scale

NORM_EPSILON = 1e-5


class MeanPooling(nn.Module):
    """The mean of a clip's frames."""

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return without_padding(frames, lengths).sum(1) / _counts(lengths, frames)[:, 0]


class MeanAndSpreadPooling(nn.Module):
    """The mean of a clip's frames, beside their standard deviation, which a room changes less."""

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        mean = MeanPooling()(frames, lengths)
        variance = MeanPooling()((frames - mean[:, None]).square(), lengths)
        return torch.cat([mean, variance.sqrt()], 1)


class SegmentedPooling(nn.Module):
    """The mean of the means of a clip's segments.

    Parameters
    ----------
    segment_frames : int
        The length of a segment. Each starts half of that after the last, until one reaches the
        clip's end. That one may be shorter, so the tail is kept.

    Examples
    --------
    >>> frames = torch.tensor([[[1.0], [3.0], [8.0], [99.0]]])
    >>> SegmentedPooling(2)(frames, torch.tensor([3]))
    tensor([[3.7500]])
    """

    def __init__(self, segment_frames: int = 120) -> None:
        super().__init__()
        self.segment_frames = segment_frames

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        shares = np.zeros((*frames.shape[:2], 1), np.float32)
        for clip, length in enumerate(lengths.tolist()):
            shares[clip, :length] = frame_shares(length, self.segment_frames)
        weights = torch.from_numpy(shares).to(frames.device, non_blocking=True)
        return (without_padding(frames, lengths) * weights).sum(1)


class AttentivePooling(nn.Module):
    """Weighted means side by side, each under the attention of a learnt query.

    Parameters
    ----------
    width : int
        The size of a frame, and of each mean.
    label_heads : int
        How many heads follow. Each reads only its own queries' means, so that it listens to its
        own words, and not to those that kept them company in training.
    queries : int
        For each of those heads.
    hidden : int
        The size of the layer that makes each frame's key.
    dropout : float
        The share of features that training hides, throughout a clip. Hiding frames instead would
        teach a head to guess its word from the others.
    """

    centre: Tensor
    scale: Tensor

    def __init__(
        self,
        width: int,
        label_heads: int = 1,
        queries: int = 4,
        hidden: int = 128,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.width, self.label_heads, self.queries = width, label_heads, queries
        self.hidden, self.dropout = hidden, dropout
        self.attention = nn.Sequential(
            nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, label_heads * queries, False)
        )
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def standardise_for(self, frames: Tensor) -> None:
        """Fit to `[frames, width]` of a frozen encoder, where a few features outweigh the rest."""
        self.centre.copy_(frames.mean(0))
        self.scale.copy_(standardising_scale(frames))

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        scale = F.dropout(self.scale.expand(len(frames), 1, -1), self.dropout, self.training)
        frames = torch.addcmul(-self.centre * scale, without_padding(frames, lengths), scale)
        scores = self.attention(frames).float().where(is_frame(frames, lengths), -torch.inf)
        return (scores.softmax(1).mT @ frames).flatten(1)


def normalised(frames: Tensor, lengths: Tensor) -> Tensor:
    """Each clip at zero mean and unit variance, over its frames and their features together."""
    frames, counts = without_padding(frames, lengths), _counts(lengths, frames)
    centred = frames - frames.mean(2, keepdim=True).sum(1, keepdim=True) / counts
    squares = without_padding(centred.square().mean(2, keepdim=True), lengths)
    return centred * (squares.sum(1, keepdim=True) / counts + NORM_EPSILON).rsqrt()


def without_padding(frames: Tensor, lengths: Tensor) -> Tensor:
    """The frames in float32, with zeros past each clip's end."""
    if lengths.min() == frames.shape[1]:
        return frames.float()
    return frames.float().where(is_frame(frames, lengths), 0)


def is_frame(frames: Tensor, lengths: Tensor) -> Tensor:
    """`[clips, steps, 1]`: false for padding."""
    return torch.arange(frames.shape[1], device=frames.device)[:, None] < _counts(lengths, frames)


@lru_cache(maxsize=4096)
def frame_shares(length: int, segment: int) -> np.ndarray:
    """How much each frame counts in the mean of the segments' means."""
    stride = max(segment // 2, 1)
    starts = range(0, max(length - segment, 0) + stride, stride)
    shares = np.zeros((length, 1))
    for start in starts:
        shares[start : start + segment] += 1 / min(segment, length - start)
    return shares / len(starts)


def _counts(lengths: Tensor, frames: Tensor) -> Tensor:
    return lengths.to(frames.device, non_blocking=True)[:, None, None]
