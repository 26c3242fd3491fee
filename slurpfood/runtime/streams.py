"""Sound of any length, from a microphone, a pipe, a file or arrays, as blocks of 16 kHz mono."""

import sys
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np
import soxr
from numpy.typing import ArrayLike

from slurpfood_prep.decoding import read_blocks
from slurpfood_prep.errors import InputError
from slurpfood_prep.headers import no_audio

from .clips import SAMPLE_RATE, Piece, as_channels, check_samples, polarities, scatter_of
from .microphone import open_microphone
from .pipes import read_pipe
from .settings import USUAL_RAW, RawFormat

Source = str | PathLike[str] | Iterable[ArrayLike] | None
RATES = range(1000, 1_000_000)


def open_stream(
    source: Source, device: str | int | None = None, raw: RawFormat = USUAL_RAW
) -> Iterator[np.ndarray]:
    """A source's sound, at the level at which it was recorded. A missing one is refused at once.

    Parameters
    ----------
    source : path, "-", array, iterable of arrays, or None
        "-" is standard input, and None the microphone.
    device : str or int, optional
        Which microphone.
    raw : RawFormat
        Describes a pipe's samples if they have no header. Arrays are at its rate too.
    """
    if source is None:
        return _mono_16k(open_microphone(device), "the microphone")
    if device is not None:
        raise InputError("Give either a device or another source of sound, but not both")
    if not isinstance(source, str | PathLike):
        name = "the samples"
        arrays = (
            _seconds_of(np.asarray(source), raw.rate) if hasattr(source, "__array__") else source
        )
        return _mono_16k(((as_channels(array, name), raw.rate) for array in arrays), name)
    if source == "-":
        name = "standard input"
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(f"{name}: nothing is piped in. For the microphone, leave out the -")
        return _mono_16k(read_pipe(cast(BufferedIOBase, sys.stdin.buffer), name, raw), name)
    path = Path(source).expanduser()
    if path.is_fifo():
        return _mono_16k(_named_pipe(path, raw), str(path))
    pieces = read_blocks(str(path))
    if not (first := next(pieces, None)):
        raise no_audio(str(path))
    return _mono_16k(chain([first], pieces), str(path))


def _named_pipe(path: Path, raw: RawFormat) -> Iterator[Piece]:
    with path.open("rb") as pipe:
        yield from read_pipe(pipe, str(path), raw)


def _seconds_of(recording: np.ndarray, rate: int) -> list[np.ndarray]:
    by_time = recording if len(recording) == max(recording.shape) else recording.T
    return np.array_split(by_time, len(by_time) // max(rate, RATES.start) + 1)


def _mono_16k(pieces: Iterable[Piece], name: str) -> Iterator[np.ndarray]:
    sounds = (piece for piece in pieces if piece[0].size)
    for (rate, _), run in groupby(sounds, lambda piece: (piece[1], len(piece[0]))):
        if int(rate) not in RATES:
            raise InputError(f"{name}: {rate} Hz is no sample rate for speech")
        blocks = _mixed((channels for channels, _ in run), name)
        yield from blocks if rate == SAMPLE_RATE else _resampled(blocks, rate)


def _mixed(blocks: Iterable[np.ndarray], name: str) -> Iterator[np.ndarray]:
    """Polarity is judged on all the sound so far, so that it does not flip between blocks."""
    scatter = np.zeros((1, 1))
    for channels in blocks:
        check_samples(channels, name)
        if len(channels) == 1:
            yield channels[0]
        else:
            scatter = scatter + scatter_of(channels)
            signs = polarities(scatter)
            yield (signs[0] * signs[:, None] * channels).mean(axis=0)


def _resampled(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
