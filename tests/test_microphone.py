"""No microphone is opened here: a stand-in for sounddevice, and a virtual device of ALSA's."""

import builtins
import ctypes.util
import logging
import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from slurpfood.runtime import microphone
from slurpfood.runtime.streams import open_stream
from slurpfood_prep.errors import InputError

SPEAKER = {"index": 0, "name": "Speaker", "max_input_channels": 0, "default_samplerate": 44_100.0}
USB = {"index": 1, "name": "USB Audio", "max_input_channels": 2, "default_samplerate": 48_000.0}
USB |= {"hostapi": 0}
USB_AGAIN = USB | {"index": 2, "hostapi": 1}


class StandIn:
    """Its one microphone takes only 48 kHz in stereo, and gives all its `blocks` at once."""

    PortAudioError = RuntimeError
    default = SimpleNamespace(hostapi=0)

    def __init__(self):
        self.devices, self.is_open = [SPEAKER, USB, USB_AGAIN], False
        self.blocks, self.level, self.overflows = 20, 0.1, False

    def query_devices(self, device=None, kind=None):
        if kind and device not in (None, 1):
            raise ValueError(device)
        return USB if kind else self.devices

    def check_input_settings(self, device, channels, samplerate):
        if (channels, samplerate) != (2, 48_000):
            raise RuntimeError("Invalid sample rate")

    @contextmanager
    def InputStream(self, rate, frames, device, channels, callback):
        status = SimpleNamespace(input_overflow=self.overflows)
        block = np.full((frames, channels), self.level, np.float32)
        self.record = lambda: callback(block, frames, None, status)
        for _ in range(self.blocks):
            self.record()
        self.is_open = True
        try:
            yield
        finally:
            self.is_open = False


@pytest.fixture
def sounddevice(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", stand_in := StandIn())
    monkeypatch.setattr(microphone, "PATIENCE_SECONDS", 0.1)
    return stand_in


@pytest.mark.parametrize("device", [None, 1, "1", "usb"])
def test_a_device_without_16_khz_is_resampled_and_closed_after_use(sounddevice, device):
    for block in open_stream(None, device):
        if len(block) > 100 and block[0] == pytest.approx(0.1, abs=1e-3):
            assert sounddevice.is_open
            break
    assert not sounddevice.is_open


def test_a_wrong_device_gets_a_list_of_the_right_ones(sounddevice):
    with pytest.raises(
        InputError, match=r"'jabra' does not .*numbers:\n  1: USB Audio\n  2: USB Audio$"
    ):
        open_stream(None, "jabra")


def test_no_microphone_is_one_message(sounddevice):
    sounddevice.devices = [SPEAKER]
    with pytest.raises(InputError, match="No microphone"):
        open_stream(None)


def test_no_portaudio_says_how_to_get_it(monkeypatch):
    def without_portaudio(name, *others, usual=builtins.__import__):
        if name == "sounddevice":
            raise OSError("PortAudio library not found")
        return usual(name, *others)

    monkeypatch.setattr(builtins, "__import__", without_portaudio)
    with pytest.raises(InputError, match="apt install libportaudio2"):
        open_stream(None)


def test_a_muted_device_is_pointed_out_and_one_that_stops_is_an_error(sounddevice, caplog):
    sounddevice.level = 0
    with pytest.raises(InputError, match="USB Audio: no more sound"):
        list(open_stream(None))
    assert caplog.text.count("muted") == 1


def test_sound_that_cannot_wait_becomes_silence_so_that_times_stay_true(sounddevice, caplog):
    kept = round(microphone.BACKLOG_SECONDS / microphone.BLOCK_SECONDS)
    sounddevice.blocks, pieces = kept + 7, microphone.open_microphone()
    assert all(channels.all() for channels, _ in islice(pieces, kept))
    sounddevice.record()
    assert [channels.any() for channels, _ in islice(pieces, 8)] == [False] * 7 + [True]
    assert "sound was lost" in caplog.text


def test_overflows_are_reported_without_a_flood(sounddevice, caplog):
    sounddevice.overflows = True
    with caplog.at_level(logging.WARNING):
        list(islice(microphone.open_microphone(), 20))
    assert caplog.text.count("sound was lost") == 2


@pytest.mark.skipif(
    sys.platform != "linux" or not ctypes.util.find_library("portaudio"),
    reason="needs ALSA and PortAudio",
)
def test_portaudio_gives_what_a_virtual_device_plays(tmp_path):
    played = np.random.default_rng(0).uniform(-0.5, 0.5, 160_000).astype(np.float32)
    played.tofile(tmp_path / "played")
    (tmp_path / "alsa.conf").write_text(
        "pcm.default { type null } pcm.virtual { type asym; capture.pcm { type file; "
        f'slave.pcm {{ type null }}; file "{os.devnull}"; infile "{tmp_path / "played"}" }} }}'
    )
    program = (
        "import itertools, sys; from slurpfood.runtime.streams import open_stream;"
        "sys.stdout.buffer.write(b''.join(itertools.islice(open_stream(None, 'virtual'), 50)))"
    )
    private = {
        "ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"),
        "JACK_DEFAULT_SERVER": tmp_path.name,
    }
    heard = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | private, timeout=60
    )
    assert heard == played[: 50 * 512].tobytes()
