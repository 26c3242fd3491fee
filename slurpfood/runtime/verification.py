"""Utterance verification: whether a clip is close enough to its likeliest intent to be it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .degradation import DegradationEstimator
from .matcher import Comparison, Matcher
from .steps import Pair
from .warping import best_paths

PARTS = 12
SPOKEN_PARTS = slice(1, -1)  # the first and the last hold the margins, which are mostly the room
# A template's first and last steps are mostly the room too, and another voice shows most there.
ROOM_STEPS = (1, 2)
FEWEST_STEPS = 8
WEAKEST_PARTS = 3
NEAREST_TEMPLATES = 5
TEMPLATES_SAMPLED = 10
LEAST_PROFILE = 0.05
LOST_TO_DEGRADATION = 0.2  # the share of its closeness that a command loses in a poor recording


class Verifier(NamedTuple):
    """How alike speakers are in each part of each intent, as `[intents, PARTS]` with a mean of 1.

    A word that differs from a command in one sound matches it well on average. So the
    closeness is taken part by part, and the weakest few count as much as the whole.
    A poor recording gets back what its `degradation` has cost it.
    """

    mean_profiles: np.ndarray
    degradation: DegradationEstimator
    room_steps: tuple[int, int] = ROOM_STEPS

    @classmethod
    def learn(cls, matcher: Matcher, speakers: np.ndarray, degraded: Sequence[Pair]) -> Self:
        """Compare a few templates of each intent with the other speakers' templates of it."""
        measured = {}
        for intent in np.unique(matcher.intents):
            own = matcher.intents == intent
            if len(set(speakers[own])) > 1:
                profiles = [
                    _profiles(
                        matcher,
                        matcher.templates[t],
                        matcher.similarity[t],
                        own & (speakers != speakers[t]),
                        ROOM_STEPS,
                    )[0]
                    for t in np.flatnonzero(own)[:TEMPLATES_SAMPLED]
                ]
                measured[intent] = np.mean(profiles, axis=0).clip(min=LEAST_PROFILE)
        mean_profiles = np.ones((matcher.weights.shape[1], PARTS))
        for intent, profile in measured.items():
            mean_profiles[intent] = profile / np.mean(list(measured.values()))
        return cls(mean_profiles, DegradationEstimator.learn(degraded))

    def closeness(
        self, matcher: Matcher, comparison: Comparison, intents: np.ndarray
    ) -> np.ndarray:
        """Of each compared clip to one intent: about 0 for unrelated sounds, and 1 for a copy."""
        clips, similarities, mean_frames = comparison
        profiles = np.array(
            [
                _profiles(matcher, clip, similarity, matcher.intents == intent, self.room_steps)
                for clip, similarity, intent in zip(clips, similarities, intents, strict=True)
            ]
        )
        mean_profiles = self.mean_profiles[intents]
        profiles[:, 0] /= mean_profiles
        profiles[:, 1] /= mean_profiles.mean(axis=1, keepdims=True)
        parts = np.sort(profiles[..., SPOKEN_PARTS])
        closeness = (parts.mean(axis=(1, 2)) + parts[..., :WEAKEST_PARTS].mean(axis=(1, 2))) / 2
        return closeness / (1 - LOST_TO_DEGRADATION * self.degradation(mean_frames))


def _profiles(
    matcher: Matcher,
    clip: np.ndarray,
    similarity: np.ndarray,
    among: np.ndarray,
    room_steps: tuple[int, int],
) -> np.ndarray:
    """The cosines along DTW's path to the nearest of some templates, as `[2, PARTS]`.

    The first row is by parts of the templates, where a missing sound shows. The second is by
    parts of the clip, where an added one does.
    """
    nearest = sorted(np.flatnonzero(among), key=similarity.__getitem__)[-NEAREST_TEMPLATES:]
    tables, profiles = [clip @ matcher.templates[template].T for template in nearest], []
    for cosines, path in zip(tables, best_paths(tables), strict=True):
        if (steps := cosines.shape[1]) >= FEWEST_STEPS:
            path = path[:, (room_steps[0] <= path[1]) & (path[1] < steps - room_steps[1])]
        in_clip, in_template = path
        along = cosines[in_clip, in_template]
        profiles.append([_in_parts(along, in_template), _in_parts(along, in_clip)])
    return np.mean(profiles, axis=0)


def _in_parts(cosines: np.ndarray, steps: np.ndarray) -> np.ndarray:
    by_step = np.bincount(steps - steps.min(), cosines) / np.bincount(steps - steps.min())
    return np.interp(np.linspace(0, len(by_step) - 1, PARTS), range(len(by_step)), by_step)
