"""Our k-shot method: DTW against every template, and kernel ridge regression on the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .steps import Whitening
from .warping import Packed, similarities

SHARPNESS = 3.0
RIDGE = 0.1
HALF_STRENGTH_TEMPLATES = 10  # with this many, an intent scores half of what very many would give


class Comparison(NamedTuple):
    """Some clips, as a matcher sees them."""

    clips: Packed  # whitened
    similarity: np.ndarray  # [clips, templates]
    mean_frames: np.ndarray  # from before the whitening, which hides a recording's flaws


@dataclass(frozen=True)
class Matcher:
    """Templates, and how much a similarity to each one counts for each intent.

    The regression gives weight to templates that tell intents apart. That helps where two
    commands differ in one sound, and where one intent has many wordings.
    """

    whitening: Whitening
    templates: Packed
    intents: np.ndarray  # each template's, as a number from 0
    similarity: np.ndarray  # [templates, templates]
    weights: np.ndarray  # [templates, intents]

    @classmethod
    def learn(cls, whitening: Whitening, clips: Sequence[np.ndarray], intents: np.ndarray) -> Self:
        templates = Packed(whitening(clips))
        return cls._solved(whitening, templates, intents, similarities(templates, templates))

    @classmethod
    def _solved(
        cls, whitening: Whitening, templates: Packed, intents: np.ndarray, similarity: np.ndarray
    ) -> Self:
        weights = np.linalg.solve(_ridged(similarity), _targets(intents))
        return cls(whitening, templates, intents, similarity, weights)

    def extended(self, clips: Sequence[np.ndarray], intents: np.ndarray) -> Self:
        """With more templates under the same whitening. Only pairs with a new one are warped."""
        added = Packed(self.whitening(clips))
        across = similarities(added, self.templates)
        similarity = np.block([[self.similarity, across.T], [across, similarities(added, added)]])
        templates, intents = Packed([*self.templates, *added]), np.append(self.intents, intents)
        return self._solved(self.whitening, templates, intents, similarity)

    def without(self, intent: int) -> Self:
        """Had one intent never been enrolled, but for the whitening. Later ones move down."""
        kept = np.flatnonzero(self.intents != intent)
        templates = Packed([self.templates[number] for number in kept])
        intents = self.intents[kept] - (self.intents[kept] > intent)
        return self._solved(self.whitening, templates, intents, self.similarity[np.ix_(kept, kept)])

    def compare(self, clips: Sequence[np.ndarray]) -> Comparison:
        placed = Packed(self.whitening(clips))
        mean_frames = np.stack([clip.mean(axis=0) for clip in clips])
        return Comparison(placed, similarities(placed, self.templates), mean_frames)

    def scores(self, comparison: Comparison) -> np.ndarray:
        """`[clips, intents]`: higher for a likelier intent."""
        return _kernel(comparison.similarity) @ self.weights

    def scores_from_some(self, comparison: Comparison, kept: np.ndarray) -> np.ndarray:
        """`scores`, had the regression seen only the templates that `kept` marks."""
        weights = np.linalg.solve(
            _ridged(self.similarity[np.ix_(kept, kept)]), _targets(self.intents)[kept]
        )
        return _kernel(comparison.similarity[:, kept]) @ weights

    def scores_left_out(self) -> np.ndarray:
        """Each template's `scores` from a regression on all the others, in closed form."""
        inverse = np.linalg.inv(_ridged(self.similarity))
        return _targets(self.intents) - self.weights / inverse.diagonal()[:, None]


def _kernel(similarity: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (similarity - 1))


def _ridged(similarity: np.ndarray) -> np.ndarray:
    return _kernel(similarity) + RIDGE * np.eye(len(similarity))


def _targets(intents: np.ndarray) -> np.ndarray:
    """One-hot, and higher for an intent with fewer templates, which would else never win."""
    boost = 1 + HALF_STRENGTH_TEMPLATES / np.bincount(intents)
    one_hot = np.diag(boost / boost.min())[intents]
    return one_hot - one_hot.mean(axis=1, keepdims=True)
