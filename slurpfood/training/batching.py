"""Which rows go in which batch of which process."""

import math

import numpy as np


def training_plan(
    rows: int, batch_size: int, seed: int, epoch: int, rank: int = 0, processes: int = 1
) -> list[np.ndarray]:
    """Random batches, whatever the clips' lengths, since TOPK compares the rows of a batch.

    Each process takes `batch_size` rows of a step. A few rows repeat if the last step would not
    share out evenly.

    Examples
    --------
    >>> [len(batch) for batch in training_plan(25, 10, seed=0, epoch=1)]
    [10, 10, 5]
    """
    order = np.random.default_rng([seed, epoch]).permutation(rows)
    order = np.resize(order, math.ceil(rows / processes) * processes)
    return _cut(order[rank::processes], batch_size)


def scoring_plan(
    seconds: np.ndarray, batch_size: int, rank: int = 0, processes: int = 1
) -> list[np.ndarray]:
    """Each row once, beside others of its length."""
    return _cut(np.argsort(seconds, kind="stable")[rank::processes], batch_size)


def _cut(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[start : start + size] for start in range(0, len(order), size)]
