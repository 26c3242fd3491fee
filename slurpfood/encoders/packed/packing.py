"""A batch's frames laid end to end, so that no arithmetic goes to padding."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

# 7.7 s, which holds 99% of SLURP's clips. Fewer row lengths mean fewer CUDA graphs.
ROW_FRAMES = 384


@dataclass(frozen=True)
class Packing:
    """Where each frame of a padded batch goes in one flat run of slots.

    Attributes
    ----------
    blocks : tuple of (rows, length)
        The slots in order, in the shapes that attention takes them in.
    source, clip, real : Tensor
        For each slot: its frame's place in the flattened batch, its clip's place in the run, and
        whether it holds a frame at all. Filler counts as part of the clip before it.
    clips : int
        How many clips there are.
    shares_rows : bool
        Whether a row can hold several clips or filler, so that attention needs a mask.

    Examples
    --------
    >>> Packing.tight([2, 1], steps=2, device=torch.device("cpu")).source
    tensor([0, 1, 2])
    """

    blocks: tuple[tuple[int, int], ...]
    source: Tensor
    clip: Tensor
    real: Tensor
    clips: int
    shares_rows: bool

    @classmethod
    def tight(cls, lengths: list[int], steps: int, device: torch.device) -> Self:
        """A block for each clip and no filler: the least arithmetic, which suits a CPU."""
        blocks = tuple((1, length) for length in lengths)
        spans = [(index, length, length) for index, length in enumerate(lengths)]
        return cls._of_spans(blocks, spans, steps, device, shares_rows=False)

    @classmethod
    def in_rows(cls, lengths: list[int], steps: int, device: torch.device) -> Self:
        """One block of equal rows: few kernels and few shapes, which suits a GPU."""
        row_length = math.ceil(max(lengths) / ROW_FRAMES) * ROW_FRAMES
        rows: list[list[int]] = []
        room: list[int] = []
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            row = next((row for row, left in enumerate(room) if left >= lengths[index]), len(rows))
            if row == len(rows):
                rows.append([])
                room.append(row_length)
            rows[row].append(index)
            room[row] -= lengths[index]
        spans = [
            (index, lengths[index], lengths[index] + (filler if index == row[-1] else 0))
            for row, filler in zip(rows, room, strict=True)
            for index in row
        ]
        return cls._of_spans(((len(rows), row_length),), spans, steps, device, shares_rows=True)

    @classmethod
    def _of_spans(
        cls,
        blocks: tuple[tuple[int, int], ...],
        spans: list[tuple[int, int, int]],
        steps: int,
        device: torch.device,
        shares_rows: bool,
    ) -> Self:
        index, length, slots = np.array(spans).T
        clip = np.repeat(np.arange(len(spans)), slots)
        step = np.arange(len(clip)) - (slots.cumsum() - slots)[clip]
        real = step < length[clip]
        source = np.where(real, index[clip] * steps + step, len(spans) * steps)
        table = torch.from_numpy(np.stack([source, clip, real])).to(device, non_blocking=True)
        return cls(blocks, table[0], table[1], table[2].bool(), len(spans), shares_rows)

    def pack(self, padded: Tensor) -> Tensor:
        """`[clips, steps, width]` to `[slots, width]`. Filler repeats the first frame."""
        return padded.flatten(0, 1).index_select(0, self.source * self.real)

    def unpack(self, frames: Tensor, steps: int) -> Tensor:
        """`[slots, width]` to `[clips, steps, width]`, padded with zeros."""
        padded = frames.new_zeros(self.clips * steps + 1, frames.shape[1])  # filler lands last
        return padded.index_copy_(0, self.source, frames)[:-1].unflatten(0, (self.clips, steps))

    def mask(self, dtype: torch.dtype) -> Tensor | None:
        """What to add to attention's scores so that a frame sees only its own clip."""
        if not self.shares_rows:
            return None
        (shape,) = self.blocks
        clip, real = self.clip.view(shape), self.real.view(shape)
        visible = (clip[:, None, :, None] == clip[:, None, None, :]) & real[:, None, None, :]
        return torch.where(visible, 0.0, -math.inf).to(dtype)
