"""Listening with a model that answers whole clips: a stretch of speech is cut into utterances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .answer import Answer, Heard
from .endpoints import SETTLING_WINDOWS, WINDOW_SECONDS, Window, clip_of, pauses_in, speech_in
from .speech import SpeechFinder

LONGEST_WINDOWS = round(20 / WINDOW_SECONDS)  # steady talk is cut after 20 s
LONGEST_COMMAND_WINDOWS = round(6 / WINDOW_SECONDS)  # longer talk is not tried at every breath
SHARE_OF_PAUSE = 0.58  # 0.35 s of the usual one: 3 of 150 coffee orders hesitate so long
BETWEEN_COMMANDS_WINDOWS = 6
LEAST_CONFIDENCE = 0.5  # of the parts, on average


@dataclass(frozen=True)
class Utterances:
    """Gives `recognise` one utterance at a time."""

    recognise: Callable[[Sequence[np.ndarray]], list[Answer]]
    finder: SpeechFinder
    pause: float

    def commands_in(self, stretch: Iterator[Window]) -> Iterator[Heard]:
        """The model works during the pause, so that its answer is ready when that is over."""
        windows: list[Window] = []
        ready: list[Heard] | None = None
        for window in stretch:
            if not window.quiet:
                ready = None
            if len(windows) >= LONGEST_WINDOWS and ready is None:
                half = LONGEST_WINDOWS // 2
                pause = max(pauses_in(windows[half:]), key=len, default=None)
                cut = half + _cut_in(pause) if pause else len(windows)
                yield from self._whole_or_parts(windows[:cut])
                del windows[:cut]
            windows.append(window)
            if window.quiet == SETTLING_WINDOWS and len(windows) < LONGEST_COMMAND_WINDOWS:
                ready = self._whole_or_parts(windows)
            if ready and self._is_final(ready[-1], window.quiet):
                yield from ready
                windows, ready = [window], []
        yield from self._whole_or_parts(windows) if ready is None else ready

    def _is_final(self, heard: Heard, quiet: int) -> bool:
        """What is understood need not wait out the pause, unless more words could add a slot."""
        return not heard.slots and quiet * WINDOW_SECONDS >= SHARE_OF_PAUSE * self.pause

    def _whole_or_parts(self, windows: list[Window]) -> list[Heard]:
        """A short pause may lie within a sentence or between two. The model tells which."""
        whole = self._understood(windows)
        cuts = [_cut_in(one) for one in pauses_in(windows) if len(one) >= BETWEEN_COMMANDS_WINDOWS]
        parts = [windows[start:stop] for start, stop in pairwise([0, *cuts, len(windows)])]
        if len(parts := [part for part in parts if speech_in(part, self.finder)]) < 2:
            return whole
        to_beat = max([LEAST_CONFIDENCE, *(heard.confidence for heard in whole)])
        apart: list[Heard] = []
        doubt = 0.0
        for part in parts:
            heard = self._understood(part)
            apart, doubt = apart + heard, doubt + 1 - sum(one.confidence for one in heard)
            if 1 - doubt / len(parts) <= to_beat:  # even if it is certain of all the rest
                return whole
        return apart

    def _understood(self, windows: list[Window]) -> list[Heard]:
        """One command, or none."""
        if not (span := speech_in(windows, self.finder)):
            return []
        [answer] = self.recognise([clip_of(windows)])
        return [] if answer.intent is None else [Heard(answer, *span)]


def _cut_in(pause: range) -> int:
    """Early, since the detector is late to hear speech both end and begin."""
    return pause.start + len(pause) // 3
