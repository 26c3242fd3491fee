"""From a stream of sound to the commands in it, with any kind of model."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Protocol

import numpy as np

from slurpfood_prep.errors import InputError
from slurpfood_prep.text import letters_key

from .answer import Answer, Heard
from .clips import SAMPLE_RATE
from .endpoints import Window, stretches_of, windows_of
from .speech import SpeechFinder
from .spotting import Spotter
from .utterances import Utterances

logger = logging.getLogger(__name__)

SENTENCE_PAUSE_SECONDS = 0.6
SPOTTING_PAUSE_SECONDS = 0.25
WAKE_SECONDS = 5.0


class Model(Protocol):
    """One that also has a `spotter()` finds its commands amid other speech."""

    @property
    def labels(self) -> list[str]: ...

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]: ...


def listen(
    model: Model,
    finder: SpeechFinder,
    blocks: Iterable[np.ndarray],
    wake: str | None = None,
    wake_seconds: float = WAKE_SECONDS,
    pause: float | None = None,
) -> Iterator[Heard]:
    """Each command in `blocks` of 16 kHz mono, as soon as it is certain."""
    for name, seconds in (("wake_seconds", wake_seconds), ("pause", pause)):
        if seconds is not None and not seconds > 0:
            raise InputError(f"{name} must be a number of seconds above 0, not {seconds}")
    windows = windows_of(blocks, finder)
    if spotter := getattr(model, "spotter", None):
        stretches = stretches_of(windows, pause or SPOTTING_PAUSE_SECONDS)
        by_stretch = (_spotted(spotter(), stretch) for stretch in stretches)
        commands = chain.from_iterable(by_stretch)
    else:
        stretches = stretches_of(windows, pause or SENTENCE_PAUSE_SECONDS)
        utterances = Utterances(model.recognise, finder)
        commands = chain.from_iterable(map(utterances.commands_in, stretches))
    if wake is None:
        return commands
    return _after_wake(commands, _label(wake, model.labels), wake_seconds)


def _spotted(spotter: Spotter, stretch: Iterator[Window]) -> Iterator[Heard]:
    first = next(stretch)
    for window in chain([first], stretch, [None]):
        for answer, start, end in spotter.hear(window.samples) if window else spotter.finish():
            yield Heard(
                answer, (first.start + start) / SAMPLE_RATE, (first.start + end) / SAMPLE_RATE
            )


def _after_wake(commands: Iterable[Heard], wake: str, seconds: float) -> Iterator[Heard]:
    awake_until = -math.inf
    for heard in commands:
        if heard.intent == wake:
            awake_until = heard.end + seconds
            logger.info("Awake for %g s.", seconds)
        elif heard.start <= awake_until:
            yield heard


def _label(name: str, labels: Sequence[str]) -> str:
    """The label that was meant, whatever its case, spaces or Unicode form."""
    alike = [label for label in labels if letters_key(label) == letters_key(name)]
    if name not in labels and len(alike) != 1:
        raise InputError(f"The wake word {name!r} must be one of the commands: {', '.join(labels)}")
    return name if name in labels else alike[0]
