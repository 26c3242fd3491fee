"""Where speech begins and ends in a stream, told as it happens."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from .clips import PEAK_LEVEL, SAMPLE_RATE, at_fixed_level
from .speech import CONTEXT_SAMPLES, NOTHING_HEARD, WINDOW_SAMPLES, SpeechFinder

WINDOW_SECONDS = WINDOW_SAMPLES / SAMPLE_RATE
PEAK_DECAY = 0.5 ** (WINDOW_SECONDS / 10)  # a loud moment's hold on the gain halves in 10 s
LEAST_PEAK = 1e-4

ONSET = 0.2  # low, as a stretch too many costs only time, and a missed one a command
OFFSET = 0.35  # of the stretch's top probability: clatter keeps the detector above the onset
LEAD_WINDOWS = 20  # in noise, the detector can be over half a second late
SETTLING_WINDOWS = 7  # of quiet, after which a command has probably ended


class Window(NamedTuple):
    """32 ms of a stream, from its sample `start`, and the probability that they are speech.

    Within a stretch, `quiet` counts the windows since the last one of speech.
    """

    start: int
    samples: np.ndarray
    probability: float
    quiet: int = 0


def windows_of(blocks: Iterable[np.ndarray], finder: SpeechFinder) -> Iterator[Window]:
    """The same windows however the stream is cut into blocks."""
    state, start, peak = NOTHING_HEARD, 0, LEAST_PEAK
    context = np.zeros(CONTEXT_SAMPLES, np.float32)
    for rows in _whole_windows(blocks):
        levelled = rows - rows.mean(axis=1, keepdims=True)
        for row in levelled:
            peak = max(np.abs(row).max(), peak * PEAK_DECAY, LEAST_PEAK)
            row *= PEAK_LEVEL / peak
        led = np.concatenate([context, *levelled])
        probabilities, state = finder.probabilities(led, state)
        context = led[-CONTEXT_SAMPLES:]
        for samples, probability in zip(rows, probabilities.tolist(), strict=True):
            yield Window(start, samples, probability)
            start += WINDOW_SAMPLES


def stretches_of(windows: Iterator[Window], pause: float) -> Iterator[Iterator[Window]]:
    """Each stretch of speech, from a little before it to the end of a `pause` in seconds.

    A stretch gives its windows as they come, and must be read out before the next is asked for.
    """
    lead: deque[Window] = deque(maxlen=LEAD_WINDOWS)

    def until_a_pause(top: float) -> Iterator[Window]:
        quiet = 0
        for window in windows:
            top = max(top, window.probability)
            quiet = quiet + 1 if window.probability < OFFSET * top else 0
            yield window._replace(quiet=quiet)
            if quiet:
                lead.append(window)
            else:
                lead.clear()
            if quiet * WINDOW_SECONDS >= pause:
                return

    for window in windows:
        if window.probability < ONSET:
            lead.append(window)
        else:
            opening = [*lead, window]
            lead.clear()
            yield chain(opening, until_a_pause(window.probability))


def pauses_in(windows: Sequence[Window]) -> list[range]:
    """The runs of quiet windows that have speech on both sides."""
    least = OFFSET * max(window.probability for window in windows)
    runs = groupby(range(len(windows)), lambda index: windows[index].probability < least)
    quiet = [list(run) for is_quiet, run in runs if is_quiet]
    return [range(run[0], run[-1] + 1) for run in quiet if run[0] and run[-1] < len(windows) - 1]


def clip_of(windows: Sequence[Window]) -> np.ndarray:
    return at_fixed_level(np.concatenate([window.samples for window in windows]))


def speech_in(windows: Sequence[Window], finder: SpeechFinder) -> tuple[float, float] | None:
    """When speech starts and ends, in seconds, if a second and closer hearing finds any."""
    clip = clip_of(windows)
    if not finder.has_speech(clip):
        return None
    start, end = (windows[0].start + edge for edge in finder.speech_span(clip))
    return start / SAMPLE_RATE, end / SAMPLE_RATE


def _whole_windows(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """As `[windows, samples]`. The last sample of all is held to fill the last."""
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        if whole := len(waiting) // WINDOW_SAMPLES * WINDOW_SAMPLES:
            yield waiting[:whole].reshape(-1, WINDOW_SAMPLES)
            waiting = waiting[whole:]
    if len(waiting):
        yield np.pad(waiting, (0, WINDOW_SAMPLES - len(waiting)), "edge")[None]
