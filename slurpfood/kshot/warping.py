"""Dynamic time warping (DTW) between sequences of unit-length frames.

A step costs one minus the cosine of its two frames, and a diagonal step counts twice, so every
path between two sequences has the same total weight and their scores can be compared.
"""

from collections.abc import Sequence
from functools import partial

import numba
import numpy as np
import torch
import torch.nn.functional as F
from threadpoolctl import ThreadpoolController
from torch import Tensor

from slurpfood.encoders.packed.kernels import HAS_ONEDNN

FRAMES_AT_ONCE = 1024  # on each side, which bounds the memory whatever the number of clips
FAR = np.float32(1e9)

# NumPy gets only the small products, and its idle threads would spin on torch's cores.
numpy_on_one_thread = partial(ThreadpoolController().wrap, limits=1, user_api="blas")


def similarities(queries: Sequence[Tensor], templates: Sequence[Tensor]) -> np.ndarray:
    """The mean cosine along the best path of each pair, as `[queries, templates]`.

    >>> a, b = torch.eye(2)
    >>> templates = [torch.stack([a, b, b]), torch.stack([a, a])]
    >>> similarities([torch.stack([a, a, b])], templates).round(2)
    array([[1. , 0.8]], dtype=float32)
    """
    table = np.zeros((len(queries), len(templates)), np.float32)
    symmetric = queries is templates
    query_blocks = _blocks(queries)
    for columns, template_frames, template_ends in (
        query_blocks if symmetric else _blocks(templates)
    ):
        for rows, query_frames, query_ends in query_blocks:
            if symmetric and rows.start > columns.start:
                break
            cosines = dot_products(query_frames, template_frames).numpy()
            table[rows, columns] = _warp_every_pair(cosines, query_ends, template_ends)
    return np.triu(table) + np.triu(table, 1).T if symmetric else table


def dot_products(first: Tensor, second: Tensor) -> Tensor:
    """`first @ second.T`, through oneDNN for the reason that `kernels.linear` gives."""
    return F.linear(first.to_mkldnn(), second).to_dense() if HAS_ONEDNN else first @ second.T


def _blocks(sequences: Sequence[Tensor]) -> list[tuple[slice, Tensor, np.ndarray]]:
    """Runs of sequences: which they are, their frames end to end, and where each one ends."""
    ends = np.cumsum([0, *map(len, sequences)])
    starts = np.unique(ends[:-1] // FRAMES_AT_ONCE, return_index=True)[1].tolist()
    return [
        (slice(a, b), torch.cat(list(sequences[a:b])), ends[a : b + 1] - ends[a])
        for a, b in zip(starts, [*starts[1:], len(sequences)], strict=True)
    ]


@numba.njit(cache=True, fastmath=True)
def _costs(cosines: np.ndarray) -> np.ndarray:
    """The least cost of reaching each pair of frames, counted from 1."""
    rows, columns = cosines.shape
    costs = np.full((rows + 1, columns + 1), FAR)
    costs[0, 0] = 0
    for i in range(rows):
        cost = FAR
        for j in range(columns):
            step = np.float32(1) - cosines[i, j]
            cost = step + min(cost, min(costs[i, j + 1], costs[i, j] + step))
            costs[i + 1, j + 1] = cost
    return costs


@numba.njit(cache=True)
def _warp_every_pair(
    cosines: np.ndarray, row_ends: np.ndarray, column_ends: np.ndarray
) -> np.ndarray:
    table = np.empty((len(row_ends) - 1, len(column_ends) - 1), np.float32)
    for a, b in np.ndindex(table.shape):
        pair = cosines[row_ends[a] : row_ends[a + 1], column_ends[b] : column_ends[b + 1]]
        table[a, b] = 1 - _costs(pair)[-1, -1] / (pair.shape[0] + pair.shape[1])
    return table


@numba.njit(cache=True, boundscheck=True)
def best_path(cosines: np.ndarray) -> np.ndarray:
    """The rows and columns of `cosines` that DTW matches with each other, as `[2, steps]`."""
    costs = _costs(cosines)
    i, j = cosines.shape[0] - 1, cosines.shape[1] - 1
    path = [(i, j)]
    while i or j:
        diagonal, up, left = costs[i, j] + 1 - cosines[i, j], costs[i, j + 1], costs[i + 1, j]
        if diagonal <= min(up, left):
            i, j = i - 1, j - 1
        elif up <= left:
            i -= 1
        else:
            j -= 1
        path.append((i, j))
    return np.array(path).T
