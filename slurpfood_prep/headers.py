"""Opens audio files by their content, whatever their names say, and tells how long they are."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import soundfile

from slurpfood_prep.containers import Part, parts_of
from slurpfood_prep.digest import once_per_file
from slurpfood_prep.errors import InputError
from slurpfood_prep.ffmpeg import av
from slurpfood_prep.stretches import Stretch

PADDING_SECONDS = 0.5  # by which codecs and annotators may miss a recording's end

# FFmpeg also plays lists (HLS, concat, DASH) that name other files and hosts. None is here.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,dv,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mxf,nistsphere,nut,ogg,rm,tta,voc,w64,wav,wtv,wv"
)
# For the rest FFmpeg guesses a length, or `parts_of` has a better one.
STATE_THEIR_LENGTH = {"ape", "au", "flac", "flv", "matroska", "mov", "nistsphere", "tta", "wv"}
BARE_STREAMS = {"aac", "mp3"}  # have no index, so FFmpeg would seek by reading from the start
# WMA Pro's packets tell no length, and bare AAC's assume that the rate never changes.
MEASURED_BY_DECODING = {"aac", "asf"}
FOR_LIBSNDFILE = (b"RIFF", b"RIFX", b"RF64", b"fLaC", b"OggS")
FOR_LIBSNDFILE_IF_PCM = (b"FORM", b"caff", b"riff")
DECODING_ERRORS = (soundfile.LibsndfileError, *([av.FFmpegError] if av else []))
FRAMES_UNKNOWN = 2**63 - 1
LONGEST_PACKET_SECONDS = 1  # a longer step in the times is a recorder's pause, and holds no sound
LANDMARK_SECONDS = 2


class Track(NamedTuple):
    """The sound in one part of a file.

    Attributes
    ----------
    format
        FFmpeg's name for the container, if FFmpeg reads it.
    origin
        The time that FFmpeg gives the first sample, which need not be 0.
    landmarks
        For a bare stream, the time and the place in bytes of a packet every few seconds.
    """

    part: Part
    seconds: float
    rate: int
    format: str | None = None
    origin: float = 0
    landmarks: tuple[tuple[float, int], ...] = ()


def duration(path: str | Path) -> float:
    """The length of a recording, or of a stretch of one, in seconds, without decoding it.

    Raises
    ------
    InputError
        If the file is missing, empty or not audio, or if its header shows that it is cut off.
    """
    start, stop, rate = extent(Stretch.of(path))
    return (stop - start) / rate


def extent(stretch: Stretch) -> tuple[int, int, int]:
    """The sample that starts a stretch, the one after its last, and their rate."""
    tracks = tracks_of(stretch.file)
    seconds, rate = sum(track.seconds for track in tracks), tracks[0].rate
    length, (start, stop) = round(seconds * rate), stretch.in_samples(rate)
    stop = length if stop is None else stop
    if stretch.unit and (start >= length or stop > length + PADDING_SECONDS * rate):
        raise InputError(
            f"{stretch}: the file ends earlier, at {seconds:.2f} s or {length} samples"
        )
    return start, max(start, min(stop, length)), rate


def damaged(file: str) -> InputError:
    return InputError(f"{file}: the audio is damaged or cut off")


def no_audio(file: str) -> InputError:
    return InputError(f"{file}: holds no audio")


@once_per_file
def tracks_of(file: str) -> tuple[Track, ...]:
    with reading(file):
        return tuple(map(_measure, parts_of(file)))


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Turn what the system and the decoders raise into an `InputError`."""
    if not Path(file).is_file():
        raise InputError(f"{file}: {'not a recording' if Path(file).exists() else 'no such file'}")
    try:
        yield
    except DECODING_ERRORS as error:
        raise damaged(file) from error
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from error


@contextmanager
def open_with_libsndfile(part: Part) -> Iterator[soundfile.SoundFile | None]:
    """It reads twice as fast as FFmpeg. None for another format or codec, or a wrong length."""
    if av and not part.opening.startswith(FOR_LIBSNDFILE + FOR_LIBSNDFILE_IF_PCM):
        yield None
        return
    with part.open() as content:
        path = part.file if os.name == "nt" else os.fsencode(part.file)
        try:
            sound = soundfile.SoundFile(content or path)
        except (soundfile.LibsndfileError, TypeError):  # TypeError: the name ends in .raw
            yield None
            return
        with sound:
            yield sound if _suits_libsndfile(sound, part) else None


@contextmanager
def open_with_ffmpeg(
    part: Part, known_format: str | None = None
) -> Iterator[av.container.InputContainer]:
    if not av:
        raise InputError(
            f"{part.file}: not a whole WAV, FLAC, Ogg or MP3 file. Others need: pip install av"
        )
    only_audio = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
    with part.open() as content:
        source = content or f"file:{part.file}"
        try:
            container = av.open(source, "r", known_format, container_options=only_audio)
        except av.FFmpegError as error:
            raise InputError(f"{part.file}: not audio in a known format, or cut off") from error
        with container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise InputError(f"{part.file}: has no sound track in a known encoding")
            yield container


def format_of(container: av.container.InputContainer) -> str:
    return container.format.name.split(",")[0]


def stated_seconds(container: av.container.InputContainer, first_packet_at: int) -> float | None:
    """The length that a file declares, which some count from time 0 and not from its start."""
    stream = container.streams.audio[0]
    seconds = float(stream.duration * stream.time_base) if stream.duration else None
    if format_of(container) == "mp3" and seconds and stream.start_time:
        # FFmpeg drops the stated length if other bytes follow, and guesses one that fills them.
        size = seconds * (stream.codec_context.bit_rate or 0) / 8
        fills_the_file = size <= (container.size or 0) - first_packet_at + 1
        return None if fills_the_file else seconds
    if format_of(container) not in STATE_THEIR_LENGTH:
        return None
    return seconds or (container.duration or 0) / av.time_base or None


def _suits_libsndfile(sound: soundfile.SoundFile, part: Part) -> bool:
    if sound.format == "FLAC":  # too many bytes for its stated length, where libsndfile would stop
        bits = int(sound.subtype.removeprefix("PCM_").removeprefix("S"))
        if part.end - part.start > sound.frames * sound.channels * bits / 8:
            return False
    is_pcm = sound.subtype.startswith(("PCM", "FLOAT", "DOUBLE"))
    is_best = is_pcm or part.opening.startswith(FOR_LIBSNDFILE) or not av
    return 0 < sound.frames < FRAMES_UNKNOWN and is_best


def _measure(part: Part) -> Track:
    with open_with_libsndfile(part) as sound:
        if sound is not None:
            return Track(part, sound.frames / sound.samplerate, sound.samplerate)
    with open_with_ffmpeg(part) as container:
        return _count_packets(container, part)


def _count_packets(container: av.container.InputContainer, part: Part) -> Track:
    """Headers overstate a recording that starts late, and understate one that was added to."""
    stream, is_bare = container.streams.audio[0], format_of(container) in BARE_STREAMS
    first, seconds, due = None, 0.0, None
    landmarks: list[tuple[float, int]] = []
    for packet in container.demux(stream):
        if is_bare and packet.pos and seconds >= LANDMARK_SECONDS * (len(landmarks) + 1):
            landmarks.append((seconds, packet.pos))
        tells_length = packet.duration and format_of(container) not in MEASURED_BY_DECODING
        frames = []
        if first is None or not tells_length:
            with suppress(av.InvalidDataError):
                frames = packet.decode()
            first = first or next(iter(frames), None)
        if not tells_length:
            seconds, due = (
                seconds + sum(frame.samples / frame.sample_rate for frame in frames),
                None,
            )
            continue
        length = float((packet.duration or 0) * packet.time_base)
        time = None if packet.pts is None else float(packet.pts * packet.time_base)
        if time is not None and due is not None and abs(time - due) < LONGEST_PACKET_SECONDS:
            seconds += time - due  # lengths are rounded, and would drift
        seconds, due = seconds + length, None if time is None else time + length
    if first is None:
        raise no_audio(part.file)
    stated = float((stream.duration or 0) * stream.time_base)
    marks_padding = format_of(container) == "mov" or (is_bare and stream.start_time)
    if marks_padding and 0 < seconds - stated < min(PADDING_SECONDS, stated):
        seconds = stated
    rate, origin = first.sample_rate, first.time or 0
    return Track(part, seconds, rate, format_of(container), origin, tuple(landmarks))
