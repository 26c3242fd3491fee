"""The one speech finder, for every kind of model. It rests on Silero VAD."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .clips import at_fixed_level
from .encoder import open_session

WINDOW_SAMPLES = 512
CONTEXT_SAMPLES = 64
STATE_SHAPE = (1, 1, 128)
TINY = 1e-12

LEAD_SAMPLES = 8 * WINDOW_SAMPLES  # of silence, in which the detector settles
MARGIN_WINDOWS = 2
# A stretch above the offset is speech if it reaches the onset. Both are shares of the clip's top
# probability, which is low for a whisper, and both are far below the usual half: doubt keeps sound.
ONSET, OFFSET = 0.25, 0.15
LEAST_TOP = 0.4  # or the detector's faint answer to silence would pass them
LIKELY = 0.5
# Under this top probability the detector is unsure of the clip, and all that is audible stays.
SURE = 0.7
AUDIBLE_DB = 35  # below the loudest window

# A clip holds speech if the detector is certain for a moment, or leans that way over most of its
# sound. Less will do for a whisper, which it finds hard; barks, cries and tunes have a pitch.
CERTAIN, CERTAIN_WINDOWS = 0.85, 3
LEAST_MEAN_IF_VOICED, LEAST_MEAN_IF_WHISPERED = 0.7, 0.3
VOICED = 0.55  # a normalised autocorrelation
PITCH_LAGS = slice(32, 200)  # 500 Hz to 80 Hz


State = tuple[np.ndarray, np.ndarray]
NOTHING_HEARD: State = np.zeros(STATE_SHAPE, np.float32), np.zeros(STATE_SHAPE, np.float32)


@dataclass(frozen=True)
class SpeechFinder:
    """Tells whether and where someone speaks. `detector` is Silero's ONNX file for sequences."""

    detector: Path

    def speech_only(self, clip: np.ndarray, full_margins: bool = False) -> np.ndarray:
        """The speech with a short margin, at the level that models hear.

        With `full_margins`, silence makes up the margin of speech that touches an end of the clip.
        """
        if not full_margins:
            return at_fixed_level(clip[self.speech_mask(clip)])
        padded, kept = self._find_speech(clip)
        return at_fixed_level(padded[kept])

    def speech_mask(self, clip: np.ndarray) -> np.ndarray:
        """Which samples may be speech. There are always some."""
        return self._find_speech(clip)[1][LEAD_SAMPLES:][: len(clip)]

    def has_speech(self, clip: np.ndarray) -> bool:
        """Whether anyone speaks in a clip."""
        padded = np.pad(clip, _leads(clip)).astype(np.float32)
        forwards, backwards = _both_ways(self, padded.tobytes())
        blended = (2 * forwards + backwards) / 3  # it was never trained on speech played backwards
        if sliding_window_view(blended, CERTAIN_WINDOWS).mean(axis=1).max() >= CERTAIN:
            return True
        windows = padded.reshape(-1, WINDOW_SAMPLES)
        level = windows.std(axis=1) + TINY
        voicing = np.average(_voicing(windows), weights=blended * level + TINY)
        least = LEAST_MEAN_IF_VOICED if voicing >= VOICED else LEAST_MEAN_IF_WHISPERED
        return bool(np.average(np.maximum(forwards, backwards), weights=level) >= least)

    def speech_span(self, clip: np.ndarray) -> tuple[int, int]:
        """The samples at which speech most likely starts and ends. Doubt does not widen them."""
        padded = np.pad(clip, _leads(clip)).astype(np.float32)
        probabilities = np.mean(_both_ways(self, padded.tobytes()), axis=0)
        likely = np.flatnonzero(probabilities >= LIKELY * probabilities.max())
        edges = np.array([likely[0], likely[-1] + 1]) * WINDOW_SAMPLES - LEAD_SAMPLES
        start, end = edges.clip(0, len(clip)).tolist()
        return start, end

    def probabilities(self, led: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """The probability of speech in each window after the first `CONTEXT_SAMPLES`.

        The state that comes back is the one in which to hear the sound that follows.
        """
        windows = sliding_window_view(led, CONTEXT_SAMPLES + WINDOW_SAMPLES)[::WINDOW_SAMPLES]
        inputs = {"input": windows.copy(), "h": state[0], "c": state[1]}
        probabilities, hidden, cell = _session(self.detector).run(None, inputs)
        return probabilities, (hidden, cell)

    def probabilities_afresh(self, samples: np.ndarray) -> np.ndarray:
        """`probabilities` of whole windows that follow no other sound."""
        led = np.pad(samples, (CONTEXT_SAMPLES, 0)).astype(np.float32)
        return self.probabilities(led, NOTHING_HEARD)[0]

    def _find_speech(self, clip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clip between two leads of silence, and a mask of the samples to keep."""
        leads = _leads(clip)
        padded = np.pad(clip, leads).astype(np.float32)
        probabilities = np.mean(_both_ways(self, padded.tobytes()), axis=0)
        in_clip = np.pad(np.ones(len(clip), bool), leads)[::WINDOW_SAMPLES]
        top = probabilities[in_clip].max()
        speech = _stretches(probabilities / max(top, LEAST_TOP), in_clip)
        if top < SURE:
            power = padded.reshape(-1, WINDOW_SAMPLES).var(axis=1)
            speech |= in_clip & (power >= power.max() * 10 ** (-AUDIBLE_DB / 10))
        with_margins = np.convolve(speech, np.ones(2 * MARGIN_WINDOWS + 1), "same") > 0
        return padded, with_margins.repeat(WINDOW_SAMPLES)


def _voicing(windows: np.ndarray) -> np.ndarray:
    """The peak of each window's autocorrelation over that of its taper: near 1 for a pitch."""
    taper = np.hanning(WINDOW_SAMPLES)
    power = np.abs(np.fft.rfft(np.vstack([taper, windows * taper]), 2 * WINDOW_SAMPLES)) ** 2
    lags = np.fft.irfft(power)
    correlations = lags[:, PITCH_LAGS] / (lags[:, :1] + TINY)
    return (correlations[1:] / correlations[0]).max(axis=1)


def _leads(clip: np.ndarray) -> tuple[int, int]:
    return LEAD_SAMPLES, LEAD_SAMPLES + -len(clip) % WINDOW_SAMPLES


def _stretches(shares: np.ndarray, in_clip: np.ndarray) -> np.ndarray:
    above = shares > OFFSET
    stretch = np.cumsum(~above)
    return above & np.isin(stretch, stretch[(shares >= ONSET) & in_clip])


@functools.lru_cache(maxsize=8)  # each thread asks whether a clip has speech, and then where
def _both_ways(finder: SpeechFinder, float32_bytes: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The detector is late to start and late to stop, so it also hears the clip backwards."""
    samples = np.frombuffer(float32_bytes, np.float32)
    return finder.probabilities_afresh(samples), finder.probabilities_afresh(samples[::-1])[::-1]


@functools.cache
def _session(detector: Path) -> Any:
    return open_session(detector)
