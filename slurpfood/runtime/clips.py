"""Samples of any rate, channels and level, as the 16 kHz mono clip that every model hears."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import ArrayLike

from slurpfood_prep.errors import InputError
from slurpfood_prep.lengths import check_length

SAMPLE_RATE = 16_000
FRAME_SAMPLES = SAMPLE_RATE // 50

PEAK_LEVEL = 0.25
CLICK_SAMPLES = 160  # the loudest 10 ms do not count as the peak, so a click cannot set the gain
SILENCE_LEVEL = 1e-6
MOST_CHANNELS = 32
LARGEST_SAMPLE = 1e12  # far above any integer scale, and its square still fits a float

Piece = tuple[np.ndarray, int]  # float32 `[channels, time]`, and their rate


def as_clip(samples: ArrayLike, rate: int = SAMPLE_RATE) -> np.ndarray:
    """`load_audio` for samples that are already in memory.

    Parameters
    ----------
    samples : array_like
        Integers or floats at any scale, as `[time]`, `[time, channels]` or `[channels, time]`.
    rate : int
        Their sample rate in Hz.

    Examples
    --------
    >>> stereo = np.random.default_rng(0).integers(-900, 900, size=(44_100, 2))
    >>> as_clip(stereo, 44_100).shape
    (16000,)
    """
    name = "the array of samples"
    channels = as_channels(samples, name)
    if not rate > 0:
        raise InputError(f"{name}: the sample rate must be positive, not {rate}")
    return at_fixed_level(to_mono_16k([(channels, rate)], name))


def as_channels(samples: ArrayLike, name: str) -> np.ndarray:
    """Any array that `as_clip` takes, as float32 `[channels, time]`."""
    array = np.asarray(samples)
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise InputError(f"{name}: must be numbers on 1 or 2 axes, not {array.dtype} {array.shape}")
    channels = np.atleast_2d(array if array.size else [])
    if len(channels) > channels.shape[1] > 0:
        channels = channels.T
    if len(channels) > MOST_CHANNELS:
        raise InputError(f"{name}: its shape {array.shape} is not that of one recording")
    channels = channels.astype(np.float32)
    if array.dtype.kind == "u":  # unsigned samples rest at the middle of their range
        channels -= 2.0 ** (8 * array.itemsize - 1)
    return channels


def frames_of(clip: np.ndarray) -> np.ndarray:
    """A clip's whole frames of 20 ms, as `[frames, samples]`."""
    return clip[: len(clip) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)


def to_mono_16k(pieces: Sequence[Piece], name: str | Path) -> np.ndarray:
    check_length(sum(channels.shape[1] / rate for channels, rate in pieces), name)
    resampled = []
    for channels, rate in pieces:
        check_samples(channels, name)
        mono = channels[0] if len(channels) == 1 else _mix(channels)
        resampled.append(mono if rate == SAMPLE_RATE else soxr.resample(mono, rate, SAMPLE_RATE))
    return np.concatenate(resampled)


def check_samples(samples: np.ndarray, name: str | Path) -> None:
    if not np.abs(samples).max() < LARGEST_SAMPLE:
        raise InputError(f"{name}: holds samples that are NaN, infinite or out of all range")


def _mix(channels: np.ndarray) -> np.ndarray:
    return (polarities(scatter_of(channels))[:, None] * channels).mean(axis=0)


def scatter_of(channels: np.ndarray) -> np.ndarray:
    centred = channels - channels.mean(axis=1, keepdims=True)
    return centred @ centred.T


def polarities(scatter: np.ndarray) -> np.ndarray:
    """-1 for a channel that is wired against the loudest, and would cancel it. 1 for the rest."""
    return np.where(scatter[scatter.diagonal().argmax()] < 0, -1, 1).astype(np.float32)


def at_fixed_level(samples: np.ndarray) -> np.ndarray:
    """Without their offset, and at the level that every model hears."""
    centred = samples - np.float32(samples.mean(dtype=np.float64))
    return np.clip(centred * np.float32(PEAK_LEVEL / peak_of(centred)), -1, 1)


def peak_of(centred: np.ndarray) -> float:
    return max(np.partition(np.abs(centred), -CLICK_SAMPLES)[-CLICK_SAMPLES], SILENCE_LEVEL)
