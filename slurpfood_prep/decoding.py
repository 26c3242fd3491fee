"""A recording's samples as they are stored. A stretch is reached by seeking."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import soundfile

from slurpfood_prep.containers import TAG, CutOffError, Part, parts_of
from slurpfood_prep.ffmpeg import av
from slurpfood_prep.headers import (
    LONGEST_PACKET_SECONDS,
    PADDING_SECONDS,
    Track,
    damaged,
    extent,
    format_of,
    no_audio,
    open_with_ffmpeg,
    open_with_libsndfile,
    reading,
    stated_seconds,
    tracks_of,
)
from slurpfood_prep.lengths import MAX_SECONDS, too_long
from slurpfood_prep.stretches import Stretch

CODEC_PADDING_SAMPLES = 3200  # lossy formats count their encoder's delay in the stated length
MOST_BAD_PACKETS = 2
END_ON_A_WHOLE_PACKET = {"aac", "amr", "asf"}  # with no length stated, only that can show a cut
RUN_UP_SECONDS = 1.5  # after a seek, a lossy decoder and the packets' times both need to settle


class Piece(NamedTuple):
    """Samples of one rate, as float32 `[channels, time]`."""

    channels: np.ndarray
    rate: int

    @property
    def seconds(self) -> float:
        return self.channels.shape[1] / self.rate


Frame = tuple[float | None, Piece]  # with its time, if the file gives one


def read_samples(stretch: Stretch) -> list[Piece]:
    """One piece, unless the rate or the channels change midway. Stops at `MAX_SECONDS`."""
    blocks, seconds = [], 0.0
    with reading(stretch.file):
        for block in _stretch(stretch) if stretch.unit else _whole(stretch.file):
            seconds += block.seconds
            if round(seconds, 6) > MAX_SECONDS:
                raise too_long(str(stretch))
            if block.seconds:
                blocks.append(block)
    if not blocks:
        raise no_audio(str(stretch))
    runs = groupby(blocks, lambda block: (block.rate, len(block.channels)))
    return [
        Piece(np.concatenate([block.channels.T for block in run]).T, rate)
        for (rate, _), run in runs
    ]


def read_blocks(file: str) -> Iterator[Piece]:
    """A file of any length, a little at a time."""
    with reading(file):
        for part in parts_of(file):
            if (given := (yield from _blocks_with_libsndfile(part))) is not None:
                with open_with_ffmpeg(part) as container:
                    for piece in _read_to_the_end(container, file):
                        yield Piece(piece.channels[:, max(0, given) :], piece.rate)
                        given -= piece.channels.shape[1]


def _blocks_with_libsndfile(part: Part) -> Generator[Piece, None, int | None]:
    """Returns None if that was all, or else the sample from which FFmpeg must go on."""
    with open_with_libsndfile(part) as sound:
        if sound is None:
            return 0
        given = 0
        with suppress(soundfile.LibsndfileError):
            while len(samples := sound.read(sound.samplerate, dtype="float32", always_2d=True)):
                yield Piece(samples.T, sound.samplerate)
                given += len(samples)
        if given >= sound.frames - CODEC_PADDING_SAMPLES:
            return None
        if sound.format != "OGG":
            raise damaged(part.file)
        return given


def _whole(file: str) -> Iterator[Piece]:
    for part in parts_of(file):
        if piece := _read_with_libsndfile(part):
            yield piece
        else:
            with open_with_ffmpeg(part) as container:
                yield from _read_to_the_end(container, file)


def _stretch(stretch: Stretch) -> Iterator[Piece]:
    first, last, rate = extent(stretch)
    if last - first > MAX_SECONDS * rate:
        raise too_long(str(stretch))
    start, end = first / rate, last / rate
    for track in tracks_of(stretch.file):
        span = max(start, 0), min(end, track.seconds)
        if span[0] < span[1]:
            piece = _read_with_libsndfile(track.part, *span)
            pieces = [piece] if piece else _seek_with_ffmpeg(track, *span)
            if sum(piece.seconds for piece in pieces) < span[1] - span[0] - PADDING_SECONDS:
                raise CutOffError(stretch.file)
            yield from pieces
        start, end = start - track.seconds, end - track.seconds


def _read_with_libsndfile(part: Part, start: float = 0, end: float | None = None) -> Piece | None:
    """None leaves it to FFmpeg, which also reads an Ogg that starts late or has no last page."""
    with open_with_libsndfile(part) as sound:
        if sound is None:
            return None
        rate, is_ogg = sound.samplerate, sound.format == "OGG"
        first, last = round(start * rate), sound.frames if end is None else round(end * rate)
        if last - first > MAX_SECONDS * rate:
            raise too_long(part.file)
        with suppress(soundfile.LibsndfileError):
            if first:
                sound.seek(first)
            samples = sound.read(last - first, dtype="float32", always_2d=True)
            if len(samples) >= last - first - CODEC_PADDING_SAMPLES:
                return Piece(samples.T, rate)
    if not is_ogg:
        raise damaged(part.file)
    return None


def _read_to_the_end(container: av.container.InputContainer, file: str) -> Iterator[Piece]:
    decoder = _Decoder(container, file)
    seconds, first_time, rate = 0.0, None, 0
    for time, piece in decoder:
        first_time = (time or 0) if first_time is None else first_time
        seconds, rate = seconds + piece.seconds, piece.rate
        yield piece
    if first_time is None:
        raise no_audio(file)
    # FFmpeg passes over Ogg's damaged pages. It gives a first page of FLAC the wrong time.
    if format_of(container) == "ogg" and decoder.stream.codec_context.name != "flac":
        missing = decoder.reached - first_time - seconds
    else:  # a busy phone drops frames, so the last one's time can be later than the samples' count
        missing = (stated_seconds(container, decoder.first_at) or 0) - max(seconds, decoder.reached)
    if missing > CODEC_PADDING_SAMPLES / rate:
        raise CutOffError(file)


def _seek_with_ffmpeg(track: Track, start: float, end: float) -> list[Piece]:
    part, target, begins = track.part, track.origin + start - RUN_UP_SECONDS, 0.0
    if passed := bisect(track.landmarks, (target, 0)):
        time, at = track.landmarks[passed - 1]
        part, begins = part._replace(start=part.start + at, is_whole=False), time - track.origin
    elif start > RUN_UP_SECONDS and not track.landmarks:
        with open_with_ffmpeg(part) as container, suppress(av.FFmpegError):
            stream = container.streams.audio[0]
            container.seek(int(target / stream.time_base), stream=stream)
            frames = iter(_Decoder(container, part.file))
            # The first frames after a seek may carry a neighbour's time, so the last one counts.
            for count, (landed, piece) in enumerate(frames):
                if landed is None or landed - track.origin > start:
                    break
                if count and (offset := start - (landed - track.origin)) < 2 * piece.seconds:
                    wanted = chain([(landed, piece)], frames)
                    return list(_between(wanted, offset, offset + end - start))
    with open_with_ffmpeg(part, track.format) as container:
        return list(_between(_Decoder(container, part.file), start - begins, end - begins))


def _between(frames: Iterable[Frame], start: float, end: float) -> Iterator[Piece]:
    for _, piece in frames:
        first, last = max(0, round(start * piece.rate)), round(end * piece.rate)
        if first < piece.channels.shape[1]:
            yield Piece(piece.channels[:, first:last], piece.rate)
        if last <= piece.channels.shape[1]:
            return
        start, end = start - piece.seconds, end - piece.seconds


class _Decoder:
    """The frames of a file's first sound track, and what tells whether they are all there."""

    def __init__(self, container: av.container.InputContainer, file: str) -> None:
        self.container, self.file = container, file
        self.stream = container.streams.audio[0]
        self.reached = 0.0  # the latest time that was seen
        self.first_at = 0  # in bytes
        self._to_float: dict[tuple[str, str, int], av.AudioResampler] = {}

    def __iter__(self) -> Iterator[Frame]:
        for frame in self._frames():
            shape = frame.format.name, frame.layout.name, frame.sample_rate
            if shape not in self._to_float:
                self._to_float[shape] = av.AudioResampler(format="flt")
            time = frame.time
            self.reached = max(self.reached, (time or 0) + frame.samples / frame.sample_rate)
            for block in self._to_float[shape].resample(frame):
                channels = block.to_ndarray().reshape(block.samples, -1).T
                yield time, Piece(channels, block.sample_rate)

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Tag editors leave bytes in good files that decode as a bad packet or two."""
        bad_packets, ends_badly = 0, False
        for packet in self._packets():
            ends_badly = ends_badly and not packet.size  # an empty packet closes every stream
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                if not TAG.match(bytes(packet)):
                    bad_packets, ends_badly = bad_packets + 1, True
                if bad_packets > MOST_BAD_PACKETS:
                    raise
        if ends_badly and format_of(self.container) in END_ON_A_WHOLE_PACKET:
            raise CutOffError(self.file)

    def _packets(self) -> Iterator[av.Packet]:
        """Some videos state one length for all their tracks, and the picture may be the longest."""
        tracks = (self.stream,) if self.stream.duration else tuple(self.container.streams)
        for packet in self.container.demux(tracks):
            if packet.stream is self.stream:
                self.first_at = self.first_at or packet.pos or 0
                yield packet
            elif packet.pts is not None:
                shown = (packet.duration or 0) * packet.time_base or LONGEST_PACKET_SECONDS
                self.reached = max(self.reached, float(packet.pts * packet.time_base + shown))
