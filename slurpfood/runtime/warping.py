"""Dynamic time warping (DTW) between sequences of unit-length steps.

A pair of steps costs one minus their cosine, and a diagonal move counts twice, so every path
between two sequences has the same total weight and their scores can be compared. NumPy is quick
only on many numbers at once, so many pairs of sequences are warped side by side.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

STEPS_AT_ONCE = 1024  # on each side, which bounds the memory whatever the number of clips
CELLS_AT_ONCE = STEPS_AT_ONCE**2
FAR = np.float32(1e9)


class Block(NamedTuple):
    """Sequences of about one length."""

    members: np.ndarray  # their numbers
    lengths: np.ndarray
    steps: np.ndarray  # theirs, end to end
    places: np.ndarray  # [longest, members], in `steps`; a shorter one's last is repeated


class Packed:
    """Sequences, laid out in blocks to be warped together."""

    def __init__(self, sequences: Sequence[np.ndarray]) -> None:
        self.lengths = np.array([len(sequence) for sequence in sequences])
        self.blocks, self._views = [], list(sequences)
        for members in _runs(self.lengths, STEPS_AT_ONCE):
            lengths = self.lengths[members]
            steps = np.concatenate([sequences[member] for member in members])
            starts = lengths.cumsum() - lengths
            places = starts + np.arange(lengths.max())[:, None].clip(max=lengths - 1)
            self.blocks.append(Block(members, lengths, steps, places))
            for member, view in zip(members, np.split(steps, starts[1:]), strict=True):
                self._views[member] = view

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, number: int | np.integer) -> np.ndarray:
        return self._views[number]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self._views)


def similarities(queries: Packed, templates: Packed) -> np.ndarray:
    """The mean cosine along the best path of each pair, as `[queries, templates]`.

    >>> a, b = np.eye(2)
    >>> templates = Packed([np.stack([a, b, b]), np.stack([a, a])])
    >>> similarities(Packed([np.stack([a, a, b])]), templates).round(2)
    array([[1. , 0.8]], dtype=float32)
    """
    table = np.zeros((len(queries), len(templates)), np.float32)
    symmetric = queries is templates
    for number, rows in enumerate(queries.blocks):
        for columns in templates.blocks[number if symmetric else 0 :]:
            cosines = (rows.steps @ columns.steps.T)[rows.places].take(columns.places, axis=2)
            costs = _costs(cosines.swapaxes(1, 2))
            row, column = np.ogrid[: len(rows.members), : len(columns.members)]
            height, width = rows.lengths[row], columns.lengths[column]
            scores = 1 - costs[height, width, row, column] / (height + width)
            table[rows.members[row], columns.members[column]] = scores
            if symmetric:
                table[columns.members[column], rows.members[row]] = scores
    return table


def best_paths(tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each table of cosines, the rows and columns that DTW matches, as `[2, moves]`."""
    paths = {}
    for members in _runs(np.array([max(table.shape) ** 2 for table in tables]), CELLS_AT_ONCE):
        shape = np.max([tables[member].shape for member in members], axis=0)
        cosines = np.zeros((*shape, len(members)), np.float32)
        for place, member in enumerate(members):
            cosines[: len(tables[member]), : tables[member].shape[1], place] = tables[member]
        costs = _costs(cosines)
        moves = np.argmin([costs[:-1, :-1] + 1 - cosines, costs[:-1, 1:], costs[1:, :-1]], axis=0)
        for place, member in enumerate(members):
            paths[member] = _trace_back(moves[..., place].tolist(), *tables[member].shape)
    return [paths[member] for member in range(len(tables))]


def _runs(sizes: np.ndarray, limit: int) -> list[np.ndarray]:
    """The places of `sizes` from least to greatest, cut into runs that add up to about `limit`."""
    order = np.argsort(sizes, kind="stable")
    starts = np.unique((sizes[order].cumsum() - sizes[order]) // limit, return_index=True)[1]
    return [order[start:end] for start, end in pairwise([*starts, len(order)])]


def _costs(cosines: np.ndarray) -> np.ndarray:
    """The least cost of reaching each cell of `[rows, columns, ...]`, counted from 1."""
    rows, columns = cosines.shape[:2]
    costs = np.empty((rows + 1, columns + 1, *cosines.shape[2:]), np.float32)
    costs[0], costs[:, 0], costs[0, 0] = FAR, FAR, 0
    np.subtract(1, cosines, out=costs[1:, 1:])
    # The cells of an antidiagonal do not wait for each other, and lie `columns` apart in memory.
    cells = costs.reshape((rows + 1) * (columns + 1), -1)
    for diagonal in range(2, rows + columns + 1):
        first = diagonal + columns * max(1, diagonal - columns)
        last = diagonal + columns * min(rows, diagonal - 1)
        here, left, above, corner = (
            cells[first - back : last - back + 1 : columns]
            for back in (0, 1, columns + 1, columns + 2)
        )
        here += np.minimum(np.minimum(left, above), corner + here)
    return costs


def _trace_back(moves: list[list[int]], rows: int, columns: int) -> np.ndarray:
    path = [(rows - 1, columns - 1)]
    while path[-1] != (0, 0):
        row, column = path[-1]
        origins = (row - 1, column - 1), (row - 1, column), (row, column - 1)
        path.append(origins[moves[row][column]])
    return np.array(path).T
