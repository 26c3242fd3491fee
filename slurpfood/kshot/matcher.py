"""Our k-shot method: DTW against every template, and kernel ridge regression on the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from slurpfood.kshot.frame_space import FrameSpace
from slurpfood.kshot.warping import similarities

SHARPNESS = 3.0
RIDGE = 0.1


@dataclass(frozen=True)
class Matcher:
    """Templates, and how much a likeness to each one counts for each intent.

    The regression gives weight to templates that tell intents apart. That helps where two
    commands differ in one sound, and where one intent has many wordings.
    """

    space: FrameSpace
    templates: list[Tensor]
    intents: np.ndarray  # each template's, as a number from 0
    weights: np.ndarray  # [templates, intents]

    @classmethod
    def learn(cls, clips: Sequence[Tensor], intents: np.ndarray, speakers: np.ndarray) -> Self:
        space = FrameSpace.learn(clips, intents, speakers)
        templates = space(clips)
        kernel = _kernel(similarities(templates, templates))
        targets = np.eye(intents.max() + 1)[intents]
        weights = np.linalg.solve(
            kernel + RIDGE * np.eye(len(clips)), targets - targets.mean(axis=0)
        )
        return cls(space, templates, intents, weights)

    def scores(self, clips: Sequence[Tensor]) -> np.ndarray:
        """`[clips, intents]`, higher for a likelier intent."""
        return _kernel(similarities(self.space(clips), self.templates)) @ self.weights


def _kernel(similarity: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (similarity - 1))
