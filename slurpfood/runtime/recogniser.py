"""Enrolled commands and an encoder, which together answer clips and listen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slurpfood_prep.errors import InputError

from .answer import Answer, Reason
from .commands import Commands
from .speech import SpeechFinder
from .spotting import LIVE_HOP, Spotter
from .stationarity import is_stationary
from .steps import Encoder, as_steps

USUAL_SENSITIVITY = 0.5
CONFIDENCE_SLOPE = 20  # a closeness 0.15 above the threshold gives a confidence of 0.95
CLIP_HOP = 20  # steps; nobody waits for the start of a clip to be answered
SCOUT_PASSES_AT = 0.7  # of its own threshold


def checked_sensitivity(sensitivity: float) -> float:
    if not 0 <= sensitivity <= 1:
        raise InputError(f"sensitivity is {sensitivity}, but must be from 0 to 1")
    return sensitivity


@dataclass(frozen=True)
class CommandRecogniser:
    """Finds enrolled commands in clips and in streams.

    Attributes
    ----------
    sensitivity : float
        From 0 to 1. At 0 the threshold is half as high again, and at 1 it is halved.
    scout : CommandRecogniser, optional
        The same commands on a cheaper encoder. It searches, and this one checks what it finds.
    """

    commands: Commands
    encoder: Encoder
    finder: SpeechFinder
    sensitivity: float = USUAL_SENSITIVITY
    scout: "CommandRecogniser | None" = None

    def __post_init__(self) -> None:
        checked_sensitivity(self.sensitivity)

    @property
    def labels(self) -> list[str]:
        return self.commands.labels

    @property
    def threshold(self) -> float:
        return self.commands.threshold * (1 + USUAL_SENSITIVITY - self.sensitivity)

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """The command in each clip, wherever it lies. Its confidence is a half at the threshold."""
        answers = [Answer.of(None, 0.0, "no_speech")] * len(clips)
        speech = {
            index: self.finder.speech_only(clip, full_margins=True)
            for index, clip in enumerate(clips)
            if not is_stationary(clip)
        }
        for index, whole in zip(speech, self._answers(list(speech.values())), strict=True):
            answers[index] = self._within(clips[index], whole) if whole.reason else whole
        return answers

    def spotter(self, hop: int = LIVE_HOP) -> Spotter:
        """A listener for one unbroken stretch of sound."""
        scout = self.scout or self
        return Spotter(scout.commands, scout.encoder, scout.threshold, self._verify, hop)

    def encode(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each clip's frames. Override it where clips are faster together."""
        return [self.encoder(clip) for clip in clips]

    def _answers(self, clips: Sequence[np.ndarray], share: float = 1) -> list[Answer]:
        """To clips that hold one command and nothing else, with a `share` of the threshold."""
        if not clips:
            return []
        labels, closeness = self.commands.judge(list(map(as_steps, self.encode(clips))))
        margins = closeness - share * self.threshold
        confidences = 1 / (1 + np.exp(-CONFIDENCE_SLOPE * margins))
        return [
            Answer.of(label, confidence, None if confidence >= 0.5 else "no_match")
            for label, confidence in zip(labels, confidences.tolist(), strict=True)
        ]

    def _verify(self, clip: np.ndarray) -> Answer:
        if self.scout and (first := self.scout._answers([clip], SCOUT_PASSES_AT)[0]).intent is None:
            return first
        return self._answers([clip])[0]

    def _within(self, clip: np.ndarray, whole: Answer) -> Answer:
        """The answer to a clip that, as a whole, is no command."""
        spotter = self.spotter(CLIP_HOP)
        if spots := spotter.hear(clip) + spotter.finish():
            return max((spot.answer for spot in spots), key=lambda answer: answer.confidence)
        if self.commands.always_answers:
            return Answer.of(whole.best_guess, whole.confidence)
        reason: Reason = "no_match" if self.finder.has_speech(clip) else "no_speech"
        return Answer.of(whole.best_guess, whole.confidence, reason)
