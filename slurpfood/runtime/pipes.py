"""Sound that comes through a pipe: WAV whose length nobody knew, or bare samples."""

import io
import logging
import math
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soundfile

from slurpfood_prep.containers import CHUNK_NAME, LARGEST_TAG_BYTES, OPENINGS, PLACEHOLDER_BYTES
from slurpfood_prep.errors import InputError

from .clips import MOST_CHANNELS, SAMPLE_RATE, Piece
from .settings import RawFormat

logger = logging.getLogger(__name__)

READ_BYTES = 2**16
OPENING_BYTES = 12
WAV = re.compile(rb"(?:RIFF|RF64)....WAVE", re.DOTALL)
NOT_WAV = [
    *OPENINGS,
    re.compile(rb"OggS|ID3|\.snd|FORM|RIF[FX]|caff|riff|Creative|\xff\xfb[\x10-\xe2]"),
]
EXTENSIBLE = 0xFFFE


class Encoding(NamedTuple):
    """A sample takes `width` bytes, of which libsndfile's `subtype` reads the first `bits`."""

    subtype: str
    wav_tag: int
    width: int
    bits: int


ENCODINGS = {  # by arecord's names
    "U8": Encoding("PCM_U8", 1, 1, 8),
    "S16_LE": Encoding("PCM_16", 1, 2, 16),
    "S24_3LE": Encoding("PCM_24", 1, 3, 24),
    "S24_LE": Encoding("PCM_24", 1, 4, 24),
    "S32_LE": Encoding("PCM_32", 1, 4, 32),
    "FLOAT_LE": Encoding("FLOAT", 3, 4, 32),
    "FLOAT64_LE": Encoding("DOUBLE", 3, 8, 64),
    "A_LAW": Encoding("ALAW", 6, 1, 8),
    "MU_LAW": Encoding("ULAW", 7, 1, 8),
}


def read_pipe(pipe: io.BufferedIOBase, name: str, raw: RawFormat) -> Iterator[Piece]:
    """Samples as soon as they arrive. `raw` describes them if they have no WAV header."""
    opening = pipe.read(OPENING_BYTES)
    if not opening:
        raise InputError(f"{name}: no sound came")
    if WAV.match(opening):
        yield from _wav(pipe, name)
    elif any(other.match(opening) for other in NOT_WAV):
        raise InputError(f"{name}: must be WAV or bare samples. Give any other file by its name")
    else:
        logger.info("No WAV header, so read as --rate=%d --channels=%d --encoding=%s", *raw)
        yield from _samples(pipe, name, raw, opening)


def _wav(pipe: io.BufferedIOBase, name: str) -> Iterator[Piece]:
    """A recorder states a size of 0, a huge one or its first block's, so audio may outlast it."""
    stated, has_audio = None, False
    while len(header := pipe.read(8)) == 8:
        label, size = struct.unpack("<4sI", header)
        if label == b"RIFF":  # another file follows
            pipe.read(4)
        elif label == b"data" and stated:
            is_known = 0 < size < PLACEHOLDER_BYTES
            yield from _samples(pipe, name, stated, size=size if is_known else math.inf)
            has_audio = True
            if size % 2:
                pipe.read(1)
        elif label == b"fmt " and size <= LARGEST_TAG_BYTES:
            stated = _stated_format(pipe.read(size + size % 2), name)
        elif CHUNK_NAME.match(label) and size <= LARGEST_TAG_BYTES:
            pipe.read(size + size % 2)
        elif stated and has_audio:
            yield from _samples(pipe, name, stated, header)
        else:
            break
    if not has_audio:
        raise InputError(f"{name}: the WAV header is damaged or cut off")


def _stated_format(chunk: bytes, name: str) -> RawFormat:
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", chunk.ljust(16))
    tag = int.from_bytes(chunk[24:26], "little") if tag == EXTENSIBLE else tag
    for encoding, known in ENCODINGS.items():
        if (known.wav_tag, known.width * channels, known.bits) == (tag, frame_bytes, bits):
            return RawFormat(rate, channels, encoding)
    raise InputError(f"{name}: this WAV is compressed or damaged. Record with -f S16_LE")


def _samples(
    pipe: io.BufferedIOBase, name: str, raw: RawFormat, waiting: bytes = b"", size: float = math.inf
) -> Iterator[Piece]:
    if not (encoding := ENCODINGS.get(raw.encoding.upper())):
        raise InputError(f"The encoding is {raw.encoding}, but must be {', '.join(ENCODINGS)}")
    if not 0 < raw.channels <= MOST_CHANNELS:
        raise InputError(f"{name}: must have 1 to {MOST_CHANNELS} channels, not {raw.channels}")
    while size and (arrived := pipe.read1(int(min(size, READ_BYTES)))):
        size, waiting = size - len(arrived), waiting + arrived
        whole = len(waiting) - len(waiting) % (encoding.width * raw.channels)
        if whole:
            yield _decoded(waiting[:whole], encoding).reshape(-1, raw.channels).T, raw.rate
        waiting = waiting[whole:]


def _decoded(content: bytes, encoding: Encoding) -> np.ndarray:
    used = np.frombuffer(content, np.uint8).reshape(-1, encoding.width)[:, : encoding.bits // 8]
    with soundfile.SoundFile(
        io.BytesIO(used.tobytes()), "r", SAMPLE_RATE, 1, encoding.subtype, "LITTLE", "RAW"
    ) as sound:
        return sound.read(dtype="float32")
