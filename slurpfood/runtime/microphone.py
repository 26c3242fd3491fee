"""The microphone, through sounddevice and PortAudio."""

import logging
import queue
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from slurpfood_prep.errors import InputError

from .clips import SAMPLE_RATE, Piece

logger = logging.getLogger(__name__)

BLOCK_SECONDS = 0.032
BACKLOG_SECONDS = 30  # kept while the model, or the script that acts on its answers, is busy
PATIENCE_SECONDS = 5  # with a device that gives nothing, or only zeros
OTHER_WAY = "Or give - in place of a file, and pipe in a recorder, such as arecord -f cd"


def open_microphone(device: str | int | None = None) -> Iterator[Piece]:
    """Choose a device now, by its number or part of its name. It records from the first `next`."""
    sounddevice = _sounddevice()
    found = _device(sounddevice, device)
    for rate in (SAMPLE_RATE, round(found["default_samplerate"]), 48_000, 44_100):
        for channels in (1, 2, found["max_input_channels"]):
            with suppress(sounddevice.PortAudioError):
                sounddevice.check_input_settings(found["index"], channels, samplerate=rate)
                return _record(sounddevice, found, rate, channels)
    raise InputError(f"{found['name']}: cannot record. Is another program using it?")


def _sounddevice() -> Any:
    try:
        import sounddevice  # it starts PortAudio, which nothing but a microphone needs
    except OSError as error:
        raise InputError(
            "The microphone needs PortAudio. On Debian, Ubuntu or a Raspberry Pi, type: "
            f"sudo apt install libportaudio2\n{OTHER_WAY}"
        ) from error
    return sounddevice


def _device(sounddevice: Any, wanted: str | int | None) -> dict[str, Any]:
    microphones = [one for one in sounddevice.query_devices() if one["max_input_channels"]]
    if not microphones:
        raise InputError(f"No microphone was found. Plug one in, or give a file.\n{OTHER_WAY}")
    if isinstance(wanted, str) and wanted.isdecimal():
        wanted = int(wanted)
    elif isinstance(wanted, str):  # Windows lists a microphone once for each of its host APIs
        usual = [one for one in microphones if one["hostapi"] == sounddevice.default.hostapi]
        if len(named := [one for one in usual if wanted.lower() in one["name"].lower()]) == 1:
            return named[0]
    try:
        return sounddevice.query_devices(wanted, "input")
    except (ValueError, OverflowError, sounddevice.PortAudioError) as error:
        cause = "There is no default microphone"
        if wanted is not None:
            cause = f"{wanted!r} does not name one microphone"
        choices = "".join(f"\n  {one['index']}: {one['name']}" for one in microphones)
        raise InputError(f"{cause}. Give --device one of these numbers:{choices}") from error


def _record(sounddevice: Any, device: dict[str, Any], rate: int, channels: int) -> Iterator[Piece]:
    name, backlog = device["name"], Backlog()
    try:
        with sounddevice.InputStream(
            rate, round(BLOCK_SECONDS * rate), device["index"], channels, callback=backlog.add
        ):
            logger.info("Listening to %s. Ctrl-C stops.", name)
            is_silent = True
            for count, block in enumerate(backlog):
                is_silent = is_silent and not block.any()
                if is_silent and count == round(PATIENCE_SECONDS / BLOCK_SECONDS):
                    logger.warning("%s gives only silence. Is it muted, or not allowed?", name)
                yield block.T, rate
    except sounddevice.PortAudioError as error:
        raise InputError(f"{name}: cannot record: {error.args[0]}") from error
    raise InputError(f"{name}: no more sound comes. Was it unplugged?")


class Backlog:
    """Blocks on their way from PortAudio's thread, which must never wait, to the model's.

    Those that do not fit become silence, so that memory stays flat and later times stay true.
    """

    def __init__(self) -> None:
        self._dropped = 0
        self._queue: queue.Queue[tuple[np.ndarray, int, bool]]
        self._queue = queue.Queue(round(BACKLOG_SECONDS / BLOCK_SECONDS))

    def add(self, block: np.ndarray, frames: int, time: Any, status: Any) -> None:
        try:
            self._queue.put_nowait((block.copy(), self._dropped, status.input_overflow))
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def __iter__(self) -> Iterator[np.ndarray]:
        """Ends when the device has given nothing for a while."""
        lost, warn_at = 0, 1
        with suppress(queue.Empty):
            while True:
                block, dropped, overflowed = self._queue.get(timeout=PATIENCE_SECONDS)
                lost += bool(dropped or overflowed)
                if lost == warn_at:
                    logger.warning("Some sound was lost, as the computer did not keep up.")
                    warn_at *= 10
                yield from (np.zeros_like(block) for _ in range(dropped))
                yield block
