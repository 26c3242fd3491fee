"""The takes in a long recording: where the speech finder hears them, and which belong together."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slurpfood.audio.speech import FINDER
from slurpfood.runtime.endpoints import speech_in, stretches_of, windows_of
from slurpfood.runtime.streams import open_stream

LEAST_PAUSE_SECONDS = 0.2
USUAL_PAUSE_SECONDS = 0.4
LONGEST_HESITATION_SECONDS = 1.2
CLEARLY_LONGER = 1.5  # times: a pause between takes, against any within one
LEAST_SHARE = 0.3  # of the usual pause between takes
ALIKE_LENGTHS = 1.6  # the longest over the shortest
MARGIN_SECONDS = 0.25


class Take(NamedTuple):
    """In seconds."""

    start: float
    end: float


def find_speech(recording: Path) -> list[Take]:
    """Each run of speech, cut at every pause that might lie between two takes."""
    windows = windows_of(open_stream(recording), FINDER)
    stretches = stretches_of(windows, LEAST_PAUSE_SECONDS)
    return [Take(*span) for stretch in stretches if (span := speech_in(list(stretch), FINDER))]


def as_takes(speech: Sequence[Take], expected: int) -> list[Take]:
    """Join runs across short pauses, into an `expected` number if the pauses clearly allow it.

    >>> speech = [Take(0, 1), Take(1.5, 2), Take(4, 5), Take(7, 8)]
    >>> [len(as_takes(speech, count)) for count in (2, 3, 4)]
    [4, 3, 4]
    """
    if not speech:
        return []
    starts, ends = np.array(speech).T
    pauses = starts[1:] - ends[:-1]
    apart = pauses > _longest_within_a_take(np.sort(pauses), len(speech) - expected)
    if _are_repeats(np.split(ends - starts, np.flatnonzero(apart) + 1)):
        apart[:] = True
    margins = np.minimum(pauses[apart] / 2, MARGIN_SECONDS)
    starts = (starts[np.r_[True, apart]] - np.r_[MARGIN_SECONDS, margins]).clip(min=0)
    ends = ends[np.r_[apart, True]] + np.r_[margins, MARGIN_SECONDS]
    return [Take(*span) for span in zip(starts.tolist(), ends.tolist(), strict=True)]


def _longest_within_a_take(pauses: np.ndarray, surplus: int) -> float:
    """A count must not come out right by chance, as when one take is split and another missing."""
    if 0 <= surplus < len(pauses):
        within, between = pauses[:surplus].max(initial=0), pauses[surplus:]
        least = max(CLEARLY_LONGER * within, LEAST_SHARE * np.percentile(between, 25))
        if within <= LONGEST_HESITATION_SECONDS and between[0] > least:
            return float(within)
    return USUAL_PAUSE_SECONDS


def _are_repeats(lengths: Sequence[np.ndarray]) -> bool:
    """Whether most of what would be joined looks like one command, said again and again."""
    alike = [len(runs) > 1 and runs.max() < ALIKE_LENGTHS * runs.min() for runs in lengths]
    return sum(alike) > len(alike) / 2
