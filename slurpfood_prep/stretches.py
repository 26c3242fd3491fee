"""A stretch of a longer recording, named as in a URL: `talk.wav#t=1.5,4.0`.

In memory, a manifest's `wav` cell holds that name, so it alone says what is heard. A path that
is not UTF-8, which no table could hold, is spelt as a `file:///` URL.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple, Self, cast
from urllib.parse import unquote

Unit = Literal["t", "samples"]  # seconds, or samples at the file's own rate

LEAST_OVERLAP = 0.1  # of the shorter stretch: neighbours often share a little of their pause
FILE_URL = "file:///"
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_NUMBER = r"\d+(?:\.\d+)?"
_NAME = re.compile(rf"(.+)#(t|samples)=({_NUMBER}),({_NUMBER})?", re.DOTALL)


class Stretch(NamedTuple):
    """Part of a file. With no `stop` it runs to the end, and with no `unit` it is the whole file.

    >>> Stretch.of("talk.wav#samples=8000,24000").in_samples(rate=16_000)
    (8000, 24000)
    >>> str(Stretch("talk.wav", "t", 1.5))
    'talk.wav#t=1.5,'
    """

    file: str
    unit: Unit | None = None
    start: float = 0
    stop: float | None = None

    @classmethod
    def of(cls, recording: str | Path) -> Self:
        name = str(recording)
        found = _NAME.fullmatch(name) if "#" in name else None
        if not found or os.path.lexists(name):
            return cls(_path(name))
        file, unit, start, stop = found.groups()
        return cls(_path(file), cast(Unit, unit), float(start), float(stop) if stop else None)

    def __str__(self) -> str:
        is_text = self.file.isascii() or not UNDECODED_BYTE.search(self.file)
        return (self.file if is_text else Path(self.file).absolute().as_uri()) + self.fragment

    @property
    def fragment(self) -> str:
        return f"#{self.unit}={','.join(self.bounds)}" if self.unit else ""

    @property
    def bounds(self) -> tuple[str, str]:
        """`start` and `stop` as a manifest's cells."""
        return _plain(self.start if self.unit else None), _plain(self.stop)

    def in_samples(self, rate: int) -> tuple[int, int | None]:
        scale = rate if self.unit == "t" else 1
        return round(self.start * scale), None if self.stop is None else round(self.stop * scale)


def overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether two spans, each a start and an end, share more than their edges."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared >= LEAST_OVERLAP * min(one[1] - one[0], other[1] - other[0])


def _path(name: str) -> str:
    if not name.startswith(FILE_URL):
        return name
    return unquote(name.removeprefix("file://"), errors="surrogateescape")


def _plain(number: float | None) -> str:
    return "" if number is None else f"{number:.7f}".rstrip("0").rstrip(".")
