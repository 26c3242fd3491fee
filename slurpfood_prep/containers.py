"""Where a file's audio really lies, in the three cases that the decoders get wrong unasked.

They hear only the first of several files joined into one, they believe a size that the recorder
never brought up to date, and they take a cut-off file for a shorter, whole one.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from slurpfood_prep.errors import InputError

BLOCK_BYTES = 2**16
LONGEST_MARK_BYTES = 64
MOST_CHUNKS = 64
PLACEHOLDER_BYTES = 250_000_000  # a recorder that cannot know the size writes a huge one
SLACK_BYTES = 64  # some count the header as audio
LARGEST_TAG_BYTES = 2**20
RF64_SIZE_AT = 28
FLAC_LENGTH_AT = 22
FLAC_SHAPE, FLAC_MD5 = slice(18, 26), slice(26, 42)
OGG_HEADER_BYTES = 27
OGG_LARGEST_PAGE_BYTES = 65307

OGG_FIRST_PAGE = re.compile(rb"OggS\0\x02")
LATER_FLAC_FRAME = re.compile(rb"\xff[\xf8\xf9]..[^\0]", re.DOTALL)
ID3_TAG = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.DOTALL)
MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
XING_FRAME = re.compile(MP3_FRAME.pattern + rb".{2,4}\0{7,32}(?:Xing|Info)", re.DOTALL)
TAG = re.compile(rb"ID3|TAG|APETAGEX|LYRICSBEGIN")
CHUNK_NAME = re.compile(rb"[\w ]{4}")
NOT_TEXT = re.compile(rb"[^\0\s -~]")
# How a FLAC, Matroska, MP4, WMA and AMR file begins.
OPENINGS = [
    re.compile(opening, re.DOTALL)
    for opening in (
        rb"fLaC[\0\x80]\0\0\x22",
        rb"\x1aE\xdf\xa3.{1,8}B\x86\x81\x01",
        rb"\0\0\0.ftyp",
        rb"0&\xb2u\x8ef\xcf\x11",
        rb"#!AMR(?:-WB)?\n",
    )
]


class Chunks(NamedTuple):
    """How a format lays out its chunks, each a name, a size and a body. Lengths are in bytes."""

    first_at: int
    name_length: int
    size_length: int
    order: Literal["little", "big"]
    alignment: int
    counts_header: bool = False


CHUNKED = {
    re.compile(opening, re.DOTALL): chunks
    for opening, chunks in {
        rb"(?:RIFF|RF64|BW64)....(?:WAVE|AVI )": Chunks(12, 4, 4, "little", 2),
        rb"RIFX....WAVE|FORM....AIF[FC]": Chunks(12, 4, 4, "big", 2),
        rb"caff": Chunks(8, 4, 8, "big", 1),
        rb"riff.{20}wave": Chunks(40, 16, 8, "little", 8, counts_header=True),
    }.items()
}


class CutOffError(InputError):
    def __init__(self, file: str) -> None:
        super().__init__(f"{file}: cut off: the file ends before its audio does")


class Part(NamedTuple):
    """Bytes of a file that a decoder can read as a file. `true_size` goes at `size_at` in them."""

    file: str
    opening: bytes
    start: int
    end: int
    is_whole: bool
    size_at: int = 0
    true_size: bytes = b""

    @property
    def samples_checksum(self) -> tuple[bytes, bytes] | None:
        """A FLAC's rate, channels, depth and length, and the MD5 of its samples, if it has one."""
        shape, md5 = self.opening[FLAC_SHAPE], self.opening[FLAC_MD5]
        return (shape, md5) if self.is_whole and self.opening[:4] == b"fLaC" and any(md5) else None

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A file object or, where it would be the same, nothing: a path is read faster."""
        if self.is_whole and not self.true_size:
            yield None
        else:
            with Path(self.file).open("rb") as file:
                yield _PartReader(file, self)


def parts_of(name: str) -> list[Part]:
    """The files that were joined to make this one. Nearly always, that is just itself."""
    with Path(name).open("rb") as file:
        size, opening = file.seek(0, os.SEEK_END), _read(file, 0)
        if not size:
            raise InputError(f"{name}: the file is empty")
        for pattern, chunks in CHUNKED.items():
            if pattern.match(opening):
                return list(_chunked_parts(name, file, size, chunks))
        bounds = list(pairwise([0, *_beginnings(file, opening)[1:], size]))
        if opening.startswith(b"OggS") and any(_ends_within_a_page(file, *own) for own in bounds):
            raise CutOffError(name)
        parts = [Part(name, _read(file, own[0]), *own, len(bounds) == 1) for own in bounds]
        return [_mend_flac(file, part) for part in parts] if opening[:4] == b"fLaC" else parts


def _beginnings(file: BinaryIO, opening: bytes) -> list[int]:
    if OGG_FIRST_PAGE.match(opening):
        # A video opens with a first page for each of its tracks.
        pages = _find(file, OGG_FIRST_PAGE)
        further_tracks = {page + _page_length(_read(file, page, 512)) for page in pages}
        return [page for page in pages if page not in further_tracks]
    if ID3_TAG.match(opening) or MP3_FRAME.match(opening):
        by_first_frame = {frame: frame for frame in [0, *_find(file, XING_FRAME)]}
        by_first_frame |= {tag + _id3_length(_read(file, tag)): tag for tag in _find(file, ID3_TAG)}
        return sorted(at for to, at in by_first_frame.items() if MP3_FRAME.match(_read(file, to)))
    return next((_find(file, pattern) for pattern in OPENINGS if pattern.match(opening)), [])


def _mend_flac(file: BinaryIO, part: Part) -> Part:
    """The last piece of a divided FLAC states the length of them all. 0 stands for unknown."""
    at = part.start + 4
    for _ in range(MOST_CHUNKS):
        header = _read(file, at, 4)
        at += 4 + int.from_bytes(header[1:])
        if header >= b"\x80":  # the last block before the frames
            break
    starts_late = LATER_FLAC_FRAME.match(_read(file, at))
    return part._replace(size_at=FLAC_LENGTH_AT, true_size=bytes(4)) if starts_late else part


def _id3_length(tag: bytes) -> int:
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:10])))


def _page_length(page: bytes) -> int:
    body_at = OGG_HEADER_BYTES + sum(page[OGG_HEADER_BYTES - 1 : OGG_HEADER_BYTES])
    return body_at + sum(page[OGG_HEADER_BYTES:body_at])


def _ends_within_a_page(file: BinaryIO, start: int, end: int) -> bool:
    """Ogg's end-of-stream flag tells nothing, as messaging apps never set it."""
    start = max(start, end - OGG_LARGEST_PAGE_BYTES)
    tail = _read(file, start, end - start)
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < _page_length(page)


def _chunked_parts(name: str, file: BinaryIO, size: int, chunks: Chunks) -> Iterator[Part]:
    start, opening = 0, _read(file, 0)
    while start < size:
        end, size_at, true_size = size, 0, b""
        # If the size of the whole is right, an audio chunk that claims more has not been cut.
        is_all_there = int.from_bytes(_read(file, start + 4, 4), chunks.order) == size - start - 8
        has_audio = False
        for label, body_at, length, field in _walk(file, start, size, chunks):
            room = size - body_at
            if has_audio:
                if label == opening[:4]:
                    end = body_at - chunks.name_length - chunks.size_length
                    break
                continue
            if room + SLACK_BYTES < length < PLACEHOLDER_BYTES and not is_all_there:
                raise CutOffError(name)
            has_audio = label in (b"data", b"SSND")
            if has_audio and (length > room or _audio_goes_on(file, body_at + length, chunks)):
                counted = room + chunks.counts_header * (chunks.name_length + chunks.size_length)
                size_at = field.start - start
                true_size = min(counted, 256 ** len(field) - 1).to_bytes(len(field), chunks.order)
                break
        yield Part(name, opening, start, end, end - start == size, size_at, true_size)
        start = end


def _walk(
    file: BinaryIO, start: int, size: int, chunks: Chunks
) -> Iterator[tuple[bytes, int, int, range]]:
    """Each chunk's name, where its body is, the length that it states, and where it states it."""
    header_length = chunks.name_length + chunks.size_length
    at, has_long_sizes = start + chunks.first_at, False
    for _ in range(MOST_CHUNKS):
        if at + header_length > size:
            return
        label, field = _read(file, at, 4), range(at + chunks.name_length, at + header_length)
        has_long_sizes |= label == b"ds64"
        if has_long_sizes and label == b"data":
            field = range(start + RF64_SIZE_AT, start + RF64_SIZE_AT + 8)
        length = int.from_bytes(_read(file, field.start, len(field)), chunks.order)
        length = max(0, length - chunks.counts_header * header_length)
        yield label, at + header_length, length, field
        at += header_length + length + -length % chunks.alignment


def _audio_goes_on(file: BinaryIO, at: int, chunks: Chunks) -> bool:
    """Whether what follows the stated audio is none of a chunk, a tag, padding or a note."""
    after = _read(file, at, BLOCK_BYTES)
    if len(after) <= SLACK_BYTES:
        return False
    for padding in range(chunks.alignment):
        header = after[padding : padding + chunks.name_length + chunks.size_length]
        length = int.from_bytes(header[chunks.name_length :], chunks.order)
        fits = length <= max(LARGEST_TAG_BYTES, file.seek(0, os.SEEK_END) - at)
        if TAG.match(header) or (CHUNK_NAME.match(header) and fits) or header[:4] == b"RIFF":
            return False
    file.seek(at)
    return any(map(NOT_TEXT.search, iter(lambda: file.read(BLOCK_BYTES), b"")))


def _find(file: BinaryIO, mark: re.Pattern[bytes]) -> list[int]:
    return [
        at + found.start()
        for at in range(0, file.seek(0, os.SEEK_END), BLOCK_BYTES)
        for found in mark.finditer(_read(file, at, BLOCK_BYTES + LONGEST_MARK_BYTES))
        if found.start() < BLOCK_BYTES
    ]


def _read(file: BinaryIO, at: int, length: int = LONGEST_MARK_BYTES) -> bytes:
    file.seek(at)
    return file.read(length)


class _PartReader(io.RawIOBase):
    def __init__(self, file: BinaryIO, part: Part) -> None:
        self.file, self.part, self.at = file, part, 0
        self.length = part.end - part.start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = max(0, offset + (0, self.at, self.length)[whence])
        return self.at

    def readinto(self, buffer: Any) -> int:
        if self.at >= self.length:
            return 0
        wanted = min(len(buffer), self.length - self.at)
        content = bytearray(_read(self.file, self.part.start + self.at, wanted))
        for place, byte in enumerate(self.part.true_size, self.part.size_at - self.at):
            if 0 <= place < len(content):
                content[place] = byte
        buffer[: len(content)] = bytes(content)
        self.at += len(content)
        return len(content)
