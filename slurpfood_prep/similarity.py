"""How alike two distributions of classes are (Keysers et al., ICLR 2020)."""

import numpy as np
import pandas as pd

ATOM_ALPHA = 0.5  # both sides count equally: the frequencies should match
COMPOUND_ALPHA = 0.1  # what counts is whether training has a test class at all


def chernoff(train: np.ndarray, test: np.ndarray, alpha: float) -> np.ndarray:
    """The sum of p^alpha q^(1 - alpha), from counts of each class along the last axis.

    >>> float(chernoff(np.array([5, 5, 0]), np.array([0, 2, 2]), ATOM_ALPHA).round(3))
    0.5
    """
    train_total, test_total = (np.maximum(counts.sum(-1), 1) for counts in (train, test))
    overlap = (train**alpha * test ** (1 - alpha)).sum(-1)
    return overlap / (train_total**alpha * test_total ** (1 - alpha))


def class_similarity(train: pd.Series, test: pd.Series, alpha: float) -> float:
    """`chernoff` for two columns of labels."""
    train_counts, test_counts = train.value_counts().align(test.value_counts(), fill_value=0)
    return float(chernoff(train_counts.to_numpy(), test_counts.to_numpy(), alpha))
