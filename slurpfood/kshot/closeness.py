"""Whether a clip is close enough to its likeliest intent to be that intent at all."""

from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from slurpfood.kshot.matcher import Comparison, Matcher
from slurpfood.kshot.warping import best_path

PARTS = 12
WEAKEST_PARTS = 4
NEAREST_TEMPLATES = 5
TEMPLATES_SAMPLED = 10
LEAST_USUAL = 0.05


class Yardstick(NamedTuple):
    """How alike speakers are in each part of each intent, as `[intents, PARTS]` with a mean of 1.

    A word that differs from a command in one sound matches it well on average. So the
    closeness is taken part by part, and the weakest third counts as much as the whole.
    """

    usual: np.ndarray

    @classmethod
    def learn(cls, matcher: Matcher, speakers: np.ndarray) -> Self:
        """Compare a few templates of each intent with the other speakers' templates of it."""
        measured = {}
        for intent in np.unique(matcher.intents):
            own = matcher.intents == intent
            if len(set(speakers[own])) > 1:
                profiles = [
                    _profile(
                        matcher,
                        matcher.templates[t],
                        matcher.likeness[t],
                        own & (speakers != speakers[t]),
                    )
                    for t in np.flatnonzero(own)[:TEMPLATES_SAMPLED]
                ]
                measured[intent] = np.mean(profiles, axis=0).clip(min=LEAST_USUAL)
        usual = np.ones((matcher.weights.shape[1], PARTS))
        for intent, profile in measured.items():
            usual[intent] = profile / np.mean(list(measured.values()))
        return cls(usual)

    def closeness(
        self, matcher: Matcher, comparison: Comparison, intents: np.ndarray
    ) -> np.ndarray:
        """Of each compared clip to one intent: about 0 for unrelated sounds, and 1 for a copy."""
        profiles = [
            _profile(matcher, clip, likeness, matcher.intents == intent)
            for clip, likeness, intent in zip(*comparison, intents, strict=True)
        ]
        parts = np.sort(profiles / self.usual[intents], axis=1)
        return (parts.mean(axis=1) + parts[:, :WEAKEST_PARTS].mean(axis=1)) / 2


def _profile(matcher: Matcher, clip: Tensor, likeness: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The clip's cosine with each part of the nearest of some templates, along DTW's path."""
    profiles = []
    for nearest in sorted(np.flatnonzero(among), key=likeness.__getitem__)[-NEAREST_TEMPLATES:]:
        cosines = np.inner(clip.numpy(), matcher.templates[nearest].numpy())
        in_clip, in_template = best_path(cosines)
        steps = np.bincount(in_template, cosines[in_clip, in_template]) / np.bincount(in_template)
        profiles.append(np.interp(np.linspace(0, len(steps) - 1, PARTS), range(len(steps)), steps))
    return np.mean(profiles, axis=0)
