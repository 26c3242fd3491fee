"""A stretch of a longer recording, named as in a URL: `talk.wav#t=1.5,4.0`.

In memory, a manifest's `wav` cell holds that name, so it alone says what is heard.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple, Self, cast

Unit = Literal["t", "samples"]  # seconds, or samples at the file's own rate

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
            return cls(name)
        file, unit, start, stop = found.groups()
        return cls(file, cast(Unit, unit), float(start), float(stop) if stop else None)

    def __str__(self) -> str:
        return self.file + self.fragment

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


def _plain(number: float | None) -> str:
    return "" if number is None else f"{number:.7f}".rstrip("0").rstrip(".")
