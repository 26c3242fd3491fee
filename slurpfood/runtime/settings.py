"""Listening's defaults. They load without NumPy, so that every command starts fast."""

from typing import NamedTuple

PAUSE_SECONDS = 0.6
WAKE_SECONDS = 5.0


class RawFormat(NamedTuple):
    """What bare samples cannot say of themselves."""

    rate: int = 16_000
    channels: int = 1
    encoding: str = "S16_LE"


USUAL_RAW = RawFormat()
