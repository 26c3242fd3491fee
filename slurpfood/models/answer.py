"""What every kind of model says of a recording."""

from typing import Any, Literal, NamedTuple, Self

Reason = Literal["no_speech", "no_match"]
Slots = dict[str, Any]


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
    slots : dict or None
        The command's values, as `{"size": "small"}`. None for a model that has no slots, and
        empty when `intent` is None.

    Examples
    --------
    >>> answer = Answer.of("alarm", 0.75, "no_match")
    >>> tuple(answer), answer.best_guess
    ((None, 0.75), 'alarm')
    >>> Answer.of("order", 0.75, slots={"size": "small"})
    Answer(intent='order', confidence=0.75, slots={'size': 'small'})
    """

    reason: Reason | None = None
    best_guess: str | None = None
    slots: Slots | None = None

    @classmethod
    def of(
        cls,
        best_guess: str | None,
        confidence: float,
        reason: Reason | None = None,
        slots: Slots | None = None,
    ) -> Self:
        """The guess and its slots, unless there is a reason to refuse them."""
        answer = cls(None if reason else best_guess, confidence)
        answer.reason, answer.best_guess = reason, best_guess
        answer.slots = {} if reason and slots else slots
        return answer

    def __repr__(self) -> str:
        slots = "" if self.slots is None else f", slots={self.slots!r}"
        refusal = f", reason={self.reason!r}, best_guess={self.best_guess!r}" if self.reason else ""
        return f"Answer(intent={self.intent!r}, confidence={self.confidence!r}{slots}{refusal})"
