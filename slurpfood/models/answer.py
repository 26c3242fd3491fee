"""What every kind of model says of a recording."""

from typing import Literal, NamedTuple, Self

Reason = Literal["no_speech", "no_match"]


class _Pair(NamedTuple):
    intent: str | None
    confidence: float


class Answer(_Pair):
    """It unpacks, and compares, as the pair `(intent, confidence)`.

    Attributes
    ----------
    intent : str or None
        None for "not understood".
    confidence : float
        In `best_guess`, from 0 to 1.
    reason : {"no_speech", "no_match"} or None
        Why `intent` is None.
    best_guess : str or None
        The likeliest intent, understood or not. An enrolled model has none for a steady sound.

    Examples
    --------
    >>> answer = Answer.of("alarm", 0.75, "no_match")
    >>> tuple(answer), answer.best_guess
    ((None, 0.75), 'alarm')
    """

    reason: Reason | None = None
    best_guess: str | None = None

    @classmethod
    def of(cls, best_guess: str | None, confidence: float, reason: Reason | None = None) -> Self:
        """The guess, unless there is a reason to refuse it."""
        answer = cls(None if reason else best_guess, confidence)
        answer.reason, answer.best_guess = reason, best_guess
        return answer

    def __repr__(self) -> str:
        refusal = f", reason={self.reason!r}, best_guess={self.best_guess!r}" if self.reason else ""
        return f"Answer(intent={self.intent!r}, confidence={self.confidence!r}{refusal})"
