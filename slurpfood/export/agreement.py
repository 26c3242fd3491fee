"""How an exported model's answers compare with those of its original."""

import time
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from slurpfood.runtime.answer import Answer
from slurpfood.runtime.commands import Commands
from slurpfood.runtime.listening import Model

LEAST_SHARE = 0.99
# A few recordings cannot show 99%, so confidence is watched too. On hard speech, the share of
# answers that change is up to four times its drift on the synthetic sentences.
MOST_DRIFT = 0.002


class Agreement(NamedTuple):
    """`drift` is the mean change of confidence, and `seconds` the copy's CPU time for a clip."""

    same: int
    same_guess: int
    clips: int
    drift: float
    seconds: float

    @classmethod
    def of(cls, copy: Model, clips: Sequence[np.ndarray], expected: Sequence[Answer]) -> Self:
        began = time.process_time()
        answers = [copy.recognise([clip])[0] for clip in clips]
        seconds = (time.process_time() - began) / len(clips)
        pairs = list(zip(answers, expected, strict=True))
        drift = np.mean([abs(ours.confidence - theirs.confidence) for ours, theirs in pairs])
        same = sum(ours.intent == theirs.intent for ours, theirs in pairs)
        same_guess = sum(ours.best_guess == theirs.best_guess for ours, theirs in pairs)
        return cls(same, same_guess, len(clips), float(drift), seconds)

    @property
    def is_close(self) -> bool:
        """Guesses count too, as a model may refuse all the recordings."""
        fewest = min(self.same, self.same_guess)
        return fewest >= LEAST_SHARE * self.clips and self.drift <= MOST_DRIFT


def same_commands(copy: Commands, original: Commands) -> tuple[int, int]:
    """For how many enrolled recordings both choose one command when it is left out, of how many."""
    ours, theirs = (one.matcher.scores_left_out().argmax(axis=1) for one in (copy, original))
    return int((ours == theirs).sum()), len(ours)
