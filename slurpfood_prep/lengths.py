"""How short and how long a clip may be."""

from pathlib import Path

from slurpfood_prep.errors import InputError

MIN_SECONDS = 0.025  # one frame of a speech model
MAX_SECONDS = 60


def check_length(seconds: float, name: str | Path) -> None:
    """Refuse a clip that is too short for a model to hear, or too long to be one request."""
    if seconds < MIN_SECONDS:
        raise InputError(
            f"{name}: too short: {seconds * 1000:.0f} ms, and {MIN_SECONDS * 1000:.0f} ms is the "
            "least that a model can hear"
        )
    if seconds > MAX_SECONDS:
        raise too_long(name)


def too_long(name: str | Path) -> InputError:
    return InputError(
        f"{name}: longer than {MAX_SECONDS} s; cut it into single requests, or give each a "
        "manifest's row with its start and end. To find the commands in it, use listen"
    )
