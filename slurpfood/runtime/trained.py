"""A trained model as one graph: its encoder, pooling and heads, and its test of what is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .answer import Answer, Reason
from .encoder import OnnxEncoder
from .speech import SpeechFinder


@dataclass(frozen=True)
class TrainedGraph:
    """`graph` gives a clip's probabilities, and whether it is like the clips of training."""

    graph: OnnxEncoder
    finder: SpeechFinder
    labels: list[str]
    speech_only: bool
    needs_speech: bool

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """Each clip's likeliest label, unless it is not speech or is unlike every label."""
        return list(map(self._answer, clips))

    def _answer(self, clip: np.ndarray) -> Answer:
        heard = self.finder.speech_only(clip) if self.speech_only else clip
        (probabilities,), is_known = self.graph.outputs(heard)
        reason = refusal(clip, self.finder, self.needs_speech, bool(is_known.all()))
        return Answer.of(self.labels[probabilities.argmax()], float(probabilities.max()), reason)


def refusal(
    clip: np.ndarray, finder: SpeechFinder, needs_speech: bool, is_known: bool
) -> Reason | None:
    """Why a trained model gives a clip no answer, if it gives none."""
    if not clip.any() or (needs_speech and not finder.has_speech(clip)):
        return "no_speech"
    return None if is_known else "no_match"
