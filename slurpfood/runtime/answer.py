"""What every kind of model says of a recording."""

import json
import sys
from typing import Any, Literal, NamedTuple, Self

from slurpfood_prep.errors import InputError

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

    def fields(self) -> dict[str, object]:
        """What a line of JSON says of it."""
        fields: dict[str, object] = {"intent": self.intent, "confidence": round(self.confidence, 4)}
        if self.slots is not None:
            fields |= {"slots": self.slots}
        if self.reason:
            fields |= {"reason": self.reason, "best_guess": self.best_guess}
        return fields

    def __repr__(self) -> str:
        slots = "" if self.slots is None else f", slots={self.slots!r}"
        refusal = f", reason={self.reason!r}, best_guess={self.best_guess!r}" if self.reason else ""
        return f"Answer(intent={self.intent!r}, confidence={self.confidence!r}{slots}{refusal})"


class Heard(NamedTuple):
    """An answer to part of a stream. `start` and `end` are in seconds since the stream began."""

    answer: Answer
    start: float
    end: float

    @property
    def intent(self) -> str | None:
        return self.answer.intent

    @property
    def confidence(self) -> float:
        return self.answer.confidence

    @property
    def slots(self) -> Slots | None:
        return self.answer.slots

    def fields(self) -> dict[str, object]:
        """What a line of JSON says of it."""
        return {"start": round(self.start, 2), "end": round(self.end, 2), **self.answer.fields()}


def print_answer(file: str, answer: Answer | InputError) -> None:
    """A file's line, which it gets even if it cannot be used."""
    if isinstance(answer, InputError):
        print(f"Error: {answer}", file=sys.stderr)
        refusal = {"reason": "error", "best_guess": None, "error": str(answer)}
        print_json(file=file, intent=None, confidence=0.0, **refusal)
    else:
        print_json(file=file, **answer.fields())


def print_json(**line: object) -> None:
    """At once, and in UTF-8 whatever the console's code page, so that any script stays readable."""
    text = json.dumps(line, ensure_ascii=False) + "\n"
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()
