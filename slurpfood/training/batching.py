"""Which rows go in which batch of which process."""

import math

import numpy as np

SIZE_BLUR = 2  # so that a row does not meet only those of its very size


def training_plan(
    rows: int,
    batch_size: int,
    seed: int,
    epoch: int,
    rank: int = 0,
    processes: int = 1,
    least_steps: int = 0,
    sizes: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Random batches, whatever the clips' lengths, since TOPK compares the rows of a batch.

    Each process takes `batch_size` rows of a step. A few rows repeat if the last step would not
    share out evenly. The rows are shuffled and dealt again until there are `least_steps`.
    Given the rows' `sizes`, a batch has rows of like size instead, which saves padding.

    Examples
    --------
    >>> [len(batch) for batch in training_plan(25, 10, seed=0, epoch=1)]
    [10, 10, 5]
    >>> [len(batch) for batch in training_plan(25, 10, seed=0, epoch=1, least_steps=4)]
    [10, 10, 5, 10, 10, 5]
    """
    random = np.random.default_rng([seed, epoch])

    def one_pass() -> list[np.ndarray]:
        order = np.resize(random.permutation(rows), math.ceil(rows / processes) * processes)
        if sizes is None:
            return _cut(order[rank::processes], batch_size)
        blurred = sizes[order] + random.uniform(0, SIZE_BLUR, len(order))
        batches = _cut(order[np.argsort(blurred)][rank::processes], batch_size)
        return [batches[number] for number in random.permutation(len(batches))]

    plan = one_pass()
    while 0 < len(plan) < least_steps:
        plan += one_pass()
    return plan


def scoring_plan(
    seconds: np.ndarray, batch_size: int, rank: int = 0, processes: int = 1
) -> list[np.ndarray]:
    """Each row once, beside others of its length."""
    return _cut(np.argsort(seconds, kind="stable")[rank::processes], batch_size)


def _cut(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[start : start + size] for start in range(0, len(order), size)]
