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
from .endpoints import SETTLING_WINDOWS, Window, stretches_of, windows_of
from .settings import PAUSE_SECONDS, WAKE_SECONDS
from .speech import SpeechFinder
from .spotting import Spot, Spotter
from .utterances import Utterances

logger = logging.getLogger(__name__)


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
    pause: float = PAUSE_SECONDS,
) -> Iterator[Heard]:
    """Each command in `blocks` of 16 kHz mono, as soon as it is certain."""
    for name, seconds in (("wake_seconds", wake_seconds), ("pause", pause)):
        if not seconds > 0:
            raise InputError(f"{name} must be a number of seconds above 0, not {seconds}")
    stretches = stretches_of(windows_of(blocks, finder), pause)
    if spotter := getattr(model, "spotter", None):
        by_stretch: Iterable[Iterator[Heard]] = (_spotted(spotter(), one) for one in stretches)
    else:
        by_stretch = map(Utterances(model.recognise, finder, pause).commands_in, stretches)
    commands = chain.from_iterable(by_stretch)
    if wake is None:
        return commands
    return _after_wake(commands, _label(wake, model.labels), wake_seconds)


def _spotted(spotter: Spotter, stretch: Iterator[Window]) -> Iterator[Heard]:
    """It decides early in a pause, and yet hears on, as noise can hide part of a command."""
    first = next(stretch)

    def placed(spots: list[Spot]) -> Iterator[Heard]:
        for answer, *edges in spots:
            yield Heard(answer, *((first.start + edge) / SAMPLE_RATE for edge in edges))

    for window in chain([first], stretch):
        yield from placed(spotter.hear(window.samples))
        if window.quiet == SETTLING_WINDOWS:
            yield from placed(spotter.finish())
    yield from placed(spotter.finish())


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
