"""All that enrolment learns for one encoder, as plain arrays and JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .degradation import DegradationEstimator
from .matcher import Matcher
from .steps import Whitening
from .verification import Verifier
from .warping import Packed


@dataclass
class Commands:
    """A clip is its likeliest command, unless its closeness to that is under `threshold`."""

    labels: list[str]
    matcher: Matcher
    verifier: Verifier
    threshold: float
    always_answers: bool = False

    def judge(self, clips: Sequence[np.ndarray]) -> tuple[list[str], np.ndarray]:
        """The likeliest command of each clip's steps, and the clip's closeness to it."""
        comparison = self.matcher.compare(clips)
        intents = self.matcher.scores(comparison).argmax(axis=1)
        closeness = self.verifier.closeness(self.matcher, comparison, intents)
        return [self.labels[intent] for intent in intents], closeness

    def without(self, label: str) -> Self:
        """The other commands."""
        intent = self.labels.index(label)
        profiles = np.delete(self.verifier.mean_profiles, intent, axis=0)
        return replace(
            self,
            labels=[other for other in self.labels if other != label],
            matcher=self.matcher.without(intent),
            verifier=self.verifier._replace(mean_profiles=profiles),
        )

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        matcher = self.matcher
        description = {
            "labels": self.labels,
            "threshold": self.threshold,
            "always_answers": self.always_answers,
            "flaw_offset": self.verifier.degradation.offset,
            "room_steps": self.verifier.room_steps,
        }
        return description, {
            **matcher.whitening._asdict(),
            "templates": np.concatenate(list(matcher.templates)),
            "lengths": matcher.templates.lengths,
            "intents": matcher.intents,
            "likeness": matcher.similarity,
            "weights": matcher.weights,
            "usual": self.verifier.mean_profiles,
            "flaw_direction": self.verifier.degradation.direction,
        }

    @classmethod
    def restored(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        labels, intents = description["labels"], arrays["weights"].shape[1]
        if len(labels) != intents:
            raise ValueError(f"it lists {len(labels)} labels for {intents} intents")
        matcher = Matcher(
            Whitening(arrays["mean"], arrays["projection"]),
            Packed(np.split(arrays["templates"], arrays["lengths"].cumsum()[:-1])),
            *(arrays[name] for name in ("intents", "likeness", "weights")),
        )
        offset = float(description["flaw_offset"])
        degradation = DegradationEstimator(arrays["flaw_direction"], offset)
        first, last = description.get("room_steps", (0, 0))  # as in release 0.1.0
        verifier = Verifier(arrays["usual"], degradation, (first, last))
        threshold = float(description["threshold"])
        return cls(labels, matcher, verifier, threshold, description["always_answers"])
