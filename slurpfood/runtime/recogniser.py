"""Enrolled commands and an encoder, which together answer clips and listen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from slurpfood_prep.errors import InputError

from .answer import Answer, Reason
from .clips import at_fixed_level
from .commands import Commands
from .evidence import BEFORE_SAMPLES, Evidence, Needed, Proposal, is_quiet
from .search import SENTENCE_STEPS
from .speech import SpeechFinder
from .spotting import LIVE_HOP, STEP_SAMPLES, Spotter
from .stationarity import is_stationary
from .steps import Encoder, as_steps

USUAL_SENSITIVITY = 0.5
CONFIDENCE_SLOPE = 20  # a closeness 0.15 above the threshold gives a confidence of 0.95
CLIP_HOP = 20  # steps; nobody waits for the start of a clip to be answered
SHORTEST_WORD_SAMPLES = 6000  # with the speech finder's margins
MOST_CLOSENESS_OVER_SCORE = 0.7  # so a proposal that would fail even with this is not encoded
SCOUT_DOUBTS = (-0.12, 0.18)  # evidence within these of what is needed gets a second opinion
SECOND_OPINION_WEIGHT = 2 / 3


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
        The same commands on a cheaper encoder. It searches, and this one settles its doubts.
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
        judged = self._judge(list(speech.values()))
        for index, label, closeness in zip(speech, *judged, strict=True):
            answer = self._answer(label, closeness)
            if answer.reason:
                answer = self._refusal_or_part(answer, clips[index], len(speech[index]))
            answers[index] = answer
        return answers

    def search(self, clip: np.ndarray, speech_samples: int) -> list[Answer]:
        """The commands in parts of a clip or, if it has none, the parts that were refused."""
        quiet = is_quiet(clip)
        needs = Needed.in_a_clip((self.scout or self).commands.threshold, quiet)
        # A lone word in quiet has had its hearing, and a second would only let near misses in.
        room = speech_samples - SHORTEST_WORD_SAMPLES if quiet else len(clip)
        if room < STEP_SAMPLES * self.commands.matcher.templates.lengths.min():
            return []
        tried: list[Answer | None] = []

        def verify(proposal: Proposal) -> Answer | None:
            if proposal.end - proposal.start > room:
                return None
            tried.append(self._verify(proposal, needs))
            return tried[-1]

        spotter = self._spotter(verify, CLIP_HOP)
        spots = spotter.hear(clip) + spotter.finish()
        return [spot.answer for spot in spots] or list(filter(None, tried))

    def closeness_of(self, answer: Answer) -> float:
        """The closeness that would give a whole clip this answer's confidence."""
        odds = answer.confidence / max(1 - answer.confidence, np.finfo(float).eps)
        return float(self.threshold + np.log(odds) / CONFIDENCE_SLOPE)

    def without(self, label: str) -> Self:
        """Had one command never been enrolled."""
        scout = self.scout and self.scout.without(label)
        return replace(self, commands=self.commands.without(label), scout=scout)

    def spotter(self) -> Spotter:
        """A listener for one unbroken stretch of sound."""
        needs = Needed.in_a_stream((self.scout or self).commands.threshold)
        return self._spotter(partial(self._verify, needs=needs), LIVE_HOP)

    def encode(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each clip's frames. Override it where clips are faster together."""
        return [self.encoder(clip) for clip in clips]

    def _spotter(self, verify: Callable[[Proposal], Answer | None], hop: int) -> Spotter:
        scout = self.scout or self
        return Spotter(scout.commands, scout.encoder, scout.threshold, verify, hop)

    def _judge(self, clips: Sequence[np.ndarray]) -> tuple[list[str], list[float]]:
        """Each clip's likeliest command, and its closeness as a share of the threshold."""
        if not clips:
            return [], []
        labels, closeness = self.commands.judge(list(map(as_steps, self.encode(clips))))
        return labels, (closeness / self.threshold).tolist()

    def _answer(self, label: str, share_of_needed: float) -> Answer:
        margin = (share_of_needed - 1) * self.threshold
        confidence = float(1 / (1 + np.exp(-CONFIDENCE_SLOPE * margin)))
        return Answer.of(label, confidence, "no_match" if margin < 0 else None)

    def _verify(self, proposal: Proposal, needs: Needed) -> Answer | None:
        evidence = Evidence.of(proposal, self.finder)
        needed = needs.alone if evidence.is_alone else needs.amid_speech
        if evidence(proposal.score + MOST_CLOSENESS_OVER_SCORE) < needed:
            return None
        clip = proposal.clip
        if proposal.end - proposal.start >= SENTENCE_STEPS * STEP_SAMPLES:
            clip = self.finder.speech_only(clip, full_margins=True)
        (label,), (closeness,) = (self.scout or self)._judge([clip])
        if self.scout and SCOUT_DOUBTS[0] < evidence(closeness) - needed < SCOUT_DOUBTS[1]:
            if evidence.is_alone:  # cut as the takes were, and not as flatters the match
                nearby = at_fixed_level(proposal.surrounded[BEFORE_SAMPLES // 2 :])
                clip = self.finder.speech_only(nearby, full_margins=True)
            (label,), (second_opinion,) = self._judge([clip])
            closeness += SECOND_OPINION_WEIGHT * (second_opinion - closeness)
        return self._answer(label, evidence(closeness) / needed)

    def _refusal_or_part(self, whole: Answer, clip: np.ndarray, speech_samples: int) -> Answer:
        """The answer to a clip that, as a whole, is no command."""
        best = max([whole, *self.search(clip, speech_samples)], key=lambda one: one.confidence)
        if not best.reason or self.commands.always_answers:
            return Answer.of(best.best_guess, best.confidence)
        reason: Reason = "no_match" if self.finder.has_speech(clip) else "no_speech"
        return Answer.of(best.best_guess, best.confidence, reason)
