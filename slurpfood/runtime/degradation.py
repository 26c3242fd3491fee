"""How poor a recording sounds, beside those that a model was made from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .steps import Pair

RIDGE = 0.1
LEAST_SPREAD = 1e-6


class DegradationEstimator(NamedTuple):
    """A linear reading of a clip's mean frame: 0 like the recordings, 1 like degraded copies."""

    direction: np.ndarray
    offset: float

    @classmethod
    def learn(cls, copies: Sequence[Pair]) -> Self:
        """By ridge regression, from pairs of a clip and a degraded copy of it."""
        means = np.array([clip.mean(axis=0) for pair in copies for clip in pair], float)
        centre = means.mean(axis=0)
        spread = means.std(axis=0).clip(min=LEAST_SPREAD) * np.sqrt(len(centre))
        standard, targets = (means - centre) / spread, np.tile([-0.5, 0.5], len(copies))
        weights = np.linalg.solve(standard @ standard.T + RIDGE * np.eye(len(means)), targets)
        direction = weights @ standard / spread
        return cls(direction, float(0.5 - centre @ direction))

    def __call__(self, mean_frames: np.ndarray) -> np.ndarray:
        return (mean_frames @ self.direction + self.offset).clip(0, 1)
